import pytest

from data_prep.readers.files import InputFile


@pytest.fixture
def write(tmp_path):
    def written(content, name="pairs.txt", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return InputFile(tmp_path / name, **options)

    return written

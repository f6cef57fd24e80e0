import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from data_prep.atomic import replacing
from data_prep.cache import Store, cached
from data_prep.readers.files import InputFile
from data_prep.readers.glove import load_glove


def test_jobs_side_by_side_fill_a_folder_once_and_a_cut_file_is_made_again(tmp_path):
    calls = []

    def fill(folder):
        calls.append(time.sleep(0.05))
        (folder / "data").write_text("whole")

    with ThreadPoolExecutor(4) as jobs:
        folder, *_ = jobs.map(lambda _: cached(tmp_path / "entry", fill), range(4))
    assert len(calls) == 1
    (folder / "data").write_text("who")
    assert (cached(folder, fill) / "data").read_text() == "whole"


def test_a_failed_fill_leaves_nothing(tmp_path):
    def fill(folder):
        (folder / "data").write_text("half")
        raise OSError(28, "No space left on device")

    with pytest.raises(OSError, match=r"cannot write .*entry: No space"):
        cached(tmp_path / "entry", fill)
    assert not [path for path in tmp_path.iterdir() if path.suffix != ".lock"]


@pytest.mark.parametrize("kept", [0, 50, 10_000])
def test_a_truncated_store_starts_again(tmp_path, kept):
    store = Store(tmp_path / "store")
    store.put((str(number), "x" * 100) for number in range(1000))
    store.close()
    os.truncate(tmp_path / "store", kept)
    store = Store(tmp_path / "store")
    store.put([("a", "b")])
    assert (store.get("999"), store.get("a")) == (None, "b")
    store.close()


def test_an_edit_that_keeps_the_size_and_the_date_is_seen(tmp_path):
    file = InputFile(tmp_path / "vectors.txt")
    seen = set()
    for text in ("a 1 2\n", "a 1 3\n"):
        time.sleep(0.02)  # the file system's clock is coarse
        file.path.write_text(text)
        os.utime(file.path, ns=(0, 0))
        seen |= {load_glove(file).digest, file.digest()}
    assert len(seen) == 4


def test_a_folder_is_written_under_the_rules_of_windows(tmp_path, monkeypatch):
    real, synced = os.open, []

    def as_on_windows(path, flags, **options):
        assert not os.path.isdir(path) and flags & os.O_RDWR
        synced.append(os.path.basename(path))
        return real(path, flags, **options)

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", as_on_windows)
        patch.setattr(sys, "platform", "win32")
        with replacing(tmp_path / "run") as partial:
            partial.mkdir()
            (partial / "file").write_text("whole")
    assert (synced, (tmp_path / "run/file").read_text()) == (["file"], "whole")

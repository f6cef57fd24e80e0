"""Word vectors in GloVe's text format, parsed once into a cache that later runs map."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from data_prep.cache import cache_path, filling
from data_prep.errors import InputError
from data_prep.files import TextFile
from data_prep.progress import progress

_CHUNK_LINES = 10_000


@dataclass(frozen=True)
class Glove:
    words: list[str]  # commonest first, as in the file
    vectors_path: Path
    width: int
    digest: str  # of the words and values, so that copies agree however they are stored

    def rows(self, numbers: np.ndarray) -> np.ndarray:
        return np.memmap(self.vectors_path, np.float32, "r").reshape(-1, self.width)[numbers]


def check_glove(file: TextFile, width: int) -> None:
    """A quick look at the start of the file, for use before long work."""
    start = list(islice(_entries(file), 10))
    if not start:
        raise InputError(f"{file} holds no word vectors")
    # A few of GloVe's tokens hold spaces, so only the first row can tell a wrong width.
    row, line = start[0]
    if line.count(" ") != width:
        raise file.error(row, f"the vector has {line.count(' ')} values, but word_dim is {width}")
    _parse(file, start, width)


def is_parsed(file: TextFile, width: int) -> bool:
    return file.path.exists() and cache_path("glove", file.stamp(), width).exists()


def glove_digest(file: TextFile, width: int) -> str:
    return (_parsed(file, width) / "digest").read_text()


def load_glove(file: TextFile, width: int) -> Glove:
    folder = _parsed(file, width)
    words = (folder / "words.txt").read_text("utf-8").split("\n")
    return Glove(words, folder / "vectors.f32", width, glove_digest(file, width))


def _parsed(file: TextFile, width: int) -> Path:
    folder = cache_path("glove", file.stamp(), width)
    if not folder.exists():
        with filling(folder) as partial:
            _convert(file, width, partial)
    return folder


def _convert(file: TextFile, width: int, folder: Path) -> None:
    check_glove(file, width)
    words: list[str] = []
    digest = hashlib.sha256()
    entries = iter(progress(_entries(file), "Reading word vectors", "words"))
    with open(folder / "vectors.f32", "wb") as out:
        while chunk := list(islice(entries, _CHUNK_LINES)):
            chunk_words, vectors = _parse(file, chunk, width)
            words += chunk_words
            digest.update(vectors.data)
            out.write(vectors.data)
    listing = "\n".join(words).encode()
    digest.update(listing)
    (folder / "words.txt").write_bytes(listing)
    (folder / "digest").write_text(digest.hexdigest())


def _entries(file: TextFile) -> Iterator[tuple[int, str]]:
    for row, line in file.lines():
        line = line.rstrip()
        is_word2vec_header = row == 1 and line.count(" ") == 1 and line.replace(" ", "").isdigit()
        if line and not is_word2vec_header:
            yield row, line.replace("\t", " ")


def _parse(
    file: TextFile, chunk: list[tuple[int, str]], width: int
) -> tuple[list[str], np.ndarray]:
    words, numbers = [], []
    for row, line in chunk:
        spaces_in_word = line.count(" ") - width
        if spaces_in_word < 0:
            raise file.error(row, f"expected a word and {width} numbers")
        *parts, values = line.split(" ", spaces_in_word + 1)
        words.append(" ".join(parts))
        numbers.append(values)
    vectors = _floats(numbers)
    if vectors is None:
        row = next(row for (row, _), n in zip(chunk, numbers, strict=True) if _floats([n]) is None)
        raise file.error(row, f"expected a word and {width} finite numbers")
    return words, vectors


def _floats(lines: list[str]) -> np.ndarray | None:
    try:
        values = np.loadtxt(lines, np.float32, delimiter=" ", comments=None, ndmin=2)
    except ValueError:
        return None
    return values if np.isfinite(values).all() else None

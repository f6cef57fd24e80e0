"""Word vectors in GloVe's or word2vec's text format, parsed once into a mapped cache."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path
from statistics import mode

import numpy as np

from data_prep.cache import cache_path, cached, is_cached
from data_prep.errors import InputError
from data_prep.files import TextFile
from data_prep.progress import progress

_CHUNK_LINES = 10_000
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Glove:
    words: list[str]  # commonest first, as in the file
    vectors_path: Path
    width: int
    digest: str  # of the words and values, so that copies agree however they are stored

    def rows(self, numbers: np.ndarray) -> np.ndarray:
        return np.memmap(self.vectors_path, np.float32, "r").reshape(-1, self.width)[numbers]


def vector_width(file: TextFile) -> int:
    """From the first rows, which it checks. A token may hold spaces, so most rows decide."""
    start = list(islice(_entries(file), 25))
    if not start:
        raise InputError(f"{file} holds no word vectors")
    numbers = (takewhile(_NUMBER.fullmatch, line.split(" ")[:0:-1]) for _, line in start)
    width = mode(len(list(trailing)) for trailing in numbers)
    if not width:
        raise file.error(start[0][0], "expected a word and its numbers, parted by spaces")
    _parse(file, start, width)
    return width


def is_parsed(file: TextFile) -> bool:
    return file.exists() and is_cached(cache_path("glove", file.stamp()))


def glove_digest(file: TextFile) -> str:
    return (_parsed(file) / "digest").read_text()


def load_glove(file: TextFile) -> Glove:
    folder = _parsed(file)
    words = (folder / "words.txt").read_text("utf-8").split("\n")
    return Glove(words, folder / "vectors.f32", vector_width(file), glove_digest(file))


def _parsed(file: TextFile) -> Path:
    return cached(cache_path("glove", file.stamp()), lambda folder: _convert(file, folder))


def _convert(file: TextFile, folder: Path) -> None:
    width = vector_width(file)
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

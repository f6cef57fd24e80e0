"""Word vectors in GloVe's or word2vec's text format, parsed once into a mapped cache."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, takewhile
from pathlib import Path
from statistics import mode

import numpy as np
from absl import logging

from data_prep.cache import cache_path, cached, is_cached
from data_prep.errors import InputError
from data_prep.progress import progress
from data_prep.readers.files import NOT_TEXT, InputFile

_CHUNK_LINES = 10_000
_BINARY = re.compile(rb"\xba\x16O/|\d+ \d+\n[^ \n]+ [^\n]{0,40}?[^\t\n\r -~]")
_CUT_CHARACTER = re.compile("[\udcc2-\udcf4][\udc80-\udcbf]{0,2} ")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Glove:
    words: list[str]  # commonest first, as in the file
    vectors: np.ndarray = field(compare=False)  # [words, width], perhaps mapped from a file
    digest: str  # of the words and values, so that copies agree however they are stored


def vector_width(file: InputFile) -> int:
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


def is_parsed(file: InputFile) -> bool:
    return file.exists() and is_cached(cache_path("glove", file.stamp()))


def glove_digest(file: InputFile) -> str:
    return (_parsed(file) / "digest").read_text()


def load_glove(file: InputFile) -> Glove:
    folder = _parsed(file)
    words = (folder / "words.txt").read_text("utf-8").split("\n")
    vectors = np.memmap(folder / "vectors.f32", np.float32, "r").reshape(len(words), -1)
    return Glove(words, vectors, glove_digest(file))


def _parsed(file: InputFile) -> Path:
    return cached(cache_path("glove", file.stamp()), lambda folder: _convert(file, folder))


def _convert(file: InputFile, folder: Path) -> None:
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


def _entries(file: InputFile) -> Iterator[tuple[int, str]]:
    if _BINARY.match(file.start()):
        raise InputError(
            f"{file} holds word vectors in word2vec's or fastText's binary format; take the text "
            "version (.vec or .txt), or write one with gensim's save_word2vec_format"
        )
    for row, line in file.lines(strict=False):
        line = line.rstrip().replace("\t", " ")
        is_word2vec_header = row == 1 and line.count(" ") == 1 and line.replace(" ", "").isdigit()
        if not line.isascii() and NOT_TEXT.search(line):
            # word2vec cuts long words at a byte count. No text can ever look such a word up.
            if NOT_TEXT.search(_CUT_CHARACTER.sub(" ", line, 1)):
                raise file.not_text(row)
            logging.warning(f"Left out: {file.error(row, 'the word ends inside a character')}")
        elif line and not is_word2vec_header:
            yield row, line


def _parse(
    file: InputFile, chunk: list[tuple[int, str]], width: int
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

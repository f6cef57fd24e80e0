"""A pre-training corpus, of books or of ready-made pairs, as tokenised and split pairs."""

import os
import random
import re
import zlib
from array import array
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from data_prep.annotators import names
from data_prep.annotators.interface import Backend
from data_prep.annotators.pool import AnnotatorPool
from data_prep.downloads import CORPUS_ADVICE, DataFolder
from data_prep.errors import InputError
from data_prep.markers.books import RULES_VERSION, check_books, pairs_from_books
from data_prep.markers.ready_made import TUPLE_FIELDS, read_marker_pairs
from data_prep.markers.rules import MARKERS, MarkerPair
from data_prep.pairset import PairSet, string_numbers
from data_prep.progress import progress
from data_prep.readers.files import InputFile, extension, files_under
from data_prep.readers.records import Source, as_source

_CHUNK = 20_000
_MIN_PAIRS = 20
_WHOLE_TOKEN = re.compile(r"'(s|ve|re|ll|d|m|em)|[a-z.]+\.", re.IGNORECASE)
_TREEBANK = {"``": '"', "''": '"', "`": "'", "-lrb-": "(", "-rrb-": ")"}


@dataclass(frozen=True)
class Corpus:
    files: Sequence[Any]  # books are files; ready-made pairs are any `Source`
    is_books: bool
    is_published: bool = False
    keeps_tokens: bool = True  # see `clause_tokens`

    def method(self, annotator: str) -> list[object]:
        """All but the files that decides the pairs."""
        parser = names.cache_key(annotator) if self.is_books else []
        return [RULES_VERSION, self.keeps_tokens, parser, names.cache_key(names.BLANK)]

    def check(self) -> None:
        """Read the files that are here, so that a fault shows before long work."""
        if self.is_books:
            return check_books(self.files)
        for file in self.files:
            if file.exists():
                deque(islice(self._ready_made(file), 1000), 0)

    def tokenise(self, annotator: str, limit: int, seed: int) -> PairSet:
        """All pairs, or a seeded sample of `limit`. Books are sampled whole, to spare parsing."""
        pairs: Iterable[MarkerPair]
        if self.is_books:
            books = random.Random(seed).sample(self.files, len(self.files)) if limit else self.files
            pairs = pairs_from_books(progress(books, "Extracting pairs", "books"), annotator)
            pairs = list(islice(pairs, limit)) if limit else pairs
        else:
            rows = chain.from_iterable(map(self._ready_made, self.files))
            pairs = progress(rows, "Reading pairs", "pairs")
            pairs = _reservoir(pairs, limit, seed) if limit else pairs
        return tokenise_pairs(pairs, keeps_tokens=self.keeps_tokens)

    def _ready_made(self, file: Source) -> Iterator[MarkerPair]:
        try:
            yield from read_marker_pairs(file)
        except InputError as error:
            if self.is_published:
                raise InputError(f"{error}. Delete it to fetch it anew. {CORPUS_ADVICE}") from None
            raise


def find_corpus(corpus: Any, data: DataFolder, name: str = "corpus") -> Corpus:
    """The named corpus; else the data folder's `novels/`; else DisSent's published pairs."""
    if not isinstance(corpus, str | os.PathLike):
        return Corpus([as_source(corpus, name, TUPLE_FIELDS)], is_books=False)
    if not corpus and not (data.root / "novels").is_dir():
        files = [data.find(f"dissent_{split}") for split in ("train", "valid", "test")]
        return Corpus(files, is_books=False, is_published=True)
    path = Path(corpus) if corpus else data.root / "novels"
    if path.is_file():
        return Corpus([InputFile(path)], is_books=extension(path) == ".txt")
    if not path.is_dir():
        raise InputError(f"the corpus {path} does not exist")
    books, tables = files_under(path, ".txt"), files_under(path, ".tsv")
    if bool(books) == bool(tables):
        found = "both" if books else "neither"
        raise InputError(f"{path} must hold books (.txt) or marker pairs (.tsv), and holds {found}")
    return Corpus(books or tables, is_books=bool(books))


def split_pairs(pairs: PairSet, seed: int) -> dict[str, PairSet]:
    """90/5/5. Pairs that start with the same clause, repeats among them, stay together."""
    if len(pairs) < _MIN_PAIRS:
        raise InputError(f"the corpus gave {len(pairs)} marker pairs; {_MIN_PAIRS} is the least")
    words, starts = pairs.tokens[0], pairs.starts
    clauses = (zlib.crc32(words[starts[s] : starts[s + 1]].data) for s in pairs.sentences[:, 0])
    distinct, groups = np.unique(np.fromiter(clauses, np.uint32), return_inverse=True)
    if len(distinct) < 3:
        raise InputError("the corpus repeats one or two pairs, so none can be held out")
    twentieths = np.random.default_rng(seed).permutation(len(distinct))[groups] % 20
    masks = {"train": twentieths >= 2, "dev": twentieths == 0, "test": twentieths == 1}
    return {name: pairs.subset(mask) for name, mask in masks.items()}


def tokenise_pairs(
    pairs: Iterable[MarkerPair], pool: AnnotatorPool | None = None, keeps_tokens: bool = True
) -> PairSet:
    strings = string_numbers()
    tokens, lengths, labels = array("i"), array("i", [0]), array("i")
    stream = iter(pairs)

    def jobs() -> Iterator[list[str]]:
        while chunk := list(islice(stream, _CHUNK)):
            labels.extend(MARKERS.index(pair.marker) for pair in chunk)
            yield [clause for pair in chunk for clause in pair[:2]]

    with nullcontext(pool) if pool else AnnotatorPool(names.BLANK) as workers:
        for words, positions, counts in workers.map(partial(_tokenise, keeps_tokens), jobs()):
            numbers = np.array([strings[word] for word in words], np.int32)
            tokens.frombytes(numbers[positions].tobytes())
            lengths.extend(counts)
    return PairSet(
        list(strings),
        np.frombuffer(tokens, np.int32)[None],
        np.cumsum(lengths, dtype=np.int64),
        np.arange(2 * len(labels), dtype=np.int32).reshape(-1, 2),
        np.array(labels, np.int32),
        np.zeros((len(labels), 0), np.float32),
    )


def _tokenise(
    keeps_tokens: bool, _: Backend, clauses: list[str]
) -> tuple[list[str], np.ndarray, list[int]]:
    """The distinct words, each token's position among them, and each clause's length."""
    sentences = [clause_tokens(text, keeps_tokens) or [""] for text in clauses]
    words = string_numbers()
    positions = np.fromiter(map(words.__getitem__, chain.from_iterable(sentences)), np.int32)
    return list(words), positions, list(map(len, sentences))


def clause_tokens(text: str, keeps_tokens: bool = True) -> list[str]:
    """As NLI text is cut. A clause whose last mark stands apart has been cut once already."""
    is_tokenised = keeps_tokens and text.endswith((" .", " !", " ?"))
    return [token for word in text.split() for token in _split_word(word, is_tokenised)]


@lru_cache(maxsize=500_000)
def _split_word(word: str, is_token: bool) -> list[str]:
    from data_prep.annotators.spacy_backend import tokenize  # spaCy stays out of the main process

    if is_token and (word.lower() in _TREEBANK or _WHOLE_TOKEN.fullmatch(word)):
        return [_TREEBANK.get(word.lower(), word)]
    return tokenize(word)


def _reservoir(pairs: Iterable[MarkerPair], size: int, seed: int) -> list[MarkerPair]:
    generator = random.Random(seed)
    stream = iter(pairs)
    sample = list(islice(stream, size))
    for seen, pair in enumerate(stream, size + 1):
        if (slot := generator.randrange(seen)) < size:
            sample[slot] = pair
    return sample

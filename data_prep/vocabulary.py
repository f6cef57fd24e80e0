"""What a model knows: words, characters and tags, with their starting vectors."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from data_prep.pairset import NER, POS, WORD, PairSet
from data_prep.readers.glove import Glove
from data_prep.tag_vectors import skip_gram

PADDING, UNKNOWN, RESERVED = 0, 1, 2  # every table starts with these two rows, both zero
RANDOM = "random"
INT8_STEP = 1 / 32  # word vectors that are whole numbers of these are stored in a byte a value
_LISTS = ("words", "characters", "pos", "ner")
_TABLES = ("word_vectors", "pos_vectors", "ner_vectors")
FILES = ("vocabulary.json", *(f"{name}.npy" for name in _TABLES))


@dataclass(frozen=True)
class Vocabulary:
    words: list[str]
    word_vectors: np.ndarray  # [RESERVED + words, width]
    origin: str  # identifies the file of vectors, so that an encoder can be matched to it
    characters: list[str] = field(default_factory=list)
    pos: list[str] = field(default_factory=list)
    ner: list[str] = field(default_factory=list)
    pos_vectors: np.ndarray = field(default_factory=lambda: np.zeros((RESERVED, 0), np.float32))
    ner_vectors: np.ndarray = field(default_factory=lambda: np.zeros((RESERVED, 0), np.float32))
    labels: tuple[str, ...] = ()  # of the pairs that gave it; a run stores them in its settings

    @cached_property
    def _ids(self) -> dict[str, dict[str, int]]:
        return {
            name: {entry: id_ for id_, entry in enumerate(getattr(self, name), RESERVED)}
            for name in _LISTS
        }

    def word_ids(self, words: Iterable[str]) -> np.ndarray:
        """The exact form, else lower case, else unknown."""
        ids = self._ids["words"]
        return np.array([ids.get(word) or ids.get(word.lower(), UNKNOWN) for word in words], "i4")

    def tag_ids(self, kind: str, tags: Iterable[str]) -> np.ndarray:
        return np.array([self._ids[kind].get(tag, UNKNOWN) for tag in tags], np.int32)

    def spellings(self, words: Sequence[str], width: int) -> np.ndarray:
        """[words, width]: the ids of each word's first characters."""
        ids = self._ids["characters"]
        table = np.full((len(words), width), PADDING, np.int32)
        for row, word in zip(table, words, strict=True):
            row[: len(word)] = [ids.get(character, UNKNOWN) for character in word[:width]]
        return table

    def extended(self, other: Self) -> Self:
        """With the entries that only `other` has at the end of each table, so that ids hold."""
        changes: dict[str, Any] = {}
        for name, table in zip(_LISTS, ("word_vectors", "", *_TABLES[1:]), strict=True):
            new = {e: id_ for e, id_ in other._ids[name].items() if e not in self._ids[name]}
            changes[name] = [*getattr(self, name), *new]
            if table:
                rows = getattr(other, table)[list(new.values())]
                changes[table] = np.concatenate([getattr(self, table), rows])
        return replace(self, **changes)

    def has_entries_of(self, other: Self) -> bool:
        return all(getattr(self, name) == getattr(other, name) for name in (*_LISTS, "origin"))

    def save(self, folder: Path) -> None:
        names = {name: getattr(self, name) for name in (*_LISTS, "origin")}
        (folder / "vocabulary.json").write_text(json.dumps(names))
        tables = {name: getattr(self, name) for name in _TABLES}
        for name, table in (tables | {"word_vectors": packed(self.word_vectors)}).items():
            np.save(folder / name, table)

    @classmethod
    def load(cls, folder: Path) -> Self:
        tables = {name: np.load(folder / f"{name}.npy", mmap_mode="r") for name in _TABLES}
        if tables["word_vectors"].dtype == np.int8:
            tables["word_vectors"] = np.multiply(tables["word_vectors"], INT8_STEP, dtype="f4")
        return cls(**json.loads((folder / "vocabulary.json").read_bytes()), **tables)


def glove_vocabulary(train: PairSet, glove: Glove, common_words: int) -> Vocabulary:
    """The commonest words, and the entries that the training words look up."""
    forms = train.distinct(WORD)
    wanted = {*forms, *map(str.lower, forms)}
    rows: dict[str, int] = {}
    for row, word in enumerate(glove.words):
        if row < common_words or word in wanted:
            rows.setdefault(word, row)
    vectors = glove.vectors[[0] * RESERVED + list(rows.values())]
    vectors[:RESERVED] = 0
    return Vocabulary(list(rows), vectors, glove.digest)


def random_vocabulary(train: PairSet, width: int, seed: int) -> Vocabulary:
    """A word's vector depends only on the word and the seed, so an encoder's still hold in NLI."""
    words = sorted(set(map(str.lower, train.distinct(WORD))))
    vectors = [
        np.random.default_rng([seed, *word.encode()]).normal(0, 0.4, width) for word in words
    ]
    return Vocabulary(words, _with_reserved_rows(np.array(vectors)), random_origin(seed))


def random_origin(seed: int) -> str:
    return f"{RANDOM} {seed}"


def character_table(train: PairSet) -> Vocabulary:
    """The characters of the training pairs, in a vocabulary that has no words yet."""
    characters = sorted(set("".join(train.distinct(WORD))))
    return Vocabulary([], np.zeros((RESERVED, 0), np.float32), "", characters)


def tag_tables(train: PairSet, pos_width: int, ner_width: int, seed: int) -> Vocabulary:
    """The same, with their tags."""
    pos, pos_vectors = skip_gram(train, POS, pos_width, seed)
    ner, ner_vectors = skip_gram(train, NER, ner_width, seed)
    return replace(
        character_table(train),
        pos=pos,
        ner=ner,
        pos_vectors=_with_reserved_rows(pos_vectors),
        ner_vectors=_with_reserved_rows(ner_vectors),
    )


def packed(vectors: np.ndarray) -> np.ndarray:
    """In int8, if that loses nothing."""
    for part in (vectors[:100], vectors):  # the first rows spare most tables a copy
        steps = np.clip(part / np.float32(INT8_STEP), -127, 127).astype(np.int8)
        if not np.array_equal(steps * np.float32(INT8_STEP), part):
            return vectors
    return steps


def _with_reserved_rows(vectors: np.ndarray) -> np.ndarray:
    return np.pad(vectors.astype(np.float32), ((RESERVED, 0), (0, 0)))

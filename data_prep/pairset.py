"""Tokenised pairs as flat integer arrays: compact, quick to store, and free of any vocabulary."""

import json
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from itertools import chain, count
from pathlib import Path
from typing import Self

import numpy as np

from data_prep.annotators.interface import Tagged
from data_prep.readers.labels import NO_LABEL
from data_prep.readers.nli import Pair

WORD, LOWER, LEMMA, POS, NER = range(5)  # the rows of `tokens`; marker pairs have only the first


@dataclass(frozen=True)
class PairSet:
    strings: list[str]
    tokens: np.ndarray  # [fields, tokens]: positions in `strings`
    starts: np.ndarray  # [sentences + 1]: where each sentence starts in `tokens`
    sentences: np.ndarray  # [pairs, 2]
    labels: np.ndarray  # [pairs]
    votes: np.ndarray  # [pairs, labels]: the share of annotators who chose each label (Eq. 15)

    def __len__(self) -> int:
        return len(self.sentences)

    @property
    def is_tagged(self) -> bool:
        return len(self.tokens) > 1

    def lengths(self) -> np.ndarray:
        """[pairs, 2]"""
        return self.starts[self.sentences + 1] - self.starts[self.sentences]

    def subset(self, rows: np.ndarray | slice) -> Self:
        return replace(
            self, sentences=self.sentences[rows], labels=self.labels[rows], votes=self.votes[rows]
        )

    def words(self, sentence: int) -> list[str]:
        start, end = self.starts[sentence : sentence + 2]
        return [self.strings[position] for position in self.tokens[WORD, start:end]]

    def sentence_tokens(self, field: int) -> Iterable[np.ndarray]:
        """One field of each distinct sentence that these pairs use."""
        used = np.unique(self.sentences)
        return (self.tokens[field, self.starts[s] : self.starts[s + 1]] for s in used)

    def distinct(self, field: int) -> list[str]:
        """The values of a field in these pairs, and not in others that share the arrays."""
        in_use = np.zeros(len(self.starts) - 1, bool)
        in_use[self.sentences] = True
        seen = np.zeros(len(self.strings), bool)
        seen[self.tokens[field][np.repeat(in_use, np.diff(self.starts))]] = True
        return sorted(self.strings[position] for position in np.flatnonzero(seen))

    def save(self, folder: Path) -> None:
        (folder / "strings.json").write_text(json.dumps(self.strings))
        for field in fields(self)[1:]:
            np.save(folder / field.name, getattr(self, field.name))

    @classmethod
    def load(cls, folder: Path) -> Self:
        arrays = [np.load(folder / f"{field.name}.npy") for field in fields(cls)[1:]]
        return cls(json.loads((folder / "strings.json").read_bytes()), *arrays)


def string_numbers() -> defaultdict[str, int]:
    """Numbers each string when it is first looked up."""
    return defaultdict(count().__next__)


def distinct_sentences(pairs: Iterable[Pair]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable((p.premise, p.hypothesis) for p in pairs)))


def tagged_pairset(pairs: Sequence[Pair], tagged: Iterable[Tagged], label_count: int) -> PairSet:
    """`tagged` holds the annotation of each of `distinct_sentences(pairs)`, in order."""
    strings = string_numbers()
    rows = [array("i") for _ in Tagged._fields]
    starts = [0]
    for sentence in tagged:
        for row, field in zip(rows, sentence, strict=True):
            row.extend(map(strings.__getitem__, field))
        starts.append(len(rows[0]))
    words, lemmas, pos, ner = (np.array(row, np.int32) for row in rows)
    lower = np.array([strings[string.lower()] for string in list(strings)], np.int32)
    numbers = string_numbers()
    sentences = [(numbers[pair.premise], numbers[pair.hypothesis]) for pair in pairs]
    votes = [pair.votes or (0,) * label_count for pair in pairs]
    return PairSet(
        list(strings),
        np.stack([words, lower[words], lower[lemmas], pos, ner]),
        np.array(starts),
        np.array(sentences, np.int32),
        np.array([NO_LABEL if pair.label is None else pair.label for pair in pairs], np.int32),
        np.array(votes, np.float32),
    )

"""The built-in model's word vectors: GloVe's main components, and a code that parts opposites."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import sparse

from data_prep.annotators.plain import tokenize
from data_prep.atomic import replacing
from data_prep.readers.glove import Glove
from data_prep.vocabulary import INT8_STEP
from experiments.builtin.lexicon import NUMBER_VALUES, form
from experiments.builtin.wordnet import Link

WORDS, _COMPONENTS, _CODE = 58_000, 192, 39
_CODE_LENGTH = 3.0  # half of a GloVe vector's
_PULLS = {"same": 1.0, "near": 0.5, "broader": 0.1, "opposite": -1.0}
_OWN_PULL, _ROUNDS = 4.0, 4  # more rounds would blur the codes of words that are far apart


def common_words(glove: Glove) -> tuple[list[str], np.ndarray]:
    """In lower case, each with the vector of its commonest form."""
    rows: dict[str, int] = {}
    for row, word in enumerate(glove.words):
        if len(rows) < WORDS and tokenize(word) == [word]:
            rows.setdefault(word.lower(), row)
    return list(rows), glove.vectors[list(rows.values())]


def word_table(
    words: list[str], vectors: np.ndarray, links: Sequence[Link], own_links: Sequence[Link]
) -> np.ndarray:
    """[words, 232] at most, in whole steps of int8."""
    centred = vectors - vectors.mean(0)
    axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :_COMPONENTS]
    codes = _CODE_LENGTH * _codes(words, links, own_links)
    table = np.column_stack([centred @ axes, codes, list(map(_magnitude, words))])
    return np.clip(np.round(table / INT8_STEP), -127, 127) * INT8_STEP


def write_vectors(path: Path, words: list[str], table: np.ndarray) -> None:
    with replacing(path) as partial, open(partial, "w", encoding="utf-8") as file:
        for word, row in zip(words, table.tolist(), strict=True):
            print(word, *row, file=file)


def _codes(words: list[str], links: Sequence[Link], own_links: Sequence[Link]) -> np.ndarray:
    """Random at first. Each round draws synonyms together, and turns opposites against each other.

    GloVe has "approved" as near to "rejected" as to "accepted", so no network could tell from it.
    """
    rows = {word: row for row, word in enumerate(words)}
    pulls = {link[2:]: _PULLS.get(link.relation, 0) for link in links if link.relation != "rival"}
    pulls |= {link[2:]: _OWN_PULL * _PULLS.get(link.relation, 0) for link in own_links}
    for link in (*links, *own_links):  # so that a word's forms have like codes
        for tag in {"VERB": ("VBD", "VBN", "VBG", "VBZ"), "NOUN": ("NNS",)}.get(link.part, ()):
            if (other := form(link.first, tag)) in rows and other != link.first:
                pulls.setdefault((other, link.first), 1.0)
    places = np.array([[rows[word] for word in couple] for couple in pulls]).T
    graph = sparse.csr_array((list(pulls.values()), places), (len(words), len(words)))
    graph = graph + graph.T
    codes = unit_rows(np.random.default_rng(0).normal(size=(len(words), _CODE)))
    for _ in range(_ROUNDS):
        codes = unit_rows(codes + graph @ codes / np.maximum(abs(graph).sum(1), 1)[:, None])
    return codes


def _magnitude(word: str) -> float:
    """For a number, so that two can be compared."""
    digits = word.replace(",", "")
    value = int(digits) if digits.isdecimal() else NUMBER_VALUES.get(word)
    return 0 if value is None else math.log(1 + value) - 3.5


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

"""Pairs as the models take them: dicts of right-padded arrays, grouped by length."""

import builtins
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from data_prep.pairset import LEMMA, LOWER, NER, POS, WORD, PairSet
from data_prep.vocabulary import PADDING, Vocabulary

Arrays = dict[str, np.ndarray]
Mapper = Callable[..., Iterable[Any]]  # as the built-in `map`

NLI_SIDES = ("premise", "hypothesis")
MARKER_SIDES = ("first", "second")
_POOL_BATCHES = 50  # batches that are sorted together: few enough to stay well mixed
_SCORING_TOKENS = 3_000  # padded tokens in a batch that is only scored; larger is slower on a CPU
_MOST_COMPARISONS = 200_000  # of each token with each in the other sentence; more are searched for


class Batcher:
    def __init__(self, pairs: PairSet, vocabulary: Vocabulary, word_characters: int) -> None:
        self.pairs = pairs
        self._lengths = pairs.lengths()
        strings = pairs.strings
        self._tables = {"words": (WORD, vocabulary.word_ids(strings))}
        if pairs.is_tagged:
            self._tables |= {
                "characters": (WORD, vocabulary.spellings(strings, word_characters)),
                "pos": (POS, vocabulary.tag_ids("pos", strings)),
                "ner": (NER, vocabulary.tag_ids("ner", strings)),
            }

    def inputs(self, rows: np.ndarray) -> Arrays:
        """`SIDE_words`, and for tagged pairs `_characters`, `_pos`, `_ner` and `_match`."""
        sides = [self._padded(rows, side) for side in range(2)]
        names = NLI_SIDES if self.pairs.is_tagged else MARKER_SIDES
        batch = {}
        for name, (tokens, mask) in zip(names, sides, strict=True):
            for feature, (field, table) in self._tables.items():
                batch[f"{name}_{feature}"] = ids = table[tokens[field]]
                ids[~mask] = PADDING
        if self.pairs.is_tagged:
            batch["premise_match"], batch["hypothesis_match"] = _exact_match(*sides)
        return batch

    def targets(self, rows: np.ndarray) -> Arrays | np.ndarray:
        if self.pairs.is_tagged:
            return {"label": self.pairs.labels[rows], "votes": self.pairs.votes[rows]}
        return self.pairs.labels[rows]

    def training_rows(
        self, rows: np.ndarray, batch_size: int, random: np.random.Generator
    ) -> list[np.ndarray]:
        """The rows in shuffled batches of like length."""
        rows = random.permutation(rows)
        pools = np.arange(len(rows)) // (batch_size * _POOL_BATCHES)
        # Only the longer sentence counts: a hypothesis's length says something of its label.
        rows = rows[np.lexsort((self._lengths.max(1)[rows], pools))]
        batches = in_batches(rows, batch_size)
        return [batches[number] for number in random.permutation(len(batches))]

    def scoring_rows(self, tokens: int = _SCORING_TOKENS) -> list[np.ndarray]:
        """Every pair once."""
        longest = self._lengths.max(1)
        rows = np.lexsort((self.pairs.sentences[:, 0], longest))
        return scoring_batches(rows, 2 * longest, tokens)

    def map(self, function: Callable[..., Any]) -> np.ndarray:
        """`function(rows)` over the scoring batches, put back in the pairs' order."""
        batches = self.scoring_rows()
        return _in_order(batches, map(function, batches))

    def map_inputs(
        self, model: Callable[[Arrays], Any], mapper: Mapper = builtins.map
    ) -> np.ndarray:
        return self.begin(model, mapper)()

    def begin(
        self, model: Callable[[Arrays], Any], mapper: Mapper, tokens: int = _SCORING_TOKENS
    ) -> Callable[[], np.ndarray]:
        """Hand the batches to `mapper`, such as an executor's. What it returns waits for them.

        Inputs are made in this thread. In the executor's, each small step would wait for the GIL.
        """
        batches = self.scoring_rows(tokens)
        return partial(_in_order, batches, mapper(model, map(self.inputs, batches)))

    def _padded(self, rows: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
        """Tokens [fields, batch, length] and their mask [batch, length]."""
        lengths = self._lengths[rows, side]
        offsets = np.arange(lengths.max())
        mask = offsets < lengths[:, None]
        starts = self.pairs.starts[self.pairs.sentences[rows, side]]
        return self.pairs.tokens[:, (starts[:, None] + offsets) * mask], mask


def in_batches(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return np.split(rows, range(size, len(rows), size))


def scoring_batches(rows: np.ndarray, lengths: np.ndarray, tokens: int) -> list[np.ndarray]:
    """Rows in order of length, cut by padded tokens so that a long one never swells short ones."""
    batches, start = [], 0
    for end, length in enumerate(lengths[rows].tolist()):
        if end > start and (end + 1 - start) * length > tokens:
            batches.append(rows[start:end])
            start = end
    return [*batches, rows[start:]]


def _in_order(batches: list[np.ndarray], values: Iterable[Any]) -> np.ndarray:
    return np.concatenate(list(values))[np.argsort(np.concatenate(batches))]


def _exact_match(*sides: tuple[np.ndarray, np.ndarray]) -> list[np.ndarray]:
    """[batch, length, 3] a side: is the form, its lower case, its lemma in the other sentence?"""
    (p, p_mask), (u, u_mask) = ((tokens[[WORD, LOWER, LEMMA]], mask) for tokens, mask in sides)
    if p_mask.size * u_mask.shape[1] <= _MOST_COMPARISONS:
        same = np.where(p_mask, p, -1)[..., None] == np.where(u_mask, u, -2)[:, :, None]
        found = [same.any(3), same.any(2)]
    else:  # each row and kind of match has a range of keys to itself, so one search serves them all
        ranges = np.arange(3 * len(p_mask), dtype=np.int64).reshape(3, -1, 1) << 32
        p, u = p + ranges, u + ranges
        found = [np.isin(p, u[:, u_mask]) & p_mask, np.isin(u, p[:, p_mask]) & u_mask]
    return [np.moveaxis(each, 0, -1).astype(np.float32, "C") for each in found]

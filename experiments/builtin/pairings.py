"""New pairs for the teacher to label, made from the sentences of the training pairs."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations

import numpy as np
from scipy import sparse

from data_prep.pairset import string_numbers
from data_prep.readers.nli import Pair
from experiments.builtin.wordnet import Link

Texts = tuple[str, str]
_SHORT = 16  # words; a swap in a longer sentence teaches no more, and takes longer
_SENTENCES_A_WORD = 1_000  # at which a word no longer says what a sentence is about
_CHUNK = 2_000


def swaps(
    links: Sequence[Link], sentences: Sequence[str], premises: Mapping[str, str], seed: int
) -> Iterator[Texts]:
    """For each link, a sentence against itself with that one word changed.

    Where `premises` has a sentence that entails it, that one may stand in for the original.
    """
    choices, having = random.Random(seed), defaultdict(list)
    for sentence in sentences:
        if sentence.count(" ") < _SHORT:
            for word in dict.fromkeys(re.findall(r"\w+", sentence.lower())):
                having[word].append(sentence)
    for link in links:
        if having[link.first]:
            old = choices.choice(having[link.first])
            new = with_word(old, link.first, link.second)
            yield choices.choice(
                [(old, new), (old, new), (new, old), (premises.get(old, old), new)]
            )


def with_word(text: str, old: str, new: str) -> str:
    """The first `old` becomes `new`, in the same case, and with "a" or "an" to suit."""

    def replacement(found: re.Match) -> str:
        article = found[1] and found[1] + "n" * (new[0].lower() in "aeiou") + " "
        return (article or "") + (new[0].upper() + new[1:] if found[2][0].isupper() else new)

    pattern = rf"(?<!\w)(?:(a)n? )?({re.escape(old)})(?!\w)"
    return re.sub(pattern, replacement, text, count=1, flags=re.IGNORECASE)


def siblings(pairs: Sequence[Pair]) -> list[Texts]:
    """Two hypotheses that were written for one premise."""
    written = defaultdict(list)
    for pair in pairs:
        written[pair.premise].append(pair.hypothesis)
    return [(a, b) for each in written.values() for a, b in permutations(each[:4], 2)]


def strangers(pairs: Sequence[Pair]) -> Iterator[Texts]:
    """Each premise with the hypothesis, written for another one, that shares its rarer words."""
    numbers = string_numbers()
    cells = [
        [
            (row, numbers[word])
            for row, pair in enumerate(pairs)
            for word in dict.fromkeys(re.findall(r"\w+", getattr(pair, side).lower()))
        ]
        for side in ("premise", "hypothesis")
    ]
    shape = (len(pairs), len(numbers))
    p, h = (sparse.csr_array((np.ones(len(c), "f4"), np.array(c).T), shape) for c in cells)
    counts = h.sum(0)
    weights = np.log(len(pairs) / (1 + counts)) ** 2
    h = (h * (weights * (counts < _SENTENCES_A_WORD)) / np.sqrt(1 + h @ weights)[:, None]).T
    h = h.tocsr()
    h.eliminate_zeros()
    for start in range(0, len(pairs), _CHUNK):
        scores = p[start : start + _CHUNK] @ h
        for row, pair in enumerate(pairs[start : start + _CHUNK]):
            found = slice(*scores.indptr[row : row + 2])
            best = (pairs[n] for n in scores.indices[found][np.argsort(-scores.data[found])[:8]])
            if other := next((each for each in best if each.premise != pair.premise), None):
                yield pair.premise, other.hypothesis

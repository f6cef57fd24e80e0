"""Edited variants of pairs, for a teacher to label. An edit need not keep or flip the label."""

import random
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache

import numpy as np

from data_prep.readers.glove import Glove
from data_prep.readers.nli import Pair

_COMMON_WORDS, _NEIGHBOURS = 30_000, 8
_TRIES = 10  # for each variant, since an edit may not apply
_WORD = re.compile(r"(?<![\w'])[A-Za-z]{3,}(?![\w'])")
_FUNCTION_WORDS = re.compile(
    "the|and|but|are|was|were|has|have|had|for|that|this|these|those|with|from|their|his|her|its|"
    "they|there|been|not|who|which|you|she"
)
_AUXILIARY = re.compile(
    r"\b(is|are|was|were|am|do|does|did|can|could|will|would|should|must|may)\b"
)
_NEGATION = re.compile(
    r"\b(?:can't|cannot|won't|[Nn]obody|[Nn]othing|[Nn]o(?= \w)|without)\b|n't\b| not\b| never\b"
)
_AFFIRMED = {"can't": "can", "cannot": "can", "won't": "will", "no": "some", "without": "with"}
_AFFIRMED |= {"nobody": "somebody", "nothing": "something"}
_NUMBER_WORDS = "one two three four five six seven eight nine ten twelve twenty".split()  # noqa: SIM905
_NUMBER = re.compile(rf"\b(?:[0-9]{{1,9}}|{'|'.join(_NUMBER_WORDS)})\b", re.IGNORECASE | re.ASCII)
_PHRASE = re.compile(r",| (?:in|on|at|with|for|by|from|near|while|because|and|but|after|before) ")
# Word vectors put opposites close together, so a model has to be shown that they differ.
_OPPOSITES = """
above/below accept/refuse accepted/declined add/remove allowed/forbidden always/rarely all/none
approved/rejected arrived/departed asleep/awake before/after best/worst better/worse big/small
bought/sold buy/sell cheap/expensive clean/dirty dead/alive early/late easy/difficult empty/full
enabled/disabled entered/exited fast/slow first/last found/lost gain/loss good/bad happy/sad
heavy/light higher/lower high/low hired/fired hot/cold include/exclude included/excluded
increase/decrease increased/decreased inside/outside indoors/outdoors long/short loud/quiet
love/hate many/few more/less most/least new/old open/closed opened/closed optional/required
over/under passed/failed present/absent private/public push/pull rich/poor right/wrong rise/fall
rose/fell safe/dangerous same/different sent/received start/stop started/ended strong/weak
success/failure true/false up/down wet/dry win/lose won/lost young/old
"""


class Editor:
    def __init__(self, glove: Glove, seed: int) -> None:
        self._random = random.Random(seed)
        rows = [n for n, word in enumerate(glove.words[:_COMMON_WORDS]) if _WORD.fullmatch(word)]
        self._words, vectors = [glove.words[row] for row in rows], glove.vectors[rows]
        self._vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
        self._rows = {word: row for row, word in enumerate(self._words)}
        self._neighbours = cache(self._nearest)
        couples = [couple.split("/") for couple in _OPPOSITES.split()]
        couples += [
            [word[2:], word]
            for word in self._words
            if re.match("un[a-z]{5}", word) and word[2:] in self._rows
        ]
        self._opposites = dict(couples) | {second: first for first, second in couples}
        self._edits: dict[str, Callable[[str], str]] = {
            "negation": self.negated,
            "neighbour": self.with_neighbour,
            "name": self.with_other_name,
            "opposite": self.with_opposite,
            "number": self.with_other_number,
            "cut": self.cut,
        }

    def variants(self, pairs: Iterable[Pair], count: int) -> Iterator[tuple[Pair, str]]:
        """Up to `count` new pairs for each, with the name of its edit."""
        for pair in pairs:
            p, h = pair.premise, pair.hypothesis
            made: dict[tuple[str, str], str] = {}
            for _ in range(count * _TRIES):
                name, side = self._random.choice(list(self._edits)), self._random.randrange(2)
                old = (p, h)[side]
                if len(made) < count and (new := self._edits[name](old)) != old:
                    in_place = (p, new) if side else (new, h)
                    made[self._random.choice([in_place, in_place, (old, new), (new, old)])] = name
            for texts, name in made.items():
                yield Pair(*texts, id=pair.id, genre=pair.genre), name

    # Each edit returns the text as it was if it does not apply.

    def negated(self, text: str) -> str:
        if _NEGATION.search(text):
            return self._swapped(text, _NEGATION.finditer(text), lambda old: _AFFIRMED.get(old, ""))

        def negative(verb: str) -> str:
            short = {"can": "can't", "will": "won't", "am": "am not", "may": "may not"}
            forms = [f"{verb} not", f"{verb} never", short.get(verb, f"{verb}n't")]
            return self._random.choices(forms, (3, 1, 2))[0]

        return self._swapped(text, _AUXILIARY.finditer(text), negative)

    def with_neighbour(self, text: str, is_wanted: Callable[[re.Match], bool] = bool) -> str:
        known = (m for m in _WORD.finditer(text) if is_wanted(m) and self._neighbours(m[0].lower()))
        return self._swapped(text, known, lambda old: self._random.choice(self._neighbours(old)))

    def with_other_name(self, text: str) -> str:
        return self.with_neighbour(text, lambda word: word.start() > 0 and word[0].istitle())

    def with_opposite(self, text: str) -> str:
        words = (m for m in re.finditer(r"\w+", text) if m[0].lower() in self._opposites)
        return self._swapped(text, words, self._opposites.__getitem__)

    def with_other_number(self, text: str) -> str:
        def other(old: str) -> str:
            if not old.isdigit():
                return self._random.choice(_NUMBER_WORDS)
            return str(abs(int(old) + self._random.choice((-10, -2, -1, 1, 2, 5, 10, int(old)))))

        return self._swapped(text, _NUMBER.finditer(text), other)

    def cut(self, text: str) -> str:
        """From a phrase's start to the end, leaving three words at least."""
        starts = [m.start() for m in _PHRASE.finditer(text) if text.count(" ", 0, m.start()) > 1]
        return text[: self._random.choice(starts)] + "." if starts else text

    def _swapped(self, text: str, places: Iterable[re.Match], new_for: Callable[[str], str]) -> str:
        if not (found := list(places)):
            return text
        old = self._random.choice(found)
        new = new_for(old[0].lower())
        new = new.capitalize() if old[0][0].isupper() else new
        return text[: old.start()] + new + text[old.end() :]

    def _nearest(self, word: str) -> list[str]:
        row = self._rows.get(word, self._rows.get(word.capitalize()))
        if row is None or _FUNCTION_WORDS.fullmatch(word):
            return []
        nearest = np.argsort(-(self._vectors @ self._vectors[row]))[: 3 * _NEIGHBOURS]
        others = dict.fromkeys(self._words[n].lower() for n in nearest)
        return [other for other in others if other != word][:_NEIGHBOURS]

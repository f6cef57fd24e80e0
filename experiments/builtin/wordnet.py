"""What WordNet's database files say of common words, in their commonest senses."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from data_prep.errors import InputError

_PARTS = {"noun": "NOUN", "verb": "VERB", "adj": "ADJ", "adv": "ADV"}
_FILE_OF = {"n": "noun", "v": "verb", "a": "adj", "s": "adj", "r": "adv"}
# Animals, things, the body, food, places, plants, shapes and substances. One person or one event
# can be of two kinds at once, but one of these seldom is.
_EXCLUSIVE_TOPICS = {5, 6, 8, 13, 15, 17, 20, 25, 27}
_LEAST_SHARE = 0.25  # of a word's counted uses, for a sense or a part of speech to be taken

Key = tuple[str, str]  # a file, and an offset in it


class Link(NamedTuple):
    relation: str  # "same", "near", "broader", "opposite" or "rival"
    part: str  # of speech
    first: str
    second: str


class _Sense(NamedTuple):
    topic: int
    words: list[str]
    pointers: list[tuple[str, Key, int, int]]  # a symbol, a sense, and a word of each or 0 for all
    examples: list[str]


class WordNet:
    def __init__(self, folder: Path) -> None:
        if not (folder / "cntlist.rev").is_file():
            raise InputError(
                f"{folder} does not hold WordNet 3.0; name its `dict` folder with --wordnet, or on "
                "Debian or Ubuntu install wordnet-base"
            )
        self._senses = {
            (file, line[:8]): _sense(line)
            for file in _PARTS
            for line in _lines(folder / f"data.{file}")
        }
        self._common = set(_common_senses(folder))

    def examples(self) -> list[str]:
        return [example for sense in self._senses.values() for example in sense.examples]

    def links(self) -> Iterator[Link]:
        for key, sense in self._senses.items():
            for word in self._words(key):
                for relation, others in self._related(key, sense.words.index(word) + 1):
                    yield from (
                        Link(relation, _PARTS[key[0]], word, o) for o in others if o != word
                    )

    def _related(self, key: Key, place: int) -> Iterator[tuple[str, list[str]]]:
        yield "same", self._words(key)
        for symbol, other, source, target in self._senses[key].pointers:
            if symbol == "!":
                named = [self._senses[other].words[target - 1]] if source == place else []
                yield "opposite", named + self._words(other)
            elif symbol == "&":
                yield "near", self._words(other)
                for opposite in self._following(other, "!"):
                    yield "opposite", self._words(opposite)
            elif symbol in ("@", "@i"):
                for broader in (other, *self._following(other, "@")):
                    yield "broader", self._words(broader)
                if self._senses[key].topic in _EXCLUSIVE_TOPICS:
                    for sibling in self._following(other, symbol.replace("@", "~")):
                        yield "rival", self._words(sibling) if sibling != key else []

    def _following(self, key: Key, symbol: str) -> list[Key]:
        return [other for found, other, *_ in self._senses[key].pointers if found == symbol]

    def _words(self, key: Key) -> list[str]:
        return [word for word in self._senses[key].words if (word, key) in self._common]


def _common_senses(folder: Path) -> Iterator[tuple[str, Key]]:
    uses, totals = Counter[tuple[str, str, int]](), Counter[str]()
    for name, rank, count in map(str.split, _lines(folder / "cntlist.rev")):
        word, _, code = name.partition("%")
        uses[word, _FILE_OF[" nvars"[int(code[0])]], int(rank)] += int(count)
        totals[word] += int(count)
    for file in _PARTS:
        for word, _, count, *rest in map(str.split, _lines(folder / f"index.{file}")):
            for place, offset in enumerate(rest[-int(count) :], 1) if word.isalpha() else ():
                if uses[word, file, place] + (place == 1) >= _LEAST_SHARE * (totals[word] + 1):
                    yield word, (file, offset)


def _sense(line: str) -> _Sense:
    head, _, gloss = line.partition("|")
    _, topic, _, size, *rest = head.split()
    end = 2 * int(size, 16)
    words = [word.partition("(")[0].lower() for word in rest[:end:2]]
    fields = (rest[end + 1 + 4 * n : end + 5 + 4 * n] for n in range(int(rest[end])))
    pointers = [
        (symbol, (_FILE_OF[part], offset), int(ends[:2], 16), int(ends[2:], 16))
        for symbol, offset, part, ends in fields
    ]
    return _Sense(int(topic), words, pointers, re.findall(r'"([^"]+)"', gloss))


def _lines(path: Path) -> list[str]:
    """Without the licence, whose lines are indented."""
    return [line for line in path.read_text().splitlines() if not line.startswith(" ")]

"""How words relate, by WordNet and by `lexicon.txt`, in each of their inflected forms."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import permutations, product
from pathlib import Path
from typing import NamedTuple

import lemminflect

from experiments.builtin.wordnet import Link

_PARTS = {"adjective": "ADJ", "verb": "VERB", "intransitive": "VERB", "noun": "NOUN", "other": ""}
_TAGS = {"ADJ": ("JJR", "JJS"), "VERB": ("VBD", "VBN", "VBG", "VBZ"), "NOUN": ("NNS",)}
NUMBER_WORDS = dict(
    zip(
        (*range(1, 21), *range(30, 100, 10)),
        re.findall(
            r"\w+",
            "one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
            "fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy "
            "eighty ninety",
        ),
        strict=True,
    )
)
NUMBER_VALUES = {word: number for number, word in NUMBER_WORDS.items()}


class Scale(NamedTuple):
    words: list[str]
    opposites: list[str]
    is_exhaustive: bool  # one of the two ends must hold


def own_lines(name: str) -> list[str]:
    lines = Path(__file__).with_name(name).read_text().splitlines()
    return [line for line in lines if line and not line.startswith("#")]


class Lexicon:
    """`lexicon.txt`. Each of its scales is listed from both ends."""

    def __init__(self) -> None:
        self.scales: dict[str, list[Scale]] = defaultdict(list)
        self.kinds: dict[str, list[list[str]]] = {}  # each thing has a list of names
        for line in own_lines("lexicon.txt"):
            if line.startswith("["):
                section = line.strip("[]")
            elif section == "kinds":
                kind, _, things = line.partition(":")
                self.kinds[kind] = [thing.split("=") for thing in things.split()]
            else:
                one, other = (re.findall(r"\w+", side) for side in line.partition("/")[::2])
                ends = [(one, other), (other, one)] if other else [(one, other)]
                self.scales[section] += [Scale(*end, "//" in line) for end in ends]

    def links(self) -> Iterator[Link]:
        for section, scales in self.scales.items():
            for words, opposites, _ in scales:
                yield from (Link("same", _PARTS[section], *two) for two in permutations(words, 2))
                yield from (
                    Link("opposite", _PARTS[section], *t) for t in product(words, opposites)
                )
        for things in self.kinds.values():
            for names, others in product(things, repeat=2):
                relation = "same" if names is others else "rival"
                couples = product(map(str.lower, names), map(str.lower, others))
                yield from (Link(relation, "NOUN", a, b) for a, b in couples if a != b)
        for number, word in NUMBER_WORDS.items():
            yield from (Link("same", "", *two) for two in permutations((word, str(number))))


def inflected(links: Iterable[Link], known: Iterable[str]) -> list[Link]:
    """The links between `known` words, as they are and in every form that both words have."""
    words = set(known)
    found = (
        link._replace(first=form(link.first, tag), second=form(link.second, tag))
        for link in links
        if link.first in words and link.second in words
        for tag in ("", *_TAGS.get(link.part, ()))
    )
    return sorted({link for link in found if len({link.first, link.second} & words) == 2})


@cache
def form(lemma: str, tag: str) -> str:
    """By a Penn Treebank tag, or the lemma itself if there is no such form."""
    forms = lemminflect.getInflection(lemma, tag, inflect_oov=tag[0] == "V") if tag else ()
    return forms[0] if forms else lemma

"""Claims whose words move or go missing. Without them, any such change looks like a denial."""

import re
from collections.abc import Callable
from dataclasses import replace

from experiments.builtin.claims import CONTRADICTED, ENTAILED, NEUTRAL, Claim, Claims
from experiments.builtin.clauses import PRONOUNS, Clause
from experiments.builtin.pairings import with_word

_PREPOSITION = re.compile(r"(?:on|in|at|with|from|to|by|for|after|before|during) (?![a-z]+$)")
_PARTICLES = {
    ("on", "off"): ("is switched", "was turned", "is turned", "has been switched", "is", "went"),
    ("in", "out"): ("is logged", "was signed", "checked", "opted", "moved", "is locked"),
    ("up", "down"): ("went", "is", "was marked", "was turned", "has gone", "was scaled"),
}


class Retellings(Claims):
    def _weighted_rules(self) -> dict[Callable[[Clause], list[Claim]], int]:
        return {
            self._reordered: 5,
            self._inverted: 2,
            self._phrase_dropped: 4,
            self._word_dropped: 4,
            self._quantified: 2,
            self._particle: 2,
        }

    def _reordered(self, clause: Clause) -> list[Claim]:
        if not clause.rest or not clause.rest[-1][1]:
            return []
        *earlier, last = clause.rest
        others = [f"{last[0]}, {replace(clause, rest=tuple(earlier)).said()}"]
        if earlier and _PREPOSITION.match(earlier[-1][0]):
            others.append(replace(clause, rest=(*earlier[:-1], last, earlier[-1])).said())
        return self._either_way(clause.said(), self._choices.choice(others))

    def _inverted(self, clause: Clause) -> list[Claim]:
        """As in "Anna is the owner" and "the owner is Anna"."""
        vague, name = sorted((clause.subject, clause.complement), key=str.istitle)
        if clause.head or clause.rest or not (name.istitle() and vague.startswith("the ")):
            return []
        turned = replace(clause, subject=clause.complement, complement=clause.subject)
        return self._either_way(clause.said(), turned.said())

    def _phrase_dropped(self, clause: Clause) -> list[Claim]:
        places = [n for n, (text, _) in enumerate(clause.rest) if _PREPOSITION.match(text)]
        if not places or len(clause.rest) + bool(clause.complement) < 2:
            return []
        place = self._choices.choice(places)
        short = replace(clause, rest=clause.rest[:place] + clause.rest[place + 1 :])
        return self._one_way(clause.said(), self._retold(short).said(), short.said())

    def _word_dropped(self, clause: Clause) -> list[Claim]:
        if not (noun := re.fullmatch(r"(?:an?|the|our|my|his|her) ([a-z]+)", clause.complement)):
            return []
        scale = self._choices.choice(self._scales["adjective"])
        word = self._choices.choice([*scale.words, self._blanks.filled("{rank}")])
        longer = with_word(clause.said(), noun[1], f"{word} {noun[1]}")
        return self._one_way(longer, self._retold(clause).said(), clause.said())

    def _quantified(self, clause: Clause) -> list[Claim]:
        if not re.fullmatch(r"the [a-z ]+[^su]s", clause.subject):
            return []
        none, some, every = (
            f"{self._choices.choice(words)} of {clause.said()}"
            for words in (("none", "neither"), ("some", "one", "two"), ("all", "each", "both"))
        )
        return [
            *((none, each, CONTRADICTED) for each in (some, every)),
            (some, none, CONTRADICTED),
            (every, some, ENTAILED),
            (none, clause.denied(self._choices), ENTAILED),
            (some, every, NEUTRAL),
        ]

    def _particle(self, clause: Clause) -> list[Claim]:
        if clause.subject in PRONOUNS:
            return []
        ends, verbs = self._choices.choice(list(_PARTICLES.items()))
        verb, rest = self._choices.choice(verbs), tuple(each for each in clause.rest if each[1])
        one, other = (
            Clause(clause.subject, (), f"{verb} {end}", "", "", "", rest)
            for end in self._choices.sample(ends, 2)
        )
        return [
            (one.said(), one.shortened(self._choices).said(), ENTAILED),
            (one.said(), other.shortened(self._choices).said(), CONTRADICTED),
        ]

    def _either_way(self, *texts: str) -> list[Claim]:
        premise, claim = self._choices.sample(texts, 2)
        return [(premise, claim, ENTAILED)] * 2 + self._altered(premise, claim)

    def _one_way(self, whole: str, retold: str, part: str) -> list[Claim]:
        found = [(whole, retold, ENTAILED), (whole, part, ENTAILED), (part, whole, NEUTRAL)]
        return found + self._altered(whole, part)

    def _altered(self, premise: str, claim: str) -> list[Claim]:
        changed = (self._blanks.with_other_name(claim), self._blanks.with_other_number(claim))
        return [(premise, text, CONTRADICTED) for text in changed if text != claim]

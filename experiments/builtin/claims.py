"""Claims that turn on a negation, a number, a name or an opposite. Their labels follow by rule."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from random import Random

from data_prep.readers.labels import LABELS
from experiments.builtin.blanks import Blanks
from experiments.builtin.clauses import PRONOUNS, Clause
from experiments.builtin.lexicon import Lexicon, Scale

ENTAILED, NEUTRAL, CONTRADICTED = LABELS
Claim = tuple[str, str, str]  # a premise, a hypothesis and a label
_JOINTS = (
    *(". ", ". ", ". ", ", but ", ", and ", " and ", " but ", ", while ", "; ", ", although "),
    *(". However, ", ". Also, ", ", whereas ", ", though "),
)
_OPENINGS = (
    *("Unfortunately, ", "As expected, ", "Please note that ", "Our records show that ", "Hi, "),
    *("According to the report, ", "We confirm that ", "Dear customer, ", "In the end, "),
    *("No problem, ", "Don't worry, ", "Sorry for the wait. ", "Thank you for writing. "),
)


class Claims:
    """Every kind of edit gives both true and false claims, so that no word gives a label away."""

    def __init__(self, lexicon: Lexicon, blanks: Blanks, choices: Random) -> None:
        self._scales, self._blanks, self._choices = lexicon.scales, blanks, choices
        self._rules = self._weighted_rules()

    def _weighted_rules(self) -> dict[Callable[[Clause], list[Claim]], int]:
        return {
            self._negation: 20,
            self._opposite: 20,
            self._comparison: 5,
            self._number: 14,
            self._bound: 10,
            self._name: 10,
            self._roles: 8,
            self._rival: 3,
            self._detail: 4,
        }

    def about(self, clauses: Sequence[Clause]) -> Iterator[Claim]:
        """Without end."""
        choices = self._choices
        fitting = {rule: list(filter(rule, clauses)) for rule in self._rules}
        rules = [
            rule for rule, weight in self._rules.items() if fitting[rule] for _ in range(weight)
        ]
        while True:
            rule, other = choices.choice(rules), choices.choice(clauses)
            found = rule(clause := choices.choice(fitting[rule]))
            if choices.random() < 0.08:
                found = self._with_another(clause, other)
            elif found and choices.random() < 0.35:
                found = self._in_contrast(choices.choice(found), clause, other) or found
            if found:
                premise, hypothesis, label = choices.choice(found)
                yield _written(self._in_context(premise, clauses)), _written(hypothesis), label

    def _negation(self, clause: Clause) -> list[Claim]:
        c, short = self._choices, self._retold(clause)
        whole = c.choice([clause, clause, clause.passive()])
        return [
            (clause.said(), short.said(), ENTAILED),
            (clause.said(), short.denied(c), CONTRADICTED),
            (clause.said(), c.choice([short.denied, short.ruled_out])(c), CONTRADICTED),
            *[(clause.denied(c), whole.said(), CONTRADICTED) for _ in range(2)],
            *[(clause.denied(c), whole.denied(c), ENTAILED) for _ in range(2)],
            (clause.ruled_out(c), whole.said(), CONTRADICTED),
            (clause.ruled_out(c), whole.denied(c), ENTAILED),
        ]

    def _opposite(self, clause: Clause) -> list[Claim]:
        c, scale = self._choices, self._scale(clause)
        if not scale:
            return []
        clause = clause if clause.lemma in scale.words else clause.with_head(c.choice(scale.words))
        short = self._retold(clause)
        alike = short.with_head(c.choice(scale.words))
        found = [(clause.said(), alike.said(), ENTAILED)] * 3
        found += [(clause.said(), alike.denied(c), CONTRADICTED)]
        if scale.opposites:
            opposite = c.choice(scale.opposites)
            found += [(clause.said(), short.with_head(opposite).said(), CONTRADICTED)] * 5
            found += [(clause.said(), short.with_head(opposite).denied(c), ENTAILED)] * 2
            if scale.is_exhaustive:
                found += [(clause.denied(c), clause.with_head(opposite).said(), ENTAILED)] * 2
        return found

    def _comparison(self, clause: Clause) -> list[Claim]:
        if clause.tag != "JJR" or not clause.rest or not clause.rest[0][0].startswith("than "):
            return []
        scales = [s for s in self._scales["adjective"] if s.opposites and not s.is_exhaustive]
        scale = self._choices.choice(scales)
        clause, opposite = clause.with_head(scale.words[0]), scale.opposites[0]
        rest = ((f"than {clause.subject}", False), *clause.rest[1:])
        turned = replace(clause, subject=clause.rest[0][0].removeprefix("than "), rest=rest)
        return [
            (clause.said(), clause.shortened(self._choices).said(), ENTAILED),
            (clause.said(), clause.with_head(opposite).said(), CONTRADICTED),
            (clause.said(), turned.said(), CONTRADICTED),
            (clause.said(), turned.with_head(opposite).said(), ENTAILED),
        ]

    def _number(self, clause: Clause) -> list[Claim]:
        b, whole, short = self._blanks, clause.said(), self._retold(clause).said()
        changes = [
            *[(b.with_other_number(short), CONTRADICTED) for _ in range(4)],
            *[(b.with_number_rewritten(short), ENTAILED)] * 2,
        ]
        return _with_control(whole, short, changes)

    def _bound(self, clause: Clause) -> list[Claim]:
        """The count is drawn anew, since it takes many to learn which numbers are larger."""
        b, is_true = self._blanks, self._choices.random() < 0.5
        whole = b.with_other_number(clause.said())
        bounded = b.with_bound(whole, is_true)
        return [(whole, bounded, ENTAILED if is_true else CONTRADICTED)] * (bounded != whole)

    def _name(self, clause: Clause) -> list[Claim]:
        b, whole, short = self._blanks, clause.said(), self._retold(clause).said()
        changes = [(b.with_other_name(short), CONTRADICTED) for _ in range(2)]
        found = _with_control(whole, short, changes)
        if clause.subject.istitle() and clause.subject != "I":
            vague = replace(clause, subject="someone").said()
            found += [self._choices.choice([(whole, vague, ENTAILED), (vague, whole, NEUTRAL)])]
        return found

    def _roles(self, clause: Clause) -> list[Claim]:
        """The same words, with two names in each other's places."""
        if self._blanks.with_names_exchanged(clause.said()) == clause.said():
            return []
        if clause.complement.istitle() and (scale := self._scale(clause)):
            clause = clause.with_head(self._choices.choice(scale.words))
        whole, short = clause.said(), self._retold(clause).said()
        if (exchanged := self._blanks.with_names_exchanged(whole)) == whole:
            return []
        moved = {
            old for old, new in zip(whole.split(), exchanged.split(), strict=True) if old != new
        }
        has_both = moved <= set(short.split())
        return [(whole, short, ENTAILED), (exchanged, short, CONTRADICTED)] * has_both

    def _rival(self, clause: Clause) -> list[Claim]:
        whole, short = clause.said(), self._retold(clause).said()
        found = _with_control(whole, short, [(self._blanks.with_rival(short), CONTRADICTED)] * 3)
        if found and (other := self._blanks.with_rival(whole)) != whole:
            found += [(clause.denied(self._choices), other, NEUTRAL)]
        return found

    def _detail(self, clause: Clause) -> list[Claim]:
        """A claim that adds to the premise is not borne out, though nothing speaks against it."""
        short = clause.shortened(self._choices)
        return [] if short == clause else [(short.said(), clause.said(), NEUTRAL)]

    def _with_another(self, clause: Clause, other: Clause) -> list[Claim]:
        """What is said of one thing, in one respect, says nothing of others."""
        c, said = self._choices, clause.said()
        found = [(self._either(clause), self._either(other), NEUTRAL)]
        if clause.subject.startswith("the ") and other.subject.startswith("the "):
            elsewhere = replace(clause, subject=other.subject)
            found += [(said, elsewhere.denied(c), NEUTRAL), (elsewhere.denied(c), said, NEUTRAL)]
        if clause.tag == "JJ":
            first, another = (c.choice(s.words) for s in c.sample(self._scales["adjective"], 2))
            found += [
                (clause.with_head(first).said(), clause.with_head(another).said(), NEUTRAL)
            ] * 2
        things = (clause.complement, other.complement)
        if clause.head and other.head and all(" " in thing for thing in things):
            second = replace(clause, complement=other.complement)
            both, one = (replace(clause, complement=j.join(things)) for j in (" and ", " but not "))
            neither = replace(clause, complement=f"neither {' nor '.join(things)}").said()
            found += [
                (both.said(), c.choice((said, second.said())), ENTAILED),
                *[(one.said(), each, ENTAILED) for each in (said, second.denied(c))],
                *[(one.said(), second.said(), CONTRADICTED)] * 2,
                (neither, c.choice((said, second.said())), CONTRADICTED),
                (clause.denied(c), self._either(second), NEUTRAL),
            ]
        return (
            found
            if clause.subject != other.subject and (things[0] != things[1] or not things[0])
            else []
        )

    def _in_contrast(self, claim: Claim, clause: Clause, other: Clause) -> list[Claim]:
        """The premise also says the reverse of something else, which must not be taken for it."""
        premise, hypothesis, label = claim
        if label == NEUTRAL or {clause.subject, other.subject, clause.complement} & PRONOUNS:
            return []
        role = "complement" if self._choices.random() < 0.3 else "subject"
        old, new = getattr(clause, role), getattr(other, role)
        if (
            not (old and new)
            or old in new
            or new in old
            or old not in hypothesis
            or old not in premise
        ):
            return []
        decoys = [hypothesis]
        if label == ENTAILED:
            decoys = [
                each[1] for rule in self._rules for each in rule(clause) if each[2] == CONTRADICTED
            ]
        if not (decoys := [text.replace(old, new, 1) for text in decoys if old in text]):
            return []
        return [(self._joined(premise, self._choices.choice(decoys)), hypothesis, label)]

    def _in_context(self, premise: str, clauses: Sequence[Clause]) -> str:
        for _ in range(self._choices.choices(range(4), (62, 26, 9, 3))[0]):
            premise = self._joined(premise, self._either(self._choices.choice(clauses)))
        return self._choices.choice(_OPENINGS) * (self._choices.random() < 0.08) + premise

    def _joined(self, *parts: str) -> str:
        first, second = self._choices.sample(parts, 2)
        return first + self._choices.choice(_JOINTS) + second

    def _either(self, clause: Clause) -> str:
        return clause.denied(self._choices) if self._choices.random() < 0.35 else clause.said()

    def _retold(self, clause: Clause) -> Clause:
        """Something that follows from it, and shares most of its words."""
        scales = [s for s in self._scales_for(clause) if clause.lemma in s.words]
        if scales and self._choices.random() < 0.15:
            clause = clause.with_head(self._choices.choice(scales[0].words))
        clause = clause.passive() if self._choices.random() < 0.3 else clause
        return clause.shortened(self._choices)

    def _scale(self, clause: Clause) -> Scale | None:
        """The head's own, or one whose word is to take the head's place."""
        scales = self._scales_for(clause)
        own = [scale for scale in scales if clause.lemma in scale.words]
        is_bound = not all(can_go for _, can_go in clause.rest)  # as in "gave up" or "tried to"
        if is_bound or self._choices.random() < (0.7 if own else 0.3):
            scales = own
        return self._choices.choice(scales) if scales else None

    def _scales_for(self, clause: Clause) -> list[Scale]:
        if clause.tag.startswith("VB"):
            has_object = clause.complement or clause.tag == "VBN"
            return self._scales["verb" if has_object else "intransitive"]
        return self._scales["adjective"] if clause.tag.startswith("JJ") else []


def _with_control(whole: str, short: str, changes: list[tuple[str, str]]) -> list[Claim]:
    """The changes that applied, beside the claim that is unchanged and true."""
    found = [(whole, text, label) for text, label in changes if text != short]
    return found + [(whole, short, ENTAILED)] * (len(found) // 2)


def _written(text: str) -> str:
    return re.sub(r"(^|\. )([a-z])", lambda start: start[1] + start[2].upper(), text) + "."

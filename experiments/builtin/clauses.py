"""A simple statement, taken apart so that it can be said again: shorter, negated or passive."""

import re
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from random import Random
from typing import Any, Self

from data_prep.processes import Worker
from experiments.builtin.lexicon import form

# With one of these, a statement does not simply assert what its words say.
_UNSAFE = re.compile(
    r"n't|\b(?:no|not|never|none|nobody|nothing|neither|nor|cannot|without|if|unless|or|only|few|"
    r"some\w*|any\w*|many|most|all|every\w*|might|could|would|probably|maybe|perhaps|often|"
    r"usually|rarely|hardly|barely|almost|nearly|least|about|seems?|seemed|maximum of)\b|"
    r"\b(?:over|under|than) (?:\$?\d|t[whe]\w+ |f[ioy]\w+ |s[ie]\w+ )|[?;\"()]",
    re.IGNORECASE,
)
_FINITE = {"is", "are", "was", "were", "am", "has", "have", "had", "will", "can", "may", "must"}
_FINITE |= {"should"}
_DO = {"VBD": "did", "VBZ": "does", "VBP": "do"}
_CONTRACTED = {"will": "won't", "can": "can't", "am": "am not", "may": "may not"}
_CIRCUMSTANCES = {"on", "in", "at", "during", "after", "before", "for", "within", "because", "near"}
_NOT_PASSIVE = {"have", "cost", "weigh", "last", "take", "get", "want", "seat", "become", "lack"}
PRONOUNS = {"I", "you", "he", "she", "it", "we", "they", "me", "him", "her", "us", "them", "there"}


@dataclass(frozen=True)
class Clause:
    subject: str
    helpers: tuple[str, ...]  # "has been", or the "is" before an adjective or a noun
    head: str  # the main verb, or that adjective; empty before a noun
    lemma: str
    tag: str  # of the head
    complement: str  # the object, or that noun
    rest: tuple[tuple[str, bool], ...]  # each later phrase, and whether it can be left out
    is_complement_plural: bool = False

    @classmethod
    def of(cls, sentence: Any) -> Self | None:
        """From spaCy's parse, if the sentence is a subject, a verb and what follows them."""
        root = next(token for token in sentence if token.dep_ == "ROOT")
        before, after = list(root.lefts), [t for t in root.rights if not t.is_punct]
        if root.pos_ not in ("VERB", "AUX") or not before:
            return None
        subject, *helpers = before
        if subject.dep_ not in ("nsubj", "nsubjpass", "expl") or any(
            token.dep_ in ("conj", "cc", "ccomp", "advcl") for token in after
        ):
            return None
        head = root
        if root.lemma_ == "be":
            helpers.append(root)
            is_adjective = after and after[0].dep_ == "acomp" and not after[0].n_lefts
            head, after = (
                (after[0], [*after[0].rights, *after[1:]]) if is_adjective else (None, after)
            )
        is_finite = helpers[0].text in _FINITE if helpers else root.tag_ in _DO
        if not is_finite or any(token.pos_ != "AUX" for token in helpers):
            return None
        complement = after.pop(0) if after and after[0].dep_ in ("dobj", "attr") else None
        text, lemma, tag = ("", "", "") if head is None else (head.text, head.lemma_, head.tag_)
        clause = cls(
            _phrase(subject, subject.left_edge.pos_ != "PROPN" and subject.text != "I"),
            tuple(token.text for token in helpers),
            text,
            lemma,
            tag,
            _phrase(complement) if complement is not None else "",
            tuple((_phrase(t), t.lower_ in _CIRCUMSTANCES and head is not None) for t in after),
            complement is not None and complement.tag_ in ("NNS", "NNPS"),
        )
        # A parse that lost or moved a word is not to be trusted.
        return clause if clause.said().lower() == sentence.text.lower().rstrip(" .") else None

    def said(self) -> str:
        return self._with(*self.helpers, self.head, self.complement)

    def shortened(self, choices: Random) -> Self:
        """With some of its times and places left out. It follows from the whole."""
        kept = (each for each in self.rest if not each[1] or choices.random() < 0.4)
        return replace(self, rest=tuple(kept))

    def with_head(self, lemma: str) -> Self:
        head = form(lemma, self.tag)
        is_long = self.tag == "JJR" and (head == lemma or len(lemma) > 6)
        return replace(self, head=f"more {lemma}" if is_long else head, lemma=lemma)

    def denied(self, choices: Random) -> str:
        """Just the negation, in one of the ways that it is written."""
        first, *later = self.helpers or (_DO[self.tag],)
        verb = (*later, self.head if self.helpers else self.lemma)
        negatives = [f"{first} not", _CONTRACTED.get(first, f"{first}n't")]
        ways = [self._with(each, *verb, self.complement) for each in negatives]
        ways += [self._with("cannot", *verb, self.complement)] * (first == "can")
        if noun := self._indefinite_noun():
            ways += [self._with(*self.helpers, self.head, "no", noun)] * 2
            ways += [self._with(choices.choice(negatives), *verb, "any", noun)]
        if choices.random() < 0.04:
            return (
                f"it is {choices.choice(('not true', 'false', 'not the case'))} that {self.said()}"
            )
        return choices.choice(ways)

    def ruled_out(self, choices: Random) -> str:
        """A statement that says more than the negation, and so entails it."""
        first, later = self.helpers[:1], (*self.helpers[1:], self.head, self.complement)
        ways = [self._with(*first, "never", *later)] * 2
        if self.tag in ("VBZ", "VBP") or first in (("is",), ("are",)):
            ways.append(self._with(*first, "no longer", *later))
        if self.tag == "VBD" and not self.helpers:
            was = "were" if re.search(r"^(we|they|you)$|[a-z]s$", self.subject) else "was"
            failures = ("failed", f"{was} unable", "refused", "forgot", f"{was} not able")
            ways += [self._with(how, "to", self.lemma, self.complement) for how in failures]
            if self.subject.istitle() or self.subject in PRONOUNS:
                ways += [replace(self, subject=each).said() for each in ("nobody", "no one")]
        if self.subject.startswith("the "):
            noun, is_plural = self.subject[4:], self.subject.endswith("s")
            subjects = [
                f"no {noun}",
                *[f"none of the {noun}", f"neither of the {noun}"] * is_plural,
            ]
            ways.append(replace(self, subject=choices.choice(subjects)).said())
        return choices.choice(ways)

    def passive(self) -> Self:
        """Or itself, where there is none."""
        sides = (self.subject, self.complement)
        if self.helpers or self.lemma in _NOT_PASSIVE or not all(sides) or PRONOUNS & {*sides}:
            return self
        if not all(can_go for _, can_go in self.rest):
            return self
        be = (("is", "are"), ("was", "were"))[self.tag == "VBD"][self.is_complement_plural]
        rest = ((f"by {self.subject}", True), *self.rest)
        return type(self)(
            self.complement, (be,), form(self.lemma, "VBN"), self.lemma, "VBN", "", rest
        )

    def _indefinite_noun(self) -> str:
        first, _, others = self.complement.partition(" ")
        is_bare = first.isalpha() and first.islower() and not others and first not in PRONOUNS
        return others if first in ("a", "an") else first if is_bare else ""

    def _with(self, *middle: str) -> str:
        return " ".join(filter(None, (self.subject, *middle, *(text for text, _ in self.rest))))


def clauses_of(texts: Iterable[str]) -> list[Clause]:
    """Of the statements that are plain and simple enough."""
    with closing(Worker({})) as worker:  # spaCy may load PyTorch, which TensorFlow does not bear
        return worker.submit(_parsed, [text for text in texts if not _UNSAFE.search(text)]).result()


def _parsed(texts: list[str]) -> list[Clause]:
    import spacy

    parses = spacy.load("en_core_web_sm", exclude=["ner"]).pipe(texts, batch_size=256)
    return list(filter(None, map(Clause.of, parses)))


def _phrase(head: Any, is_lowered: bool = False) -> str:
    text = head.doc[head.left_edge.i : head.right_edge.i + 1].text
    return text[0].lower() + text[1:] if is_lowered else text

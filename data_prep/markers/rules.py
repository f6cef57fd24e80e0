"""DisSent's dependency rules (Nie, Bennett and Goodman), for UD's scheme and spaCy's.

S2 is the clause that the marker introduces, and S1 the clause that it is linked to.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from data_prep.annotators.interface import Parsed

MIN_TOKENS, MAX_TOKENS, MAX_RATIO = 5, 50, 5


class Rule(NamedTuple):
    tags: tuple[str, ...]
    attachments: tuple[str, ...]  # of the marker to the head of S2
    links: tuple[str, ...]  # of S2 to S1
    follows: bool = False  # S1 always comes first, and may be the previous sentence


_SUBORDINATOR = Rule(("IN",), ("mark",), ("advcl",))
RULES = {
    "but": Rule(("CC",), ("cc",), ("conj",), follows=True),
    "because": _SUBORDINATOR,
    "if": _SUBORDINATOR,
    "when": Rule(("WRB",), ("advmod", "mark"), ("advcl",)),
    "so": Rule(
        ("IN", "RB", "CC"), ("mark", "advmod", "cc"), ("advcl", "parataxis", "conj"), follows=True
    ),
    "although": _SUBORDINATOR,
    "before": _SUBORDINATOR,
    "still": Rule(("RB",), ("advmod",), ("parataxis", "dep"), follows=True),
}
MARKERS = tuple(RULES)

# Phrases that hold a marker's word and mean something else.
_IDIOMS = {
    *("as if", "even if", "only if", "if only", "so that", "so as", "so too", "so long", "so far"),
    *("so much", "but that", "but for", "but also", "not because", "still less", "still more"),
}
# After these, "if" and "when" open a question that is reported, not a condition or a time.
_ASKING = re.compile(
    r"ask|wonder|doubt|inquir|enquir|kn[oe]w|see|say$|said|tell|told|sure|care|mind"
)
# A clause that ends in one of these was cut short.
_DANGLING = {"and", "but", "or", "yet", "to", "the", "a", "said", "cried", "replied", "asked"}
_SUBJECTS = {"nsubj", "nsubjpass", "csubj", "csubjpass", "expl"}
_MAIN_CLAUSES = {"root", "conj", "ccomp", "parataxis"}
_CONJUNCTIONS = ("and", "but", "or", "yet")
_BREAKS = {";", ":"}
_QUOTES = {"``", "''"}


class MarkerPair(NamedTuple):
    first: str  # tokens, joined by spaces
    second: str
    marker: str


def extract_pairs(sentence: Parsed, previous: Sequence[str] = ()) -> Iterator[MarkerPair]:
    """The pairs in one sentence. `previous` holds the tokens of the sentence before it."""
    tree = _Tree(sentence)
    for marker, word in enumerate(tree.lower):
        if word in RULES and (clauses := _clauses(tree, marker, previous)):
            first, second = map(_tidy, clauses)
            shorter, longer = sorted((len(first), len(second)))
            if shorter >= MIN_TOKENS and longer <= min(MAX_TOKENS, MAX_RATIO * shorter):
                yield MarkerPair(" ".join(first), " ".join(second), word)


class _Tree:
    def __init__(self, sentence: Parsed) -> None:
        self.words, self.pos, self.heads = sentence.words, sentence.pos, sentence.heads
        self.lower = [word.lower() for word in self.words]
        self.relations = [relation.partition(":")[0].lower() for relation in sentence.relations]
        self.children: list[list[int]] = [[] for _ in self.words]
        for token, head in enumerate(self.heads):
            if head >= 0:
                self.children[head].append(token)

    def dependents(self, head: int, *relations: str) -> list[int]:
        return [child for child in self.children[head] if self.relations[child] in relations]

    def subtree(self, head: int) -> set[int]:
        tokens = [head]
        for token in tokens:
            tokens += self.children[token]
        return set(tokens)

    def is_word(self, token: int) -> bool:
        return any(map(str.isalnum, self.words[token]))

    def has_words(self, start: int, end: int) -> bool:
        return any(map(self.is_word, range(start, end)))

    def is_clause(self, head: int) -> bool:
        """A verb (or, in UD, a predicate with a copula) with a subject and a tense."""
        verbs = [head, *self.dependents(head, "cop", "aux", "auxpass")]
        tensed = any(self.pos[verb] in ("VBD", "VBP", "VBZ", "MD", "VB") for verb in verbs)
        infinitive = any(self.pos[child] == "TO" for child in self.dependents(head, "aux", "mark"))
        return tensed and not infinitive and bool(self.dependents(head, *_SUBJECTS))

    def is_subordinate(self, span: list[int], head: int) -> bool:
        marks = set(self.dependents(head, "mark")) & set(span)
        return bool(marks) or self.pos[span[0]] in ("WDT", "WP$")

    def clause_around(self, head: int) -> int | None:
        """Climb from a verb that borrows its subject to the clause that holds the subject."""
        while not self.is_clause(head):
            if self.heads[head] < 0:
                return head if self.pos[head] == "VB" else None  # an imperative
            if self.relations[head] not in ("conj", "xcomp"):
                return None
            head = self.heads[head]
        return head

    def span(self, tokens: set[int], head: int) -> list[int]:
        """The unbroken run of `tokens` around `head`, from word to word; empty if it has holes."""
        breaks = [token for token, word in enumerate(self.words) if word in _BREAKS]
        start = max((token for token in breaks if token < head), default=-1)
        end = min((token for token in breaks if token > head), default=len(self.words))
        words = sorted(token for token in tokens if start < token < end and self.is_word(token))
        run = list(range(words[0], words[-1] + 1)) if head in words else []
        return run if sum(map(self.is_word, run)) == len(words) else []

    def opens(self, span: list[int]) -> bool:
        """Whether a sentence could start where the span does."""
        before = self.lower[: span[0]]
        while before and before[-1] in (*_CONJUNCTIONS, "for", "'", '"'):
            before.pop()
        joined = span[0] > 0 and self.lower[span[0] - 1] in _CONJUNCTIONS
        return not before or joined or before[-1] in _BREAKS

    def closes(self, span: list[int]) -> bool:
        """Whether a statement could end where the span does."""
        after = [word for word in self.lower[span[-1] + 1 :] if word != ","]
        return not after or after[0] in (".", "!", '"', "'", *_BREAKS, *_CONJUNCTIONS)

    def text(self, tokens: list[int]) -> list[str]:
        return ['"' if self.pos[token] in _QUOTES else self.words[token] for token in tokens]


def _clauses(
    tree: _Tree, marker: int, previous: Sequence[str]
) -> tuple[Sequence[str], Sequence[str]] | None:
    rule = RULES[tree.lower[marker]]
    second_head = _introduced_clause(tree, marker, rule)
    if second_head is None:
        return None
    subtree = tree.subtree(second_head)
    second = tree.span({token for token in subtree if token > marker}, second_head)
    if not second or set(tree.words[marker + 1 : second[0]]) - {","}:
        return None
    if tree.is_subordinate(second, second_head):
        return None  # "but only because he left"
    if rule.follows and not tree.has_words(0, marker):
        same_voice = marker == 0 and not set(previous[-1:]) & {'"', "'"} and "?" not in previous
        is_whole = tree.heads[second_head] < 0 and tree.closes(second)
        return (previous, tree.text(second)) if same_voice and is_whole else None
    if not rule.follows and any(tree.is_word(token) for token in subtree if token < marker):
        return None  # "just before", "even when": the modifier would be left behind

    first_head = _linked_clause(tree, marker, second_head, rule)
    if first_head is None or tree.relations[first_head] not in _MAIN_CLAUSES:
        return None
    # The clauses must be neighbours, and together stand alone: a parser's slips seldom do.
    tokens = tree.subtree(first_head)
    if first_head < marker:
        first = tree.span({token for token in tokens if token < marker}, first_head)
        left, right = first, [marker, *second]
    else:
        first = tree.span({token for token in tokens if token > second[-1]}, first_head)
        left, right = [marker, *second], first
    if not first or tree.has_words(left[-1] + 1, right[0]):
        return None
    if not (tree.opens(left) and tree.closes(right)) or tree.is_subordinate(first, first_head):
        return None
    if not rule.follows and left is first and _reads_two_ways(tree, marker, second_head):
        return None
    return tree.text(first), tree.text(second)


def _reads_two_ways(tree: _Tree, marker: int, second_head: int) -> bool:
    """For a subordinate clause that comes last, where parsers often guess wrong."""
    is_reported = tree.lower[marker] in ("if", "when") and tree.is_word(marker - 1)
    if is_reported and any(map(_ASKING.match, tree.lower[max(marker - 2, 0) : marker])):
        return True
    # "They knelt when they landed and blessed him": the last verb may belong to either clause.
    tails = tree.dependents(second_head, "conj", "advcl")
    return any(not tree.dependents(tail, *_SUBJECTS) for tail in tails if tail > second_head)


def _introduced_clause(tree: _Tree, marker: int, rule: Rule) -> int | None:
    """The head of S2."""
    if tree.pos[marker] not in rule.tags or tree.relations[marker] not in rule.attachments:
        return None
    neighbours = (tree.lower[max(marker - 1, 0) : marker + 1], tree.lower[marker : marker + 2])
    if any(map(tree.is_word, tree.children[marker])) or _IDIOMS & set(map(" ".join, neighbours)):
        return None
    is_adverb = tree.lower[marker] in ("so", "still")
    unpunctuated = marker > 0 and tree.is_word(marker - 1)
    if is_adverb and unpunctuated:
        return None  # "he was still asleep": within a clause, not between two
    if is_adverb and any(tag[:2] in ("VB", "JJ", "MD") for tag in tree.pos[marker + 1 :][:1]):
        return None  # "so did I", "so great was the noise"
    if tree.lower[marker] == "but" and unpunctuated and "PRP" not in tree.pos[marker + 1 :][:1]:
        return None  # "he came but once"
    head: int | None = tree.heads[marker]
    if tree.relations[marker] == "cc" and tree.heads[marker] < marker:
        # spaCy hangs `cc` on the first conjunct, where UD hangs it on the second.
        conjuncts = tree.dependents(tree.heads[marker], "conj")
        head = next((conjunct for conjunct in conjuncts if conjunct > marker), None)
    return head if head is not None and head > marker and tree.is_clause(head) else None


def _linked_clause(tree: _Tree, marker: int, second_head: int, rule: Rule) -> int | None:
    """The head of S1."""
    head = tree.heads[second_head]
    if head >= 0 and tree.relations[second_head] in rule.links:
        return None if rule.follows and head > marker else tree.clause_around(head)
    if rule.follows:
        # For UD's parataxis, spaCy makes the first clause a complement of the second.
        earlier = [child for child in tree.dependents(second_head, "ccomp") if child < marker]
        if earlier and tree.is_clause(earlier[-1]):
            return earlier[-1]
    return None


def _tidy(clause: Sequence[str]) -> list[str]:
    """Give every clause the same form, so that form never gives the marker away."""
    kept = [index for index, token in enumerate(clause) if any(map(str.isalnum, token))]
    while kept and clause[kept[0]].lower() in _CONJUNCTIONS:
        del kept[0]
    if not kept:
        return []
    tokens = list(clause[kept[0] : kept[-1] + 1])
    # An apostrophe on its own is a quote, unless it ends a plural's possessive.
    has_quote = any(b == '"' or (b == "'" and a[-1] != "s") for a, b in pairwise(tokens))
    if has_quote or tokens.count("(") != tokens.count(")"):
        return []  # the clause runs across the edge of a speech or an aside
    if tokens[-1].lower() in _DANGLING or tokens[0].lower() in ("which", "until", "than"):
        return []
    return [tokens[0][0].upper() + tokens[0][1:], *tokens[1:], "."]

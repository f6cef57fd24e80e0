"""Which column of a file holds which field of a pair."""

import re
from collections.abc import Sequence
from functools import lru_cache

from data_prep.errors import InputError

NAMEABLE = ("premise", "hypothesis", "label", "votes", "id")  # each has a flag
VOTE_FIELDS = tuple(f"label{number}" for number in range(1, 6))
_SPELLINGS = {
    "premise": ("premise", "sentence1", "sentencea", "text1", "texta", "s1", "context"),
    "hypothesis": ("hypothesis", "sentence2", "sentenceb", "text2", "textb", "s2"),
    "label": ("goldlabel", "label", "entailmentjudgment", "gold", "labels"),
    "votes": ("annotatorlabels", "votes", "labelcounts", "labelcounter"),
    "id": ("pairid", "id", "uid", "guid", "idx", "index"),
    "genre": ("genre",),
    **{field: (field,) for field in VOTE_FIELDS},
}
_TALLIES = ("", "votes", "count", "share", "n", "p")  # before or after a label's name


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def tally_field(label: str) -> str:
    """The field that counts the votes for one label."""
    return f"votes for {label}"


@lru_cache(maxsize=64)
def find_fields(
    names: tuple[str, ...], named: tuple[tuple[str, str], ...], labels: tuple[str, ...] = ()
) -> dict[str, list[int]]:
    """For each field, the positions of the names that spell it best. `named` is the user's."""
    spellings: dict[str, Sequence[str]] = {
        tally_field(label): [s for t in _TALLIES for s in (plain(label) + t, t + plain(label)) if s]
        for label in labels
    }
    spellings |= _SPELLINGS | {field: (plain(column),) for field, column in named}
    plain_names, found = list(map(plain, names)), {}
    for field, choices in spellings.items():
        if best := next((choice for choice in choices if choice in plain_names), None):
            found[field] = [position for position, name in enumerate(plain_names) if name == best]
    return found


def check_fields(
    fields: dict[str, list[int]], names: Sequence[str], named: tuple[tuple[str, str], ...]
) -> None:
    for field, column in {"premise": "premise", "hypothesis": "hypothesis", **dict(named)}.items():
        if field not in fields:
            raise InputError(
                f"there is no column {column!r} among {', '.join(map(repr, names))[:200]}; "
                f"name the right one with --{field}-column"
            )
    for position, *others in fields.values():
        if others:
            raise InputError(f"two columns are named {names[position]!r}; rename one")

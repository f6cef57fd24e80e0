"""Which column holds which field of a pair."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from data_prep.errors import InputError

Named = tuple[tuple[str, str], ...]  # (field, its column), from the user

NAMEABLE = ("premise", "hypothesis", "label", "votes", "id")  # each has a flag
VOTE_FIELDS = tuple(f"label{number}" for number in range(1, 6))
# Names after a bar count only if none before it is there. Names between the same bars are rivals:
# a file that has two of them must hold the same in both.
COLUMN_NAMES = {
    "premise": "premise sentence1 sentence_A text1 text_a s1 | context evidence | sentence first",
    "hypothesis": "hypothesis sentence2 sentence_B text2 text_b s2 hypo | claim query | question "
    "second",
    "label": "label gold_label gold labels entailment_judgment entailment_label majority_label | "
    "marker",
    "votes": "annotator_labels | votes | label_counter | label_counts | label_count | label_dist",
    "id": "id | uid | unique_id | guid | pairID | idx | index",
    "genre": "genre",
}
_TALLIES = ("", "votes", "count", "share", "n", "p")  # before or after a label's name


class Row(NamedTuple):
    """What every format's reader yields."""

    number: int
    names: tuple[str, ...]
    values: Sequence[Any]


@lru_cache(maxsize=1024)
def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def tally_field(label: str) -> str:
    """The field that counts the votes for one label."""
    return f"votes for {label}"


@lru_cache(maxsize=64)
def find_fields(
    names: tuple[str, ...], named: Named = (), labels: tuple[str, ...] = ()
) -> dict[str, list[int]]:
    """For each field, the positions of the columns that could hold it."""
    ranks = {field: [[field]] for field in VOTE_FIELDS}
    for label in labels:
        both_orders = ((label + tally, tally + label) for tally in _TALLIES)
        ranks[tally_field(label)] = [[name] for both in both_orders for name in both]
    ranks |= {field: list(map(str.split, text.split("|"))) for field, text in COLUMN_NAMES.items()}
    ranks |= {field: [[column]] for field, column in named}
    plain_names, found = [plain(name[:100]) or name for name in names], {}
    for field, choices in ranks.items():
        for rivals in ({plain(name[:100]) or name for name in rank} for rank in choices):
            if places := [place for place, name in enumerate(plain_names) if name in rivals]:
                found[field] = places
                break
    return found


def has_pair(names: Iterable[object], named: Named) -> bool:
    return {"premise", "hypothesis"} <= find_fields(tuple(map(str, names)), named).keys()


def check_fields(fields: dict[str, list[int]], names: Sequence[str], named: Named) -> None:
    for field, column in {"premise": "premise", "hypothesis": "hypothesis", **dict(named)}.items():
        if field not in fields:
            raise InputError(
                f"there is no column {column!r} among {', '.join(map(repr, names[:50]))[:200]}; "
                f"name the right one with --{field}-column"
            )
    for places in fields.values():
        if len(places) > 1 and len({plain(names[place]) for place in places}) < len(places):
            raise InputError(f"two columns are named {names[places[-1]]!r}; rename one")

"""A row's gold label and its annotators' votes."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from data_prep.errors import InputError
from data_prep.readers.columns import VOTE_FIELDS, plain, tally_field
from data_prep.readers.labels import NO_LABEL, LabelSet, label_name
from data_prep.readers.records import Record, disagreement

_ABSTENTIONS = ("", "-", "-1", "none", "null", "nan", "na", "n/a", "abstain")
_TALLY_COLUMN = re.compile("count|dist|share|prob")
_PRINTED = re.compile(r"""(np\.\w+|array|Counter)\(|, dtype=[^)]*|[\[\]{}()]""")


class Judge:
    """Reads the judgements of one file. `vote_lists` is `counts`, `labels` or `auto`."""

    def __init__(
        self, labels: Sequence[str], numbered: Sequence[str] = (), vote_lists: str = "auto"
    ) -> None:
        self.labels, self._vote_lists = LabelSet(labels, numbered), vote_lists
        self._tallies = len(numbered or labels)
        self._numbers: dict[tuple[str, str], int] = {}

    def judgement(self, record: Record) -> tuple[int, tuple[float, ...]] | None:
        """The gold label and each label's share of the votes. None if there was no consensus."""
        gold = self._gold(record)
        if gold == NO_LABEL:
            return None
        votes = self.votes(record)
        if not any(votes):
            gold = self.labels.index(None) if gold is None else gold
            votes[gold] = 1  # alone, it counts as one vote
        elif gold is None:
            if votes.count(max(votes)) > 1:
                return None
            gold = votes.index(max(votes))
        total = sum(votes)
        return gold, tuple(vote / total for vote in votes)

    def votes(self, record: Record) -> list[float]:
        """For each label, its count or share as the row gives it."""
        [(column, cast)] = record.fields.get("votes") or [("", None)]
        cast = _parsed(cast) if isinstance(cast, str) else cast
        if cast is None or cast == []:
            if all(tally_field(name) in record.fields for name in self.labels.names):
                cast = {name: record.get(tally_field(name)) for name in self.labels.names}
            else:
                cast = [record.get(field) for field in VOTE_FIELDS if field in record.fields]
        elif not isinstance(cast, Mapping | list | tuple):
            raise InputError("votes must be a list of labels, or a count for each label")
        elif not isinstance(cast, Mapping) and self._are_counts(column, cast):
            cast = dict(enumerate(cast))
        votes = [0.0] * len(self.labels.names)
        for name, amount in cast.items() if isinstance(cast, Mapping) else ((n, 1) for n in cast):
            if self.labels.knows(name) or label_name(name) not in _ABSTENTIONS:
                votes[self.labels.index(name)] += 1 if amount == 1 else _amount(amount)
        return votes

    def _gold(self, record: Record) -> int | None:
        """Rival columns must agree, which one does if it numbers the other's names."""
        cells = [c for c in record.fields.get("label", ()) if not isinstance(c[1], list)]
        if len(cells) < 2:
            return self._label(cells[0][1]) if cells else None
        (column, value), *rivals = sorted(cells, key=lambda cell: self._is_bare_number(cell[1]))
        gold = self._label(value)
        for other, theirs in rivals:
            if gold is not None and self._is_bare_number(theirs):
                agrees = self._numbers.setdefault((other, label_name(theirs)), gold) == gold
            else:
                agrees = self._label(theirs) == gold
            if not agrees:
                raise disagreement("label", column, other)
        return gold

    def _label(self, value: object) -> int | None:
        return self.labels.gold(value) if label_name(value) else None

    def _is_bare_number(self, value: object) -> bool:
        return label_name(value).isdigit() and not self.labels.knows(0)

    def _are_counts(self, column: str, cast: Sequence[Any]) -> bool:
        """Whether [0, 0, 2] has an entry for each label, and not one for each annotator."""
        names = [label_name(entry) for entry in cast]
        if not all(re.fullmatch(r"[\d.]+(e[-+]\d+)? ?%?", name) for name in names):
            return False
        if self._vote_lists != "auto":
            are_counts = self._vote_lists == "counts"
        elif _TALLY_COLUMN.search(plain(column)) or plain(column) == "annotatorlabels":
            are_counts = plain(column) != "annotatorlabels"
        else:
            are_labels = all(name.isdigit() and int(name) < self._tallies for name in names)
            if are_labels and len(cast) == self._tallies and self.labels.knows(0):
                raise InputError(
                    f"the votes {', '.join(names)} could be a count for each label, or each "
                    "annotator's label; say which with --set vote_lists=counts or vote_lists=labels"
                )
            are_counts = not are_labels and len(cast) == self._tallies
        if are_counts and not self.labels.knows(0):
            raise self.labels.no_order("the votes are a list of numbers")
        if are_counts and len(cast) != self._tallies:
            raise InputError(f"expected {self._tallies} counts of votes, not {len(cast)}")
        return are_counts


def _parsed(cell: str) -> list[str] | dict[str, str]:
    """A list or a dict in one cell, as people type it or as Python, NumPy or JSON prints it."""
    text = _PRINTED.sub("", cell[:100_000]).strip()
    if re.search("[,;|]", text):
        parts = re.split("[,;|]", text)
    else:  # NumPy leaves the commas out
        parts = [text] if ":" in text else re.findall(r"""'[^']*'|"[^"]*"|\S+""", text)
    parts = [re.sub("""["']""", "", part) for part in parts]
    return dict(part.partition(":")[::2] for part in parts) if ":" in text else parts


def _amount(value: object) -> float:
    try:
        amount = float(str("" if value is None else value).replace(",", ".").strip(" %") or 0)
    except ValueError:
        amount = math.nan
    if not 0 <= amount < 1e18:
        raise InputError(f"the vote {str(value)[:20]!r} is not a count or a share")
    return amount

"""Labels and annotators' votes, as files spell them."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from data_prep.columns import VOTE_FIELDS, plain, tally_field
from data_prep.errors import InputError

LABELS = ("entailment", "neutral", "contradiction")  # also the order of Hugging Face's numbers
TWO_WAY = ("entailment", "not_entailment")
_NO_CONSENSUS = ("-", "-1")


def label_name(value: object) -> str:
    name = "" if value is None else " ".join(str(value).lower().split())
    # A column of numbers with a gap in it is saved as 0.0, 1.0, ...
    return name[:-2] if re.fullmatch(r"-?\d+\.0", name) else name


def is_two_way_name(name: str) -> bool:
    """As in RTE, HANS and SciTail."""
    return plain(name) in ("notentailment", "nonentailment", "entails")


def as_two_way(name: str) -> int | None:
    """The place in TWO_WAY of a label of either set."""
    if name in ("entailment", "entails"):
        return 0
    return 1 if name in LABELS or is_two_way_name(name) else None


class LabelSet:
    """`numbered` names the labels that 0, 1, ... stand for."""

    def __init__(self, labels: Sequence[str], numbered: Sequence[str] = ()) -> None:
        self.names = tuple(labels)
        self._index = {label_name(label): number for number, label in enumerate(labels)}
        self._index |= {str(number): self.index(label) for number, label in enumerate(numbered)}

    def index(self, value: object) -> int:
        name = label_name(value)
        if name in self._index:
            return self._index[name]
        if self.names == TWO_WAY and (place := as_two_way(name)) is not None:
            return place
        if not name:
            raise InputError("there is no label; add one, or name its column with --label-column")
        if name.isdigit() and "0" not in self._index:
            raise InputError(
                f"the label is the number {name[:20]}, and datasets number labels differently; say "
                f"what 0, 1, ... mean, as in --set numbered_labels={','.join(self.names)}"
            )
        raise InputError(
            f"the label {name[:40]!r} is not one of {', '.join(self._index)}; correct it, or "
            "train with your own, as in --set labels=yes,no"
        )

    def judgement(self, fields: Mapping[str, Any]) -> tuple[int, tuple[float, ...]] | None:
        """The gold label and each label's share of the votes. None if there was no consensus."""
        name = label_name(fields.get("label"))
        if name in _NO_CONSENSUS and name not in self._index:
            return None
        votes = self.votes(fields)
        if name or not any(votes):
            gold = self.index(name)
            votes[gold] += not any(votes)  # alone, it counts as one vote
        elif votes.count(max(votes)) > 1:
            return None
        else:
            gold = votes.index(max(votes))
        total = sum(votes)
        return gold, tuple(vote / total for vote in votes)

    def votes(self, fields: Mapping[str, Any]) -> list[float]:
        """For each label, its count or share as the row gives it."""
        cast = fields.get("votes")
        if isinstance(cast, str):  # a list or a dict in one cell
            parts = re.split("[,;|]", re.sub(r"""[\[\]{}"']""", "", cast))
            cast = dict(part.partition(":")[::2] for part in parts) if ":" in cast else parts
        if cast is None or cast in ([], [""]):
            if all(tally_field(name) in fields for name in self.names):
                cast = {name: fields[tally_field(name)] for name in self.names}
            else:
                cast = [fields[field] for field in VOTE_FIELDS if field in fields]
        votes = [0.0] * len(self.names)
        if isinstance(cast, Mapping):
            for name, amount in cast.items():
                votes[self.index(name)] += _amount(amount)
        elif isinstance(cast, list | tuple):
            for name in filter(None, map(label_name, cast)):
                votes[self.index(name)] += 1
        else:
            raise InputError("votes must be a list of labels, or a count for each label")
        return votes


def _amount(value: object) -> float:
    try:
        amount = float(str(value).replace(",", ".").strip(" %") or 0)
    except ValueError:
        amount = math.nan
    if not 0 <= amount < 1e18:
        raise InputError(f"the vote {str(value)[:20]!r} is not a count or a share")
    return amount

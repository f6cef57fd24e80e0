"""Labels, as files spell them."""

import re
from collections.abc import Sequence
from functools import lru_cache

from data_prep.errors import InputError
from data_prep.readers.columns import plain

LABELS = ("entailment", "neutral", "contradiction")
TWO_WAY = ("entailment", "not_entailment")
LABEL_NAMES = {
    "entailment": ("e", "entails", "supports"),
    "neutral": ("n", "not enough info"),
    "contradiction": ("c", "contradictory", "refutes"),
    "not_entailment": ("non-entailment",),
}
NO_LABEL = -1
_NO_CONSENSUS = ("-", "-1")
_MEANINGS = {plain(n): label for label, names in LABEL_NAMES.items() for n in (label, *names)}


def label_name(value: object) -> str:
    return _tidied("" if value is None else str(value)[:200])


@lru_cache(maxsize=1024)
def _tidied(text: str) -> str:
    name = " ".join(text.lower().split())
    # A column of numbers with a gap in it is saved as 0.0, 1.0, ...
    return name[:-2] if re.fullmatch(r"-?\d+[.,]0+", name) else name


def meaning(value: object) -> str | None:
    """The usual name of a label that some dataset spells in its own way."""
    return _MEANINGS.get(plain(label_name(value)))


def is_known_label(value: object) -> bool:
    """Known well enough to show a file's layout, which a single letter is not."""
    return len(label_name(value)) > 1 and meaning(value) is not None


def is_two_way_name(value: object) -> bool:
    """As in RTE and HANS. SciTail's other label is `neutral`, so it is known by `entails`."""
    return meaning(value) == TWO_WAY[1] or label_name(value) == "entails"


def as_two_way(value: object) -> int | None:
    """The place in TWO_WAY of a label of either set."""
    return int(meaning(value) != TWO_WAY[0]) if meaning(value) else None


class LabelSet:
    """`numbered` names the labels that 0, 1, ... stand for."""

    def __init__(self, labels: Sequence[str], numbered: Sequence[str] = ()) -> None:
        self.names = tuple(labels)
        self._index = {label_name(label): number for number, label in enumerate(labels)}
        self._index |= {str(number): self.index(label) for number, label in enumerate(numbered)}

    def knows(self, value: object) -> bool:
        return label_name(value) in self._index

    def gold(self, value: object) -> int:
        """As `index`, but a row with no consensus has NO_LABEL."""
        is_undecided = label_name(value) in _NO_CONSENSUS and not self.knows(value)
        return NO_LABEL if is_undecided else self.index(value)

    def index(self, value: object) -> int:
        for name in (label_name(value), meaning(value)):
            if name in self._index:
                return self._index[name]
        if self.names == TWO_WAY and (place := as_two_way(value)) is not None:
            return place
        if not (name := label_name(value)):
            raise InputError("there is no label; add one, or name its column with --label-column")
        if name.isdigit() and not self.knows(0):
            raise self.no_order(f"the label is the number {name[:20]}")
        raise InputError(
            f"the label {name[:40]!r} is not one of {', '.join(self._index)}; correct it, or "
            "train with your own, as in --set labels=yes,no"
        )

    def no_order(self, problem: str) -> InputError:
        """It gives no example, because one that was copied could turn every label round."""
        names = sorted(LABEL_NAMES if self.names in (LABELS, TWO_WAY) else self.names)
        return InputError(
            f"{problem}, and datasets order their labels differently; say what 0, 1, ... mean with "
            f"--set numbered_labels=NAME_FOR_0,NAME_FOR_1,... (the names are {' / '.join(names)})"
        )

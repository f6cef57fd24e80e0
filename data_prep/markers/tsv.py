"""Ready-made marker pairs, in DisSent's format: S1, S2 and the marker, parted by tabs."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from absl import logging

from data_prep.errors import InputError
from data_prep.files import TextFile
from data_prep.markers.rules import MARKERS, MarkerPair
from data_prep.tables import tab_cells
from data_prep.text import clean_sentence, row_values

_TITLE_ROWS = 5


def read_marker_pairs(file: TextFile) -> Iterator[MarkerPair]:
    """The pairs of the paper's eight markers. DisSent's files also hold others."""
    others: Counter[str] = Counter()
    found = False
    for row, line in file.lines():
        cells = tab_cells(line.rstrip())
        if cells == [""] or (len(cells) == 1 and not found and row <= _TITLE_ROWS):
            continue
        if len(cells) != 3:
            raise file.error(
                row, f"expected S1, S2 and a marker between tabs, not {len(cells)} cells"
            )
        marker = cells[2].strip().lower()
        if marker not in MARKERS:
            others[marker[:20]] += 1
            continue
        try:
            yield _pair(*cells)
        except InputError as error:
            raise file.error(row, error) from None
        found = True
    if not found:
        raise InputError(
            f"{file}: no row has three tab-separated cells ending in {'/'.join(MARKERS)}"
        )
    if others:
        commonest = ", ".join(repr(marker) for marker, _ in others.most_common(8))
        logging.info(f"{file}: left out {others.total():,} rows with other markers ({commonest})")


def marker_pairs_from_rows(rows: Iterable[Sequence[str]], name: str) -> Iterator[MarkerPair]:
    for number, row in enumerate(rows):
        try:
            yield _pair(*row_values(row, ("S1", "S2", "marker")))
        except InputError as error:
            raise InputError(f"{name}[{number}]: {error}") from None


def _pair(first: object = None, second: object = None, marker: object = None) -> MarkerPair:
    name = str(marker).strip().lower()
    if name not in MARKERS:
        raise InputError(f"the marker {name[:20]!r} is not one of {', '.join(MARKERS)}")
    pair = MarkerPair(clean_sentence(first, "S1"), clean_sentence(second, "S2"), name)
    if not all(pair):
        raise InputError(f"the {'S2' if pair[0] else 'S1'} is empty")
    return pair

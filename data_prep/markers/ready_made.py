"""Ready-made marker pairs: S1, S2 and the marker, in DisSent's TSV or in Python."""

import re
from collections import Counter
from collections.abc import Iterator

from absl import logging

from data_prep.errors import InputError
from data_prep.markers.rules import MARKERS, MarkerPair
from data_prep.readers.files import InputFile
from data_prep.readers.records import Source, read_records
from data_prep.text import clean_sentence

TUPLE_FIELDS = ("s1", "s2", "marker")
_TITLE_ROWS = 5
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')


def read_marker_pairs(source: Source) -> Iterator[MarkerPair]:
    """The pairs of the paper's eight markers. DisSent's files also hold others."""
    others: Counter[str] = Counter()
    found = False
    for row, (first, second, name) in _rows(source):
        marker = str(name).strip().lower()
        if marker not in MARKERS:
            others[marker[:20]] += 1
            continue
        try:
            pair = MarkerPair(clean_sentence(first, "S1"), clean_sentence(second, "S2"), marker)
            if not all(pair):
                raise InputError(f"the {'S2' if pair[0] else 'S1'} is empty")
        except InputError as error:
            raise source.error(row, error) from None
        found = True
        yield pair
    if not found:
        raise InputError(f"{source}: no row has S1, S2 and one of {'/'.join(MARKERS)}")
    if others:
        commonest = ", ".join(repr(marker) for marker, _ in others.most_common(8))
        logging.warning(
            f"{source}: left out {others.total():,} rows with other markers ({commonest})"
        )


def _rows(source: Source) -> Iterator[tuple[int, list]]:
    if not isinstance(source, InputFile):
        for record in read_records(source):
            yield record.row, list(map(record.get, ("premise", "hypothesis", "label")))
        return
    has_begun = False
    for row, line in source.lines():
        # DisSent quotes nothing. A spreadsheet that saves its files again quotes whole cells.
        cells = line.rstrip().split("\t")
        if '"' in line:
            cells = [q[1].replace('""', '"') if (q := _QUOTED.fullmatch(c)) else c for c in cells]
        if len(cells) == 3:
            has_begun = True
            yield row, cells
        elif cells != [""] and (len(cells) > 1 or has_begun or row > _TITLE_ROWS):
            raise source.error(
                row, f"expected S1, S2 and a marker between tabs, not {len(cells)} cells"
            )

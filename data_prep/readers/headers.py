"""Finding where a table begins, in a text file or a spreadsheet, and naming its cells."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from data_prep.errors import InputError
from data_prep.readers.columns import VOTE_FIELDS, Row, has_pair
from data_prep.readers.files import InputFile
from data_prep.readers.labels import is_known_label

Cells = Iterable[tuple[int, list[str]]]  # rows that are not blank, with their numbers

TITLE_ROWS = 20


class Header(NamedTuple):
    first_row: int
    names: tuple[str, ...]


def find_header(file: InputFile, rows: Cells) -> Header | None:
    """With no header, columns go by the user's numbers, or else are SciTail's three."""
    start, is_numbered = [], any(column.isdigit() for _, column in file.columns)
    for number, cells in islice(rows, TITLE_ROWS):
        if not is_numbered and has_pair(cells[:10_000], file.columns):
            return Header(number, tuple(cells))
        start.append((number, len(cells), is_known_label(cells[-1])))
    widths = {width for _, width, _ in start[:5]}
    if is_numbered and len(widths) == 1 and max(widths) > 1:
        return Header(start[0][0], tuple(str(column + 1) for column in range(max(widths))))
    if widths == {3} and all(ends_in_label for *_, ends_in_label in start[:5]):
        return Header(start[0][0], ("premise", "hypothesis", "label"))
    return None


def no_header(file: InputFile, row: int, text: str) -> InputError:
    return file.error(
        row,
        f"expected a header with the columns premise and hypothesis, not {text.strip()[:60]!r}; "
        "name your columns with --premise-column and --hypothesis-column, or number them from 1 "
        "if there is no header",
    )


def names_for(header: Header, cells: list[str]) -> tuple[str, ...]:
    """GLUE's SNLI heads one vote, and has up to five in the rows that were validated."""
    names, extra = header.names, len(cells) - len(header.names)
    if extra > 0 and names[-2:] == ("label1", "gold_label"):
        return (*names[:-1], *VOTE_FIELDS[1 : 1 + extra], names[-1])
    return names


def under_header(file: InputFile, header: Header, rows: Cells) -> Iterator[Row]:
    for number, cells in rows:
        if number < header.first_row or tuple(cells) == header.names:  # joined files repeat it
            continue
        names = names_for(header, cells)
        if any(map(str.strip, cells[len(names) :])):
            problem = f"{len(cells)} cells under {len(names)} columns"
            raise file.error(number, f"{problem}; is there an unquoted separator in a sentence?")
        yield Row(number, names, cells)

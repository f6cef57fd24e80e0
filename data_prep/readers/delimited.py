"""CSV and TSV."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import dropwhile, islice
from typing import Any

from data_prep.errors import InputError
from data_prep.readers.columns import Row
from data_prep.readers.files import MAX_LINE, InputFile
from data_prep.readers.headers import (
    TITLE_ROWS,
    Cells,
    Header,
    find_header,
    names_for,
    no_header,
    under_header,
)
from data_prep.readers.labels import is_known_label

Lines = Iterable[tuple[int, str]]


def delimited_rows(file: InputFile) -> Iterator[Row]:
    """The separator is the one that makes a header appear."""
    start = list(islice((line for line in file.lines() if line[1].strip()), TITLE_ROWS))
    for separator in "\t,;|":
        # Line by line and leniently, so that a quote in a title or a sentence hides nothing.
        split = (cells(file, [(n, line[:100_000])], separator, strict=False) for n, line in start)
        if header := find_header(file, (row for rows in split for row in rows)):
            is_quoted = separator != "\t" or quotes_cells(file, header)
            rows = cells(file, _from(file, header), separator, is_quoted)
            return under_header(file, header, rows)
    raise no_header(file, *start[0])


def cells(
    file: InputFile, lines: Lines, separator: str, is_quoted: bool = True, strict: bool = True
) -> Cells:
    records = _records(file, lines, separator, is_quoted, strict)
    return ((row, found) for row, found, _ in records if any(map(str.strip, found)))


def quotes_cells(file: InputFile, header: Header) -> bool:
    """Whether a CSV writer could have written this TSV. If not, its quotes are text, as in GLUE."""
    if not any('"' in line for _, line in _from(file, header)):
        return False
    with suppress(InputError):
        for _, found, lines in _records(file, _from(file, header), "\t"):
            text, width = "".join(lines), len(names_for(header, found))
            if any('"' in cell and _quoted(cell) not in text for cell in found):
                return False
            holds_separator = len(lines) > 1 or 0 < len(found) <= text.count("\t")
            if holds_separator and (len(found) != width or _joins_rows(found, lines)):
                return False
        return True
    return False


def _joins_rows(found: list[str], lines: list[str]) -> bool:
    """Whether what reads as one row is several, held together by two stray quotes."""
    rows = [line.rstrip("\n").split("\t") for line in lines]
    if any(len(row) != len(found) for row in rows):
        return False
    inside = (part for cell in found if "\n" in cell for part in re.split("[\t\n]", cell))
    needless = (cell for cell in found[1:] if not re.search('[\t\n,"]', cell))
    is_all_quoted = lines[0].startswith('"')
    return any(map(is_known_label, inside)) or (
        not is_all_quoted and any(_quoted(cell) in rows[0] for cell in needless)
    )


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def _from(file: InputFile, header: Header) -> Lines:
    return dropwhile(lambda line: line[0] < header.first_row, file.lines())


def _records(
    file: InputFile, lines: Lines, separator: str, is_quoted: bool = True, strict: bool = True
) -> Iterator[tuple[int, list[str], list[str]]]:
    """Yield (the number of a record's first line, its cells, its lines)."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    record: list[tuple[int, str]] = []

    def texts() -> Iterator[str]:
        for row, line in lines:
            record.append((row, line))
            if len(record) > 100_000:
                raise csv.Error("a cell never ends")
            yield re.sub(r'" +$', '"', line) if line.endswith((" ", " \n")) else line

    quoting: Any = csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE
    try:
        for found in csv.reader(
            texts(), delimiter=separator, quoting=quoting, skipinitialspace=True, strict=strict
        ):
            yield record[0][0], found, [line for _, line in record]
            record.clear()
    except csv.Error as error:
        problem = f"broken quoting or an oversized cell ({error})"
        raise file.error(record[0][0], f'{problem}; inside quotes, a " is written ""') from None

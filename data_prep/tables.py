"""Lines of a TSV or CSV file as rows of cells."""

import csv
import re
from collections.abc import Iterable, Iterator

from data_prep.files import TextFile

Lines = Iterable[tuple[int, str]]
Rows = Iterator[tuple[int, list[str]]]

SEPARATORS = "\t,;|"
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
_CELL_LINES = 100


def table_rows(file: TextFile, lines: Lines, separator: str) -> Rows:
    """Rows that are not blank, each with the number of its first line."""
    rows = _tab_rows(file, lines) if separator == "\t" else _csv_rows(file, lines, separator)
    return ((row, cells) for row, cells in rows if any(map(str.strip, cells)))


def tab_cells(line: str) -> list[str]:
    """Split on tabs. Most TSV is unquoted, so only a cell that is quoted whole loses its quotes."""
    cells = line.rstrip("\n").split("\t")
    if '"' not in line:
        return cells
    return [q[1].replace('""', '"') if (q := _QUOTED.fullmatch(cell)) else cell for cell in cells]


def _tab_rows(file: TextFile, lines: Lines) -> Rows:
    source = iter(lines)
    start, text = next(source)
    header = tab_cells(text)
    # SNLI, MultiNLI, HANS and GLUE never quote: there a quote is text.
    is_glue = text.startswith("index\tsentence1\tsentence2")
    never_quotes = is_glue or "\tsentence1_parse\t" in text

    def cells() -> list[str]:
        if never_quotes:
            return text.rstrip("\n").split("\t")
        split = tab_cells(text)
        if len(split) > len(header) and '"' in text:  # a quoted cell may hold a tab
            quoted = next(_csv_rows(file, [(start, text)], "\t"))[1]
            return quoted if len(quoted) == len(header) else split
        return split

    for row, line in source:
        # A spreadsheet's quoted cell may span lines. A stray quote is followed by a whole row.
        last = text.rpartition("\t")[2]
        is_open = not never_quotes and last.startswith('"') and last.count('"') % 2
        if is_open and text.count("\t") + line.count("\t") < len(header):
            if row - start > _CELL_LINES:
                raise file.error(start, "a quoted cell never ends; close its quotes")
            text += line
        else:
            yield start, cells()
            start, text = row, line
    yield start, cells()


def _csv_rows(file: TextFile, lines: Lines, separator: str) -> Rows:
    numbers: list[int] = []  # of the lines in the record being read

    def texts() -> Iterator[str]:
        for row, line in lines:
            numbers.append(row)
            yield re.sub(r'" +$', '"', line) if line.endswith((" ", " \n")) else line

    try:
        for cells in csv.reader(texts(), delimiter=separator, skipinitialspace=True, strict=True):
            yield numbers[0], cells
            numbers.clear()
    except csv.Error as error:
        problem = f"broken quoting or an oversized cell ({error})"
        raise file.error(numbers[0], f'{problem}; inside quotes, a " is written ""') from None

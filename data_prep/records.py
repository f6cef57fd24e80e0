"""Rows of a JSON Lines, TSV or CSV file of sentence pairs, under one set of field names."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from data_prep.errors import InputError
from data_prep.files import TextFile

Record = dict[str, Any]
Lines = Iterable[tuple[int, str]]

VOTE_FIELDS = tuple(f"label{number}" for number in range(1, 6))
_SPELLINGS = {
    "premise": ("premise", "sentence1", "sentencea"),
    "hypothesis": ("hypothesis", "sentence2", "sentenceb"),
    "label": ("goldlabel", "label", "entailmentjudgment"),
    "votes": ("annotatorlabels",),
    "id": ("pairid", "id"),
    "genre": ("genre",),
    **{field: (field,) for field in VOTE_FIELDS},
}
_TITLE_ROWS = 20
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


def read_records(file: TextFile) -> Iterator[tuple[int, Record]]:
    """Yield (row number, record). Blank rows, and a title above a header, are passed over."""
    lines = file.lines()
    above = []
    for row, line in islice((entry for entry in lines if entry[1].strip()), _TITLE_ROWS):
        above.append((row, line))
        if line.lstrip().startswith(("{", "[{")):
            return _json_records(file, chain(above, lines))  # JSON has no title, only bad rows
        for separator in "\t,;|":
            header = tuple(name.strip().strip('"') for name in line.split(separator))
            if {"premise", "hypothesis"} <= _fields(header).keys():
                return _table_records(file, chain([(row, line)], lines), separator)
    raise InputError(
        f"{file}: found neither JSON lines nor a header that names the columns "
        "premise and hypothesis (or sentence1 and sentence2)"
    )


def tab_cells(line: str, unquote: bool = True) -> list[str]:
    """Split on tabs. Most TSV is unquoted, so only a cell that is quoted whole loses its quotes."""
    cells = line.rstrip("\n").split("\t")
    if unquote and '"' in line:
        return [
            quoted[1].replace('""', '"') if (quoted := _QUOTED.fullmatch(cell)) else cell
            for cell in cells
        ]
    return cells


@lru_cache(maxsize=64)
def _fields(names: tuple[str, ...]) -> dict[str, list[int]]:
    """For each field, the positions of the names that spell it best."""
    plain = [re.sub(r"[\W_]", "", name.lower()) for name in names]
    found = {}
    for field, spellings in _SPELLINGS.items():
        if best := next((spelling for spelling in spellings if spelling in plain), None):
            found[field] = [position for position, name in enumerate(plain) if name == best]
    return found


def _record(file: TextFile, row: int, names: tuple[str, ...], values: list[Any]) -> Record:
    record = {}
    for field, (position, *others) in _fields(names).items():
        if others:
            raise file.error(row, f"two columns are named {names[position]!r}")
        record[field] = values[position] if position < len(values) else None
    return record


def _json_records(file: TextFile, lines: Lines) -> Iterator[tuple[int, Record]]:
    for row, line in lines:
        if not line.strip():
            continue
        try:
            values = json.loads(line)
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", "too large")
            raise file.error(row, f"expected one JSON object a line ({reason})") from None
        if not isinstance(values, dict):
            raise file.error(row, "expected one JSON object a line")
        yield row, _record(file, row, tuple(values), list(values.values()))


def _table_records(file: TextFile, lines: Lines, separator: str) -> Iterator[tuple[int, Record]]:
    rows = _tab_rows(file, lines) if separator == "\t" else _csv_rows(file, lines, separator)
    header = tuple(next(rows)[1])
    for row, cells in rows:
        if not any(map(str.strip, cells)) or tuple(cells) == header:
            continue
        if any(map(str.strip, cells[len(header) :])):
            problem = f"{len(cells)} cells under {len(header)} columns"
            raise file.error(row, f"{problem}; is there an unquoted {separator!r} in a sentence?")
        yield row, _record(file, row, header, cells)


def _tab_rows(file: TextFile, lines: Lines) -> Iterator[tuple[int, list[str]]]:
    header: list[str] = []
    for row, line in lines:
        # SNLI, MultiNLI and GLUE never quote: there a quote is text.
        cells = tab_cells(line, unquote="sentence1_parse" not in header)
        if len(cells) < len(header) and cells[-1].startswith('"') and cells[-1].count('"') % 2:
            raise file.error(row, "a quoted cell runs past the line's end; save the file as CSV")
        header = header or cells
        yield row, cells


def _csv_rows(file: TextFile, lines: Lines, separator: str) -> Iterator[tuple[int, list[str]]]:
    numbers: list[int] = []  # of the lines in the record being read

    def texts() -> Iterator[str]:
        for row, line in lines:
            numbers.append(row)
            yield line

    try:
        for cells in csv.reader(texts(), delimiter=separator, skipinitialspace=True, strict=True):
            yield numbers[0], cells
            numbers.clear()
    except csv.Error as error:
        raise file.error(numbers[0], f"broken quoting or an oversized cell ({error})") from None

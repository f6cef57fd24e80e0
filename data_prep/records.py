"""Rows of a JSON, JSON Lines, TSV or CSV file of sentence pairs, under one set of field names."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import dropwhile, islice
from typing import Any, NamedTuple

import ijson

from data_prep.columns import check_fields, find_fields, plain
from data_prep.errors import InputError
from data_prep.files import TextFile
from data_prep.tables import SEPARATORS, table_rows

_TITLE_ROWS = 20
_HEADERLESS = ("premise", "hypothesis", "label")  # as in SciTail, and known by its labels
_KNOWN_LABELS = (
    "entails",
    "entailment",
    "neutral",
    "contradiction",
    "notentailment",
    "nonentailment",
)


class Record(NamedTuple):
    row: int
    fields: dict[str, Any]
    json_keys: tuple[str, ...] = ()


def read_records(file: TextFile, labels: Sequence[str] = ()) -> Iterator[Record]:
    """Blank rows, and a title above a header, are passed over. `labels` may head vote counts."""
    for row, names, values, is_json in _rows(file):
        fields = find_fields(names, file.columns, tuple(labels))
        try:
            check_fields(fields, names, file.columns)
        except InputError as error:
            raise file.error(row, error) from None
        found = {field: values[at] for field, (at,) in fields.items() if at < len(values)}
        yield Record(row, found, names if is_json else ())


_Row = tuple[int, tuple[str, ...], list[Any], bool]


def _rows(file: TextFile) -> Iterator[_Row]:
    start = [(n, line[:10_000]) for n, line in islice(_filled(file.pieces()), _TITLE_ROWS)]
    if not start:
        raise InputError(f"{file} is empty")
    is_numbered = any(column.isdigit() for _, column in file.columns)
    if re.match(r"\s*(\[\s*[{\]]|[\[{]\s*$)", start[0][1]):
        return _json_rows(file, _json_values(file, "item" if "[" in start[0][1] else ""))
    for row, line in start:
        if re.match(r'\s*\{\s*"', line):
            return _json_rows(file, _json_lines(file))  # JSON has no title, only bad rows
        for separator in () if is_numbered else SEPARATORS:
            header = tuple(name.strip().strip('"') for name in line.split(separator))
            if {"premise", "hypothesis"} <= find_fields(header, file.columns).keys():
                return _table(file, row, separator)
    for separator in SEPARATORS:
        with suppress(InputError):
            rows = [cells for _, cells in islice(table_rows(file, start, separator), 5)]
            if is_numbered and len(set(map(len, rows))) == 1 and len(rows[0]) > 1:
                numbers = tuple(str(number + 1) for number in range(len(rows[0])))
                return _table(file, start[0][0], separator, numbers)
            if rows and all(len(c) == 3 and plain(c[2]) in _KNOWN_LABELS for c in rows):
                return _table(file, start[0][0], separator, _HEADERLESS)
    raise file.error(
        start[0][0],
        f"expected JSON, or a header with the columns premise and hypothesis, not "
        f"{start[0][1].strip()[:60]!r}; name your columns with --premise-column and "
        "--hypothesis-column, or number them from 1 if there is no header",
    )


def _filled(lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    return (entry for entry in lines if entry[1].strip())


def _table(
    file: TextFile, first_row: int, separator: str, names: tuple[str, ...] = ()
) -> Iterator[_Row]:
    rows = table_rows(file, dropwhile(lambda line: line[0] < first_row, file.lines()), separator)
    header = names or tuple(next(rows)[1])
    for row, cells in rows:
        if any(map(str.strip, cells[len(header) :])):
            problem = f"{len(cells)} cells under {len(header)} columns"
            raise file.error(row, f"{problem}; is there an unquoted {separator!r} in a sentence?")
        if tuple(cells) != header:  # as where files were joined
            yield row, header, cells, False


def _json_rows(file: TextFile, values: Iterator[tuple[int, Any]]) -> Iterator[_Row]:
    for row, value in values:
        if not isinstance(value, dict):
            raise file.error(row, "expected one JSON object for each pair")
        lists = [v for v in value.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
        if len(lists) == 1 and "premise" not in find_fields(tuple(value), file.columns):
            yield from _json_rows(file, enumerate(lists[0], 1))  # {"data": [...]}
        else:
            # Pandas and R write an empty cell as null.
            yield row, tuple(value), ["" if v is None else v for v in value.values()], True


def _json_lines(file: TextFile) -> Iterator[tuple[int, Any]]:
    for row, line in _filled(file.lines()):
        try:
            yield row, json.loads(line)
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", "too large")
            raise file.error(row, f"expected one JSON object a line ({reason})") from None


def _json_values(file: TextFile, prefix: str) -> Iterator[tuple[int, Any]]:
    """Streamed, and numbered by their place and not by their line."""
    source, row = ijson.from_iter(piece.encode() for _, piece in file.pieces() if piece), 0
    try:
        items = ijson.items(source, prefix, multiple_values=True, use_float=True)
        for row, value in enumerate(items, 1):
            yield row, value
    except (ijson.JSONError, UnicodeError) as error:
        raise file.error(row + 1, f"broken JSON ({str(error).splitlines()[0]})") from None

"""Rows of sentence pairs from any source, under one set of field names."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from data_prep.errors import InputError
from data_prep.readers.columns import NAMEABLE, Row, check_fields, find_fields
from data_prep.readers.delimited import delimited_rows
from data_prep.readers.files import InputFile, extension
from data_prep.readers.in_memory import TUPLE_FIELDS, InMemory
from data_prep.readers.json_rows import json_rows

Source = InputFile | InMemory
EXTENSIONS = (".jsonl", ".ndjson", ".json", ".tsv", ".csv", ".txt", ".parquet", ".xlsx")


class Record(NamedTuple):
    row: int
    # For each field, (column, value) from every column that could hold it.
    fields: dict[str, list[tuple[str, Any]]]
    names: tuple[str, ...]  # of all the columns
    values: Sequence[Any]

    def get(self, field: str) -> Any:
        (column, value), *rivals = self.fields.get(field) or [("", None)]
        for other, theirs in rivals:
            if theirs != value:
                raise disagreement(field, column, other)
        return value


def disagreement(field: str, column: str, other: str) -> InputError:
    return InputError(
        f"the columns {column!r} and {other!r} could both be the {field}, and they differ; "
        f"name the right one with --{field}-column"
    )


def as_source(
    pairs: Any,
    name: str,
    tuple_fields: tuple[str, ...] = TUPLE_FIELDS,
    encoding: str = "utf-8",
    columns: Mapping[str, str] | None = None,
) -> Source:
    """`columns` gives the column of any field that has an unusual one."""
    named = tuple((field, str(column)) for field, column in (columns or {}).items())
    if unknown := dict(named).keys() - set(NAMEABLE):
        raise InputError(f"columns can be named for {', '.join(NAMEABLE)}, and not for {unknown}")
    if isinstance(pairs, str | os.PathLike):
        pairs = InputFile.given(os.fspath(pairs))
    if isinstance(pairs, InputFile):
        return replace(pairs, encoding=encoding, columns=named)
    return InMemory(pairs, name, tuple_fields, named)


def read_records(
    source: Source, labels: Sequence[str] = (), whole: bool = False
) -> Iterator[Record]:
    """`labels` may head columns of vote counts. Unless `whole`, unused columns may be blank."""
    labels, checked = tuple(labels), None
    for row, names, values in (
        source.rows if isinstance(source, InMemory) else _rows(source, labels, whole)
    ):
        if names != checked:
            fields, checked = find_fields(names, source.columns, labels), names
            try:
                check_fields(fields, names, source.columns)
            except InputError as error:
                raise source.error(row, error) from None
        size = len(values)
        found = {f: [(names[p], values[p]) for p in ps if p < size] for f, ps in fields.items()}
        yield Record(row, found, names, values)


def _rows(file: InputFile, labels: tuple[str, ...], whole: bool) -> Iterator[Row]:
    """By the extension. Where that leaves it open, as on standard input, by how the file begins."""
    kind, start = extension(Path(file.name)), file.start()
    if kind == ".parquet" or start.startswith(b"PAR1"):
        from data_prep.readers.arrow import parquet_rows  # these two are slow to import

        return parquet_rows(file, labels, whole)
    if start.startswith(b"PK\x03\x04"):
        from data_prep.readers.spreadsheets import spreadsheet_rows

        return spreadsheet_rows(file)
    first = next((line for _, line in file.pieces(size=1_000_000) if line.strip()), None)
    if first is None:
        raise InputError(f"{file} is empty")
    if "json" in kind or re.match(r'\s*(\[\s*[{\]]|\{\s*"|[\[{]\s*$)', first):
        return json_rows(file, first)
    return delimited_rows(file)

"""JSON Lines, and JSON in the shapes that people and pandas give it."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any

import ijson

from data_prep.errors import InputError
from data_prep.readers.columns import Named, Row, has_pair
from data_prep.readers.files import MAX_LINE, InputFile

MAX_DEPTH = 100
# An array is read an item at a time. These bound what must be held whole.
MAX_VALUES, MAX_CHARACTERS = 3_000_000, 100_000_000
_PIECE = 1_000_000


def json_rows(file: InputFile, first_line: str) -> Iterator[Row]:
    is_document = not re.fullmatch(r"\s*[^\s[].*}\s*", first_line)
    return object_rows(file, _Document(file).values() if is_document else _lines(file))


def object_rows(source: Any, values: Iterable[tuple[int, Any]]) -> Iterator[Row]:
    """Each value is one pair, or a whole table of them. `source` gives columns and errors."""
    for number, value in values:
        if not isinstance(value, Mapping):
            raise source.error(number, "expected one JSON object for each pair")
        try:
            table = _table(value, source.columns)
        except InputError as error:
            raise source.error(number, error) from None
        if table is not None:
            yield from object_rows(source, enumerate(table, 1))
            continue
        if not has_pair(value, source.columns):  # ChaosNLI nests its sentences
            inner = [v for v in value.values() if _is_pair(v, source.columns)]
            value = {**inner[0], **value} if len(inner) == 1 else value
        # Pandas and R write an empty cell as null.
        yield Row(number, tuple(map(str, value)), ["" if v is None else v for v in value.values()])


def _is_pair(value: object, named: Named) -> bool:
    return isinstance(value, Mapping) and has_pair(value, named)


def _table(value: Mapping, named: Named) -> Iterable[Any] | None:
    """The rows, if `value` holds several."""
    parts = list(value.values())
    if has_pair(value, named):
        if not all(isinstance(part, Mapping | list | tuple) for part in parts):
            return None
        columns = [part if isinstance(part, Mapping) else dict(enumerate(part)) for part in parts]
        if any(column.keys() != columns[0].keys() for column in columns):
            raise InputError("the columns do not have the same rows")
        return (dict(zip(value, (c[row] for c in columns), strict=True)) for row in columns[0])
    if isinstance(names := value.get("columns"), list) and isinstance(value.get("data"), list):
        if not all(isinstance(row, list) and len(row) == len(names) for row in value["data"]):
            raise InputError("a row of data does not match the columns")
        return (dict(zip(map(str, names), row, strict=True)) for row in value["data"])
    if parts and all(_is_pair(part, named) for part in parts):
        return parts
    lists = [
        part for part in parts if isinstance(part, list) and part and isinstance(part[0], dict)
    ]
    return lists[0] if len(lists) == 1 else None  # {"data": [...]}


def _lines(file: InputFile) -> Iterator[tuple[int, Any]]:
    for row, line in file.lines():
        try:
            if len(line) > _PIECE and sum(map(line.count, ",[{")) > MAX_VALUES:
                raise ValueError
            if line.strip():
                yield row, json.loads(line)
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", "too large or too deeply nested")
            raise file.error(row, f"expected one JSON object a line ({reason})") from None


class _Document:
    """Streams a top-level array. ijson's own builder has no limit on depth or size."""

    def __init__(self, file: InputFile) -> None:
        self._file, self._row = file, 1
        self._values = self._characters = self._since_event = 0
        text = ijson.from_iter(self._text())
        self._events = iter(ijson.basic_parse(text, multiple_values=True, buf_size=4 * _PIECE))

    def values(self) -> Iterator[tuple[int, Any]]:
        try:
            for first in self._events:
                is_array = first[0] == "start_array"
                for event in self._until("end_array") if is_array else [first]:
                    yield self._row, self._built(event)
                    self._row, self._values, self._characters = self._row + 1, 0, 0
        except (ijson.JSONError, UnicodeError, SystemError) as error:
            reason = str(error).partition("\n")[0]
            raise self._file.error(self._row, f"broken JSON ({reason})") from None

    def _text(self) -> Iterator[bytes]:
        for _, piece in self._file.pieces(size=_PIECE):
            self._characters += len(piece)
            self._since_event += len(piece)
            if self._since_event > MAX_LINE:
                raise self._file.error(self._row, f"a value may hold {MAX_LINE:,} characters")
            if piece:
                yield piece.encode()

    def _until(self, end: str) -> Iterator[tuple[str, Any]]:
        return iter(self._events.__next__, (end, None))

    def _built(self, event: tuple[str, Any], depth: int = 0) -> Any:
        kind, value = event
        self._values, self._since_event = self._values + 1, 0
        if depth > MAX_DEPTH:
            raise self._file.error(self._row, f"JSON may be nested {MAX_DEPTH} deep at most")
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            raise self._file.error(self._row, "this object is too large; save it as JSON Lines")
        if kind == "start_array":
            return [self._built(inner, depth + 1) for inner in self._until("end_array")]
        if kind == "start_map":
            keys = (sys.intern(key) for _, key in self._until("end_map"))
            return {key: self._built(next(self._events), depth + 1) for key in keys}
        return float(value) if isinstance(value, Decimal) else value

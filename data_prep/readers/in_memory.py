"""Pairs that are given in Python: a DataFrame, a Hugging Face `Dataset`, dicts or tuples."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from data_prep.errors import InputError
from data_prep.readers.columns import Named, Row
from data_prep.readers.json_rows import object_rows

TUPLE_FIELDS = ("premise", "hypothesis", "label", "votes")


class InMemory:
    """Stands where an `InputFile` would. It holds its rows, so that a generator is read once."""

    def __init__(
        self,
        pairs: Any,
        name: str,
        tuple_fields: tuple[str, ...] = TUPLE_FIELDS,
        columns: Named = (),
    ) -> None:
        self.name, self.columns, self._tuple_fields = name, columns, tuple_fields
        self.rows = list(self._rows(pairs))

    def __str__(self) -> str:
        return self.name

    def exists(self) -> bool:
        return True

    def digest(self) -> str:
        whole = hashlib.sha256(ascii(self.columns).encode())
        for row in self.rows:
            whole.update(ascii(row).encode())
        return whole.hexdigest()[:16]

    def error(self, row: int, problem: object) -> InputError:
        return InputError(f"{self.name}[{row - 1}]: {problem}")

    def _rows(self, pairs: Any) -> Iterator[Row]:
        if hasattr(pairs, "itertuples"):  # pandas
            names, filled = (
                tuple(map(str, pairs.columns)),
                pairs.astype(object).where(pairs.notna(), ""),
            )
            for number, values in enumerate(filled.itertuples(index=False, name=None), 1):
                yield Row(number, names, list(map(_native, values)))
        elif hasattr(pairs, "features") or hasattr(pairs, "__arrow_c_stream__"):
            yield from _arrow_rows(pairs)
        elif isinstance(pairs, Mapping):  # one pair, or columns
            yield from object_rows(self, [(1, {key: _native(pairs[key]) for key in pairs})])
        elif isinstance(pairs, Iterable):
            for number, pair in enumerate(pairs, 1):
                yield self._row(number, pair)
        else:
            raise InputError(f"{self.name} must be a file, a table or a list of pairs")

    def _row(self, number: int, pair: Any) -> Row:
        if hasattr(pair, "keys"):
            values = ("" if pair[key] is None else _native(pair[key]) for key in pair.keys())  # noqa: SIM118
            return Row(number, tuple(map(str, pair.keys())), list(values))
        fields = self._tuple_fields
        # A bare string would be read letter by letter.
        if (
            isinstance(pair, str | set)
            or not isinstance(pair, Collection)
            or len(pair) > len(fields)
        ):
            raise self.error(number, f"expected a dict or a tuple ({', '.join(fields)})")
        return Row(number, fields, list(map(_native, pair)))


def _arrow_rows(pairs: Any) -> Iterator[Row]:
    import pyarrow

    from data_prep.readers.arrow import arrow_rows

    if hasattr(pairs, "features"):  # in the order of any shuffle or selection
        tables = pairs.with_format("arrow").iter(10_000)
        return arrow_rows(pairs.features.arrow_schema, (b for t in tables for b in t.to_batches()))
    table = pyarrow.table(pairs)
    return arrow_rows(table.schema, table.to_batches())


def _native(value: Any) -> Any:
    """NumPy's numbers and arrays, and pandas's series, as Python's own."""
    return value.tolist() if hasattr(value, "tolist") else value

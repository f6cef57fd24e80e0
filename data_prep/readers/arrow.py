"""Parquet, in which Hugging Face publishes datasets, and Arrow tables in memory."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from data_prep.errors import InputError
from data_prep.readers.columns import Row, find_fields
from data_prep.readers.files import MAX_LINE, InputFile

# What the columns that we use may hold in one row group, which is decoded whole.
MAX_BYTES, MAX_VALUES = 250_000_000, 20_000_000


def parquet_rows(file: InputFile, labels: tuple[str, ...], whole: bool) -> Iterator[Row]:
    with file.open() as stream:
        try:
            schema = pa.parquet.read_schema(stream)
            fields = find_fields(tuple(schema.names), file.columns, labels)
            used = {schema.names[place] for places in fields.values() for place in places}
            used = set(schema.names) if whole else used
            # As dictionaries, repeated strings stay small until their row is reached.
            texts = [f.name for f in schema if f.name in used and "string" in str(f.type)[:12]]
            table = pa.parquet.ParquetFile(stream, read_dictionary=texts)
            _check_size(file, table.metadata, used)
            batches = table.iter_batches(10_000, columns=sorted(used), use_threads=False)
            for row in arrow_rows(schema, batches):
                if any(isinstance(value, str) and len(value) > MAX_LINE for value in row.values):
                    raise file.error(row.number, f"a value may hold {MAX_LINE:,} characters")
                yield row
        except pa.ArrowException as error:
            reason = str(error).partition("\n")[0]
            raise InputError(f"cannot read {file} as Parquet: {reason}") from error


def arrow_rows(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[Row]:
    """Numbered labels get the names that are stored with them. Columns not read are blank."""
    names, classes, number = tuple(schema.names), _class_names(schema), 0
    for batch in batches:
        read = [
            (place, batch[name]) for place, name in enumerate(names) if name in batch.schema.names
        ]
        for row in range(batch.num_rows):
            values: list[Any] = [""] * len(names)
            for place, column in read:
                value = column[row].as_py()
                if names[place] in classes:
                    value = classes[names[place]].get(value, value)
                values[place] = "" if value is None else value
            yield Row(number := number + 1, names, values)


def _class_names(schema: pa.Schema) -> dict[str, dict[int, str]]:
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {
            column: dict(enumerate(feature["names"]))
            for column, feature in features.items()
            if "names" in feature and not re.fullmatch(r"(?i)(label_?)?0", feature["names"][0])
        }
    except (TypeError, LookupError, ValueError, AttributeError):  # not from Hugging Face
        return {}


def _check_size(file: InputFile, metadata: Any, used: set[str]) -> None:
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        columns = map(group.column, range(group.num_columns))
        read = [c for c in columns if {c.path_in_schema, c.path_in_schema.split(".")[0]} & used]
        size, values = (
            sum(getattr(c, n) for c in read) for n in ("total_uncompressed_size", "num_values")
        )
        if size > MAX_BYTES or values > MAX_VALUES:
            raise InputError(
                f"{file} has too large a row group; save it with row_group_size=100000"
            )

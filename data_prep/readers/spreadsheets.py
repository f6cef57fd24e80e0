"""Excel's xlsx."""

import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Any

import openpyxl

from data_prep.errors import InputError
from data_prep.readers.columns import Row
from data_prep.readers.files import InputFile
from data_prep.readers.headers import Cells, find_header, no_header, under_header

MAX_BYTES, MAX_RATIO = 200_000_000, 100  # unzipped; real sheets shrink some tenfold
_EXCEL_ROWS = 2**20


def spreadsheet_rows(file: InputFile) -> Iterator[Row]:
    with file.open() as stream:
        try:
            sheets = _sheets(file, stream)
            headers = [(s, header) for s in sheets if (header := find_header(file, _cells(s)))]
            if not headers:
                number, cells = next(iter(_cells(sheets[0])), (1, []))
                raise no_header(file, number, ",".join(cells))
            if len(headers) > 1:
                titles = " and ".join(repr(sheet.title) for sheet, _ in headers)
                raise InputError(f"{file} has pairs in the sheets {titles}; save one on its own")
            [(sheet, header)] = headers
            for row in under_header(file, header, _cells(sheet)):
                # A sheet does not store the empty cells that end a row.
                yield row._replace(values=[*row.values, *[""] * (len(row.names) - len(row.values))])
        except InputError:
            raise
        except (ValueError, TypeError, SyntaxError) as error:
            raise InputError(f"{file} is a damaged workbook: {str(error)[:80]!r}") from error


def _sheets(file: InputFile, stream: Any) -> list[Any]:
    parts = zipfile.ZipFile(stream).infolist()
    if not any(part.filename.startswith("xl/") and ".xml" in part.filename for part in parts):
        raise InputError(f"{file} is a zip of several files, or a document other than xlsx")
    size, zipped = sum(part.file_size for part in parts), sum(part.compress_size for part in parts)
    if size > min(MAX_BYTES, 20_000_000 + MAX_RATIO * zipped):
        raise InputError(f"{file} unzips to {size:,} bytes, which is too large; save it as CSV")
    with warnings.catch_warnings(action="ignore"):  # about styles
        return openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets


def _cells(sheet: Any) -> Cells:
    sheet.reset_dimensions()  # some programs record them wrongly
    for number, values in enumerate(islice(sheet.values, _EXCEL_ROWS), 1):
        cells = [_text(value) for value in values]
        if any(map(str.strip, cells)):
            yield number, cells


def _text(value: object) -> str:
    """As the sheet shows it."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)

"""Text files, whether plain, gzipped or inside a zip."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from data_prep.errors import InputError

_MAX_LINE = 20_000_000
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


@dataclass(frozen=True)
class TextFile:
    path: Path
    member: str | None = None  # the name inside a zip

    def __str__(self) -> str:
        return f"{self.path}:{self.member}" if self.member else str(self.path)

    def stamp(self) -> list[object]:
        """Changes whenever the file does, so it can key a cache."""
        status = self.path.stat()
        return [str(self.path.resolve()), self.member, status.st_size, status.st_mtime_ns]

    def error(self, row: int, problem: object) -> InputError:
        return InputError(f"{self}, row {row}: {problem}")

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield (row number, line with its newline)."""
        try:
            with ExitStack() as stack:
                # Undecodable bytes are let through, so that the error can name their row.
                text = io.TextIOWrapper(self._open(stack), "utf-8-sig", "surrogateescape")
                for row, line in enumerate(iter(lambda: text.readline(_MAX_LINE), ""), 1):
                    if (not line.isascii() or "\0" in line) and _NOT_TEXT.search(line):
                        raise self.error(row, "this is not UTF-8 text; save the file as UTF-8")
                    if len(line) == _MAX_LINE:
                        raise self.error(row, f"a line may hold {_MAX_LINE:,} characters at most")
                    yield row, line
        except (OSError, EOFError, KeyError, zipfile.BadZipFile, zlib.error) as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(f"cannot read {self}: {reason}") from error

    def _open(self, stack: ExitStack) -> Any:
        if self.member:
            archive = stack.enter_context(zipfile.ZipFile(self.path))
            return stack.enter_context(archive.open(self.member))
        opener: Any = gzip.open if self.path.suffix.lower() == ".gz" else open
        return stack.enter_context(opener(self.path, "rb"))


def extension(path: Path) -> str:
    """The lower-case suffix, looking through `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def files_under(folder: Path, *extensions: str) -> list[TextFile]:
    """Every file with one of the extensions, at any depth, hidden ones aside."""
    return [
        TextFile(path)
        for path in sorted(folder.rglob("*"))
        if extension(path) in extensions
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]

"""Text files, whether plain, gzipped, inside a zip or on standard input."""

import gzip
import hashlib
import io
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self

from data_prep.errors import InputError

_MAX_LINE = 20_000_000
NOT_TEXT = re.compile("[\udc80-\udcff]")  # bytes that could not be decoded


@dataclass(frozen=True)
class TextFile:
    path: Path
    member: str | None = None  # the name inside a zip
    encoding: str = "utf-8"
    columns: tuple[tuple[str, str], ...] = ()  # (field, its column), where the user named any
    copy: IO[bytes] | None = None  # of a pipe, which cannot be read twice

    @classmethod
    def given(cls, name: str | Path, **options: Any) -> Self:
        """A file that the user named. `-` is standard input."""
        path = Path(name)
        if name != "-" and (path.is_file() or path.is_dir() or not path.exists()):
            return cls(path, **options)
        copy = tempfile.TemporaryFile()  # noqa: SIM115 (it has no name, and ends with the process)
        with sys.stdin.buffer if name == "-" else open(path, "rb") as pipe:
            shutil.copyfileobj(pipe, copy)
        copy.flush()
        return cls(Path("standard input") if name == "-" else path, copy=copy, **options)

    def __str__(self) -> str:
        return f"{self.path}:{self.member}" if self.member else str(self.path)

    def exists(self) -> bool:
        return self.copy is not None or self.path.exists()

    def stamp(self) -> list[object]:
        """Changes whenever the file does, and costs nothing however large it is."""
        s = self.path.stat()
        return [str(self.path.resolve()), self.member, s.st_size, s.st_mtime_ns, s.st_ctime_ns]

    def digest(self) -> str:
        """Of the bytes and of how they are read, wherever the file lies."""
        reading = hashlib.sha256(repr((self.member, self.encoding, self.columns)).encode())
        with self._bytes() as file:
            return hashlib.file_digest(file, lambda: reading).hexdigest()[:16]

    def error(self, row: int, problem: object) -> InputError:
        return InputError(f"{self}, row {row}: {problem}")

    def not_text(self, row: int) -> InputError:
        advice = "save it as UTF-8, or name its encoding, as in --encoding cp1252 or utf-16"
        return self.error(row, f"this is not {self.encoding.upper()} text; {advice}")

    def lines(self, strict: bool = True) -> Iterator[tuple[int, str]]:
        """Yield (row number, line with its newline). Unless `strict`, `NOT_TEXT` gets through."""
        for row, line in self.pieces(strict):
            if len(line) == _MAX_LINE:
                raise self.error(row, f"a line may hold {_MAX_LINE:,} characters at most")
            yield row, line

    def pieces(self, strict: bool = True) -> Iterator[tuple[int, str]]:
        """As `lines`, but an endless line comes in parts."""
        row = 0
        try:
            with ExitStack() as stack:
                # Undecodable bytes are let through, so that the error can name their row.
                text = io.TextIOWrapper(self._open(stack), self.encoding, "surrogateescape")
                for row, line in enumerate(iter(lambda: text.readline(_MAX_LINE), ""), 1):
                    if "\0" in line or (strict and not line.isascii() and NOT_TEXT.search(line)):
                        raise self.not_text(row)
                    yield row, line.removeprefix("\ufeff")
        except UnicodeError:
            raise self.not_text(row + 1) from None
        except (OSError, EOFError, LookupError, zipfile.BadZipFile, zlib.error) as error:
            raise self._unreadable(error) from error

    def _open(self, stack: ExitStack) -> Any:
        file = stack.enter_context(self._bytes())
        if self.member:
            archive = stack.enter_context(zipfile.ZipFile(file))
            return stack.enter_context(archive.open(self.member))
        return gzip.open(file) if file.peek(2).startswith(b"\x1f\x8b") else file

    def _bytes(self) -> Any:
        try:
            file = open(self.copy.fileno() if self.copy else self.path, "rb", closefd=not self.copy)  # noqa: SIM115
            file.seek(0)
        except OSError as error:
            raise self._unreadable(error) from error
        return file

    def _unreadable(self, error: Exception) -> InputError:
        return InputError(f"cannot read {self}: {getattr(error, 'strerror', None) or error}")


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

"""A user's file as bytes or lines: plain, compressed, inside a zip or on standard input."""

import bz2
import gzip
import hashlib
import io
import lzma
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self

from data_prep.errors import InputError

MAX_LINE = 20_000_000
NOT_TEXT = re.compile("[\udc80-\udcff]")  # bytes that could not be decoded


def _zstandard(file: IO[bytes]) -> IO[bytes]:
    import pyarrow

    return io.BufferedReader(pyarrow.CompressedInputStream(file, "zstd"))


# Known by their first bytes, since standard input has no name.
_COMPRESSIONS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh[1-9]1AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"[(]\xb5/\xfd": _zstandard,
}
_NOT_READ = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file",
    b"%PDF-": "a PDF",
    b"SQLite format 3": "an SQLite database",
    b"ARROW1|\xff\xff\xff\xff": "an Arrow file",
    b"\x80[\x02-\x05]": "a Python pickle",
    b"\x89HDF": "an HDF5 file",
    b"\x93NUMPY": "a NumPy array",
    b"PAR1": "a Parquet file",
    b"PK\x03\x04": "an Office document or a zip",
    b"7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar[\0 ]": "an archive, to be unpacked",
}


@dataclass(frozen=True)
class InputFile:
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
        if name == "-" and (sys.stdin is None or sys.stdin.closed):
            raise InputError("standard input is closed, or was given twice; name a file")
        copy = tempfile.TemporaryFile()  # noqa: SIM115 (it has no name, and ends with the process)
        with sys.stdin.buffer if name == "-" else open(path, "rb") as pipe:
            shutil.copyfileobj(pipe, copy)
        return cls(Path("standard input") if name == "-" else path, copy=copy, **options)

    def __str__(self) -> str:
        return f"{self.path}:{self.member}" if self.member else str(self.path)

    @property
    def name(self) -> str:
        return Path(self.member or self.path).name

    def exists(self) -> bool:
        return self.copy is not None or self.path.exists()

    def stamp(self) -> list[object]:
        """Changes whenever the file does, and costs nothing however large it is."""
        s = self.path.stat()
        return [str(self.path.resolve()), self.member, s.st_size, s.st_mtime_ns, s.st_ctime_ns]

    def digest(self) -> str:
        """Of the bytes and of how they are read, wherever the file lies."""
        reading = hashlib.sha256(repr((self.member, self.encoding, self.columns)).encode())
        with self._stored() as file:
            return hashlib.file_digest(file, lambda: reading).hexdigest()[:16]

    def error(self, row: int, problem: object) -> InputError:
        return InputError(f"{self}, row {row}: {problem}")

    def not_text(self, row: int) -> InputError:
        advice = "save it as UTF-8, or name its encoding, as in --encoding cp1252 or utf-16"
        return self.error(row, f"this is not {self.encoding.upper()} text; {advice}")

    def start(self) -> bytes:
        with self.open() as file:
            return file.read(300)

    @contextmanager
    def open(self) -> Iterator[Any]:
        """The bytes, decompressed."""
        with self._stored() as file, ExitStack() as stack:
            start = file.peek(8)
            if start.startswith(b"PK\x03\x04"):
                archive = stack.enter_context(zipfile.ZipFile(file))
                names = [n for n in archive.namelist() if not re.search("^__MACOSX|/$", n)]
                if self.member or len(names) == 1:
                    yield stack.enter_context(archive.open(self.member or names[0]))
                    return
                file.seek(0)
            opener = next((o for magic, o in _COMPRESSIONS.items() if re.match(magic, start)), None)
            yield stack.enter_context(opener(file)) if opener else file

    def lines(self, strict: bool = True) -> Iterator[tuple[int, str]]:
        """Yield (row number, line with its newline). Unless `strict`, `NOT_TEXT` gets through."""
        for row, line in self.pieces(strict):
            if len(line) == MAX_LINE:
                raise self.error(row, f"a line may hold {MAX_LINE:,} characters at most")
            yield row, line

    def pieces(self, strict: bool = True, size: int = MAX_LINE) -> Iterator[tuple[int, str]]:
        """As `lines`, but a line of over `size` characters comes in parts."""
        start, row = self.start(), 0
        for magic, kind in _NOT_READ.items():
            if re.match(magic, start):
                raise InputError(f"{self} is {kind}; save what it holds as text, such as CSV")
        try:
            with self.open() as file:
                # Undecodable bytes are let through, so that the error can name their row.
                text = io.TextIOWrapper(file, self.encoding, "surrogateescape")
                for row, line in enumerate(iter(lambda: text.readline(size), ""), 1):
                    if "\0" in line or (strict and not line.isascii() and NOT_TEXT.search(line)):
                        raise self.not_text(row)
                    yield row, line.removeprefix("\ufeff")
        except UnicodeError:
            raise self.not_text(row + 1) from None

    @contextmanager
    def _stored(self) -> Iterator[Any]:
        damage = (EOFError, LookupError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)
        try:
            with io.BufferedReader(_Cursor(self.copy)) if self.copy else open(self.path, "rb") as f:
                yield f
        except (OSError, RuntimeError, *damage) as error:
            reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
            raise InputError(f"cannot read {self}: {reason}") from error


class _Cursor(io.RawIOBase):
    """A place of its own in a shared file, so that one reader does not move another."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file: Any = file
        self._place = 0

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = 0) -> int:
        self._file.seek(self._place)
        self._place = self._file.seek(offset, whence)
        return self._place

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._place)
        count = self._file.readinto(buffer)
        self._place += count
        return count


def extension(path: Path) -> str:
    """The lower-case suffix, looking through that of a compression."""
    return Path(re.sub(r"\.(gz|bz2|xz|zst|zip)$", "", path.name.lower())).suffix


def files_under(folder: Path, *extensions: str) -> list[InputFile]:
    """Every file with one of the extensions, at any depth, hidden ones aside."""
    return [
        InputFile(path)
        for path in sorted(folder.rglob("*"))
        if extension(path) in extensions
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]

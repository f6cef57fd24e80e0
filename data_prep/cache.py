"""Work that is done once. The cache lives outside the data folder, which may be read-only."""

import hashlib
import json
import os
import shutil
import sqlite3
from collections.abc import Callable, Iterable
from pathlib import Path

from data_prep.atomic import lock_for, replacing

_LAYOUT = 1  # raise it when what is cached changes meaning
_SIZES = "sizes.json"


def cache_root() -> Path:
    import pooch  # slow to import, and predicting needs no cache

    return Path(os.environ.get("DMAN_CACHE") or pooch.os_cache("dman_tf"))


def digest(*key: object) -> str:
    return hashlib.sha256(json.dumps(key).encode()).hexdigest()[:24]


def cache_path(kind: str, *key: object) -> Path:
    return cache_root() / kind / digest(_LAYOUT, *key)


def is_cached(folder: Path) -> bool:
    """A folder with a file missing or cut short counts as absent."""
    try:
        sizes = json.loads((folder / _SIZES).read_bytes())
        return all((folder / name).stat().st_size == size for name, size in sizes.items())
    except (OSError, ValueError):
        return False


def cached(folder: Path, fill: Callable[[Path], object]) -> Path:
    """Have `fill` write the folder unless it is there. Of jobs side by side, one does the work."""
    with lock_for(folder):
        if not is_cached(folder):
            shutil.rmtree(folder, ignore_errors=True)
            with replacing(folder) as partial:
                partial.mkdir()
                fill(partial)
                sizes = {file.name: file.stat().st_size for file in partial.iterdir()}
                (partial / _SIZES).write_text(json.dumps(sizes))
    return folder


class Store:
    """A text-to-text table on disk. Each `put` is durable, so a stopped job keeps its work."""

    def __init__(self, path: Path) -> None:
        with lock_for(path):
            self._db = sqlite3.connect(path, timeout=600)
            if not self._is_sound():
                self._db.close()
                path.unlink()
                self._db = sqlite3.connect(path, timeout=600)
            self._db.execute(
                "CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value TEXT)"
            )

    def get(self, key: str) -> str | None:
        row = self._db.execute("SELECT value FROM entries WHERE key = ?", (key,)).fetchone()
        return row[0] if row else None

    def put(self, entries: Iterable[tuple[str, str]]) -> None:
        try:
            with self._db:
                self._db.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?)", entries)
        except sqlite3.OperationalError as error:
            raise OSError(f"cannot write to the cache in {cache_root()}: {error}") from error

    def close(self) -> None:
        self._db.close()

    def _is_sound(self) -> bool:
        try:
            return self._db.execute("PRAGMA quick_check").fetchone() == ("ok",)
        except sqlite3.DatabaseError as error:
            if isinstance(error, sqlite3.OperationalError):  # busy or unreadable, not damaged
                raise OSError(f"cannot read the cache in {cache_root()}: {error}") from error
            return False

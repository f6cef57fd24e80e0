"""Work that is done once. The cache lives outside the data folder, which may be read-only."""

import hashlib
import json
import os
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pooch

_LAYOUT = 1  # raise it when what is cached changes meaning


def cache_root() -> Path:
    return Path(os.environ.get("DMAN_CACHE") or pooch.os_cache("dman_tf"))


def cache_path(kind: str, *key: object) -> Path:
    digest = hashlib.sha256(json.dumps([_LAYOUT, *key]).encode()).hexdigest()
    return cache_root() / kind / digest[:24]


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder that becomes `folder` only once it is complete."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".partial-") as scratch:
        partial = Path(scratch) / folder.name
        partial.mkdir()
        yield partial
        if not folder.exists():  # another process may have finished first
            partial.rename(folder)


class Store:
    """A text-to-text table on disk. Each `put` is durable, so a stopped job keeps its work."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._db = sqlite3.connect(path, timeout=600)
        self._db.execute("CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value TEXT)")

    def get(self, key: str) -> str | None:
        row = self._db.execute("SELECT value FROM entries WHERE key = ?", (key,)).fetchone()
        return row[0] if row else None

    def put(self, entries: Iterable[tuple[str, str]]) -> None:
        with self._db:
            self._db.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?)", entries)

    def close(self) -> None:
        self._db.close()

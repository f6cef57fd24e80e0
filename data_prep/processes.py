"""Worker processes that start afresh, leave Ctrl-C to their parent, and end with it."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from functools import cache
from typing import Any

import loky

cores = cache(loky.cpu_count)  # those that this process may use


class Worker:
    """One process. `paths` go first on its import path."""

    def __init__(self, environment: Mapping[str, str], paths: Sequence[str] = ()) -> None:
        self.parent = os.getpid()
        self._executor = loky.ProcessPoolExecutor(
            1, initializer=_start, initargs=(self.parent, paths), env=dict(environment)
        )

    @property
    def is_ours(self) -> bool:
        """False in a forked child, which must neither use nor end its parent's workers."""
        return self.parent == os.getpid()

    def submit(self, *call: Any) -> Future:
        # A `multiprocessing.Pool` forbids children, lest they outlive it. Ours watch for that.
        this = multiprocessing.current_process()
        was_daemon, this.daemon = this.daemon, False
        try:
            return self._executor.submit(*call)
        finally:
            this.daemon = was_daemon

    def close(self) -> None:
        if self.is_ours:
            self._executor.shutdown(kill_workers=True)


def _start(parent: int, paths: Sequence[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stdout = sys.stderr  # the parent's standard output is for results
    sys.path[:0] = paths

    def exit_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()

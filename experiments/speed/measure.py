"""Run a command as a user would, and watch its time and memory."""

import os
import subprocess
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import psutil

FIRST_STEP = "The first step"


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_gb: float  # resident, summed over the command's processes
    busy: float  # the share of the machine's cores that was in use
    last_line: str  # of standard output


def measure(*command: object, until: str = "", env: Mapping[str, str] | None = None) -> Measured:
    """Run to the end, or until standard error shows the text `until`."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as log:

        def logged() -> str:
            return os.pread(log.fileno(), 1 << 20, 0).decode(errors="replace")

        psutil.cpu_percent()
        started, peak = time.perf_counter(), 0
        environment = {**os.environ, **(env or {})}
        process = psutil.Popen(list(map(str, command)), stdout=out, stderr=log, env=environment)
        try:
            while process.poll() is None and not (until and until in logged()):
                with suppress(psutil.Error, subprocess.TimeoutExpired):
                    family = [process, *process.children(recursive=True)]
                    peak = max(peak, sum(member.memory_info().rss for member in family))
                    process.wait(0.02)
            seconds, busy = time.perf_counter() - started, psutil.cpu_percent() / 100
            if process.returncode or until not in logged():
                raise RuntimeError(f"{command} failed:\n{logged()[-2000:]}")
        finally:
            with suppress(psutil.Error):
                process.kill()
                process.wait()
        out.seek(max(0, out.seek(0, os.SEEK_END) - 10_000))
        return Measured(seconds, peak / 1e9, busy, ["", *out.read().decode().splitlines()][-1])

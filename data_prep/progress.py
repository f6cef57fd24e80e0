"""Progress bars, on standard error."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(items: Iterable[Any] | None, title: str, unit: str, **options: Any) -> tqdm:
    """A bar that stays away from quick work and is sparing in a log file."""
    seconds = 0.2 if sys.stderr.isatty() else 30
    return tqdm(
        items, title, unit=f" {unit}", mininterval=seconds, maxinterval=60, delay=2, **options
    )

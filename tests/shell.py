"""Commands as a user runs them, each in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
DMAN = (sys.executable, "-m", "dman_tf.cli")


def run(*command, cwd=None, **options):
    return subprocess.run(
        list(map(str, command)), cwd=cwd, capture_output=True, text=True, **options
    )


def dman(*arguments, **options):
    return run(*DMAN, *arguments, **options)


def make(folder, *arguments):
    """In `folder`, with this Python's environment taken as installed."""
    venv = [f"VENV={sys.prefix}", "-o", f"{sys.prefix}/.installed"]
    quiet = {key: value for key, value in os.environ.items() if not key.startswith(("MAKE", "TF_"))}
    return run("make", "-f", ROOT / "Makefile", *venv, *arguments, cwd=folder, env=quiet)

"""Annotator names (`stanza`, `spacy`, `spacy:PIPELINE`), and what is installed under them."""

import json
import shlex
import sys
from importlib import metadata
from pathlib import Path

from data_prep.errors import InputError, nearest

BLANK = "spacy:blank"
DEFAULT_SPACY = "spacy:en_core_web_sm"


def full_name(name: str) -> str:
    if name == "spacy":
        return DEFAULT_SPACY
    if name == "stanza" or (name.startswith("spacy:") and name != "spacy:"):
        return name
    raise InputError(
        f"unknown annotator {name!r}; did you mean {nearest(name, ('stanza', 'spacy', BLANK))}?"
    )


def installed_version(name: str) -> str | None:
    """The version of the annotator and its model, read without importing either."""
    library, _, pipeline = full_name(name).partition(":")
    try:
        version = f"{library} {metadata.version(library)}"
        if pipeline in ("", "blank"):
            return version
        if (meta := Path(pipeline) / "meta.json").is_file():
            return f"{version}, model {json.loads(meta.read_bytes()).get('version')}"
        # A run names its annotator, and spaCy would import any package of that name.
        package = metadata.distribution(pipeline)
        is_pipeline = package.entry_points.select(group="spacy_models")
        return f"{version}, model {package.version}" if is_pipeline else None
    except metadata.PackageNotFoundError:
        return None


def require_installed(name: str) -> str:
    if version := installed_version(name):
        return version
    pipeline = full_name(name).partition(":")[2]
    command = ["spacy", "download", pipeline] if pipeline else ["pip", "install", "stanza"]
    line = shlex.join([sys.executable, "-m", *command])
    raise InputError(f"the annotator {name} is not installed; run: {line}")


def cache_key(name: str) -> list[object]:
    """Changes whenever the annotator's output may. A pipeline in a folder can be retrained."""
    meta = Path(full_name(name).partition(":")[2]) / "meta.json"
    saved = meta.stat().st_mtime_ns if name.startswith("spacy:") and meta.is_file() else None
    return [full_name(name), installed_version(name), saved]

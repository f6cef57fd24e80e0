"""Annotator names (`plain`, `stanza`, `spacy`, `spacy:PIPELINE`), and what each has installed."""

import json
import shlex
import sys
from importlib import metadata
from pathlib import Path

from data_prep.annotators import plain
from data_prep.errors import InputError, nearest

PLAIN, BLANK = "plain", "spacy:blank"
DEFAULT_SPACY = "spacy:en_core_web_sm"
# PyTorch's CUDA wheels overwrite TensorFlow's, so Stanza is installed apart from everything else.
STANZA_HOME = Path(sys.prefix, "stanza")
STANZA_REQUIREMENT = "stanza>=1.15,<2"
# Stanza's own default runs character language models, which are slow on a CPU.
_SHORT_NAMES = {"spacy": DEFAULT_SPACY, "stanza": "stanza:default_fast"}


def full_name(name: str) -> str:
    if name == PLAIN:
        return name
    library, _, model = _SHORT_NAMES.get(name, name).partition(":")
    if library in _SHORT_NAMES and model:
        return f"{library}:{model}"
    raise InputError(
        f"unknown annotator {name!r}; did you mean {nearest(name, (PLAIN, *_SHORT_NAMES, BLANK))}?"
    )


def parser_for(name: str) -> str:
    """The annotator that parses books in a job with this one."""
    if full_name(name) == BLANK:
        raise InputError(f"books must be parsed, and {BLANK} cannot: use spacy or stanza")
    return DEFAULT_SPACY if name == PLAIN else full_name(name)


def is_stanza(name: str) -> bool:
    return full_name(name).startswith("stanza:")


def installed_version(name: str) -> str | None:
    """The version of the annotator and its model, read without importing either."""
    if name == PLAIN:
        return plain.VERSION
    if is_stanza(name):
        found = metadata.distributions(name="stanza", path=[str(STANZA_HOME), *sys.path])
        return next((f"stanza {each.version}" for each in found), None)
    pipeline = full_name(name).partition(":")[2]
    try:
        version = f"spacy {metadata.version('spacy')}"
        if pipeline == "blank":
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
    if is_stanza(name):
        command = ["pip", "install", "--target", str(STANZA_HOME), STANZA_REQUIREMENT]
    else:
        command = ["spacy", "download", full_name(name).partition(":")[2]]
    line = shlex.join([sys.executable, "-m", *command])
    raise InputError(f"the annotator {name} is not installed; run: {line}")


def cache_key(name: str) -> list[object]:
    """Changes whenever the annotator's output may. A pipeline in a folder can be retrained."""
    meta = Path(full_name(name).partition(":")[2]) / "meta.json"
    saved = meta.stat().st_mtime_ns if name.startswith("spacy:") and meta.is_file() else None
    return [full_name(name), installed_version(name), saved]

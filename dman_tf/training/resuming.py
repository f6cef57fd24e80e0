"""Whether the run in a folder is the very job that is asked for."""

from collections.abc import Mapping
from pathlib import Path

from data_prep.annotators.names import full_name
from data_prep.errors import InputError
from dman_tf import stored_formats
from dman_tf.config import Config
from dman_tf.runs.folder import WEIGHTS, Run

_MAY_GROW = {"dman": ("epochs", "patience_steps", "patience_epochs"), "dmp": ("dmp_epochs",)}
# Files may move, and they set these: what they hold is compared instead.
_FROM_FILES = ("data", "word_vectors", "encoder", "init")


def earlier_run(folder: Path, kind: str, config: Config, inputs: Mapping[str, str]) -> Run | None:
    """The run to resume, if there is one. Another job's is refused with the differences."""
    if not Run.is_in(folder):
        return None
    run = Run.open(folder)
    if run.facts["kind"] != kind or run.members:
        raise refusal(folder, "it is of another kind")
    known = run.facts["inputs"]
    old, new = (
        c.settings_of(kind) | {"annotator": full_name(c.annotator)} for c in (run.config, config)
    )
    differences = [
        f"{key} was {old[key]} and is now {value}"
        for key, value in new.items()
        if value != old[key]
        and key not in _FROM_FILES
        and not (key in _MAY_GROW[kind] and value > old[key])
        and not stored_formats.was_implied(run.facts, key, old[key], value)
    ]
    if known:
        changed = (name for name in {**known, **inputs} if known.get(name) != inputs.get(name))
        differences += [f"the {name} changed" for name in changed]
    elif run.is_finished:
        differences.append("it has ended, and holds no record of its data")
    if differences:
        raise refusal(folder, "; ".join(differences))
    if (folder / WEIGHTS).exists() and not run.has_checkpoint and not is_complete(run, config):
        raise refusal(folder, "its checkpoint is gone, so it cannot resume")
    return run


def is_complete(run: Run, config: Config) -> bool:
    """Whether it has ended, and `config` gives it no reason to train on."""
    epochs, *patience = _MAY_GROW[run.facts["kind"]]
    keys = [epochs, *patience] if run.results.get("stopped_early") else [epochs]
    return run.is_finished and all(getattr(run.config, k) == getattr(config, k) for k in keys)


def refusal(folder: Path, reason: str) -> InputError:
    return InputError(
        f"{folder} holds another run: {reason}. Choose another folder (--out, OUT=), or move it "
        "aside with --restart (RESTART=1)"
    )

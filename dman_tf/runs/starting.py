"""The earlier run that a model starts from: a pre-trained encoder, or a model to fine-tune."""

import os
from pathlib import Path

from data_prep.errors import InputError
from data_prep.readers.labels import LABELS, TWO_WAY
from dman_tf.config import ARCHITECTURE, Config
from dman_tf.runs.folder import WEIGHTS, Run

# What one job said of its own files and machine, and the next does not inherit.
_PER_JOB = (
    "numbered_labels",
    "vote_lists",
    "limit",
    "dev_share",
    "balance",
    "snli_share",
    "member",
    "kernel",
    "precision",
)
_INPUTS = ("annotator", "word_vectors", "labels", "seed")


def fine_tuning(run: str | os.PathLike, recipe: Config | None = None) -> Config:
    """The configuration that trains on from `run`: its own recipe unless another is given."""
    old = Run.open(Path(run), "dman").config
    base = recipe or old.replace(**{key: getattr(Config(), key) for key in _PER_JOB})
    kept = {key: getattr(old, key) for key in (*ARCHITECTURE, *_INPUTS)}
    # Whether there are two labels or three is for the new pairs to say.
    return base.replace(init=run, **kept | ({"labels": LABELS} if old.labels == TWO_WAY else {}))


def starting_run(config: Config) -> Run | None:
    """The run that `config` starts from, if any. It must fit, and an encoder must have ended."""
    keys: tuple[str, ...]
    if config.init:
        run, keys = Run.open(Path(config.init), "dman"), ARCHITECTURE
        if run.members:
            raise InputError(f"{run.folder} is an ensemble; fine-tune one of its members")
        if run.config.is_plain != config.is_plain:
            raise InputError(
                f"{run.folder} was trained with the annotator {run.config.annotator}, and cannot "
                f"change to {config.annotator}, since only one of them gives tags"
            )
    elif config.has_pretrained_encoder:
        if not Run.is_in(Path(config.encoder)):
            raise InputError(
                f"there is no pre-trained encoder in {config.encoder}: run `make pretrain` first, "
                "or go without one by ENCODER=none or ENCODER=random (--encoder)"
            )
        run, keys = Run.open(Path(config.encoder), "dmp"), ("hidden",)
    else:
        return None
    if not run.is_finished and not (config.init and (run.folder / WEIGHTS).exists()):
        raise InputError(f"training in {run.folder} has not ended; run it again to resume")
    for key in keys:
        theirs, ours = getattr(run.config, key), getattr(config, key)
        if theirs != ours:
            advice = "leave that as it is" if config.init else "pre-train with the same --config"
            raise InputError(f"{run.folder} has {key}={theirs}, not {ours}; {advice}")
    return run

"""Starting a model from an earlier run: a pre-trained encoder, or a whole model to fine-tune."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from absl import logging

from data_prep.errors import InputError
from data_prep.vocabulary import UNKNOWN, Vocabulary
from dman_tf.config import ARCHITECTURE, Config
from dman_tf.runs import Run

if TYPE_CHECKING:
    from dman_tf.pair_model import PairModel

# What one job said of its own files and machine, and the next does not inherit.
_PER_JOB = ("numbered_labels", "limit", "snli_share", "member", "kernel", "precision")
_INPUTS = ("annotator", "word_vectors", "labels", "seed")


def fine_tuning(run: str | Path, recipe: Config | None = None) -> Config:
    """The configuration that trains on from `run`: its own recipe unless another is given."""
    old = Run.open(Path(run), "dman").config
    base = recipe or old.replace(**{key: getattr(Config(), key) for key in _PER_JOB})
    return base.replace(init=run, **{key: getattr(old, key) for key in (*ARCHITECTURE, *_INPUTS)})


def starting_run(config: Config) -> Run | None:
    """The run that `config` starts from, if any. It must have ended, and fit."""
    keys: tuple[str, ...]
    if config.init:
        run, keys = Run.open(Path(config.init), "dman"), ARCHITECTURE
        if run.members:
            raise InputError(f"{run.folder} is an ensemble; fine-tune one of its members")
    elif config.has_pretrained_encoder:
        if not Run.is_in(Path(config.encoder)):
            raise InputError(
                f"there is no pre-trained encoder in {config.encoder}: run `make pretrain` first, "
                "or go without one by ENCODER=none or ENCODER=random (--encoder)"
            )
        run, keys = Run.open(Path(config.encoder), "dmp"), ("hidden",)
    else:
        return None
    if not run.is_finished:
        raise InputError(f"training in {run.folder} has not ended; run it again to go on")
    for key in keys:
        theirs, ours = getattr(run.config, key), getattr(config, key)
        if theirs != ours:
            advice = "leave that as it is" if config.init else "pre-train with the same --config"
            raise InputError(f"{run.folder} has {key}={theirs}, not {ours}; {advice}")
    return run


def take_weights(run: Run, model: "PairModel", vocabulary: Vocabulary | None) -> None:
    weights = model.stored_weights()
    if not model.config.init:
        if run.config.word_dim != model.config.word_dim:
            raise InputError(f"{run.folder} has word_dim={run.config.word_dim}; use the same")
        run.read_weights({name: weights[name] for name in weights if name.startswith("encoder/")})
        return
    if vocabulary is None or not run.vocabulary().extended(vocabulary).has_entries_of(vocabulary):
        raise InputError("to fine-tune, pass the vocabulary that prepare() gave for this config")
    names = [name for name in weights if weights[name].trainable]
    if model.labels != run.config.labels:
        logging.warning(f"The labels differ from those of {run.folder}, so the last layer is new")
        names = [name for name in names if not name.startswith("classifier/")]
    for name, old in zip(names, run.read_arrays(names), strict=True):
        # A new character or tag starts as the unknown one that it was.
        new_rows = [UNKNOWN] * (weights[name].shape[0] - len(old))
        weights[name].assign(np.concatenate([old, old[new_rows]]))

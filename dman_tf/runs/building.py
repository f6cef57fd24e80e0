"""Models that start from a run, or go into one."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from absl import logging

from data_prep.errors import InputError
from data_prep.readers.labels import LABELS, TWO_WAY
from data_prep.vocabulary import UNKNOWN, Vocabulary
from dman_tf.config import Config
from dman_tf.models.dman import DMAN
from dman_tf.models.dmp import DMP
from dman_tf.models.ensemble import Ensemble
from dman_tf.models.optimizers import marker_optimizer, nli_optimizer
from dman_tf.models.pair_model import PairModel
from dman_tf.runs.folder import Run, claimed
from dman_tf.runs.graph import add_graph
from dman_tf.runs.starting import starting_run

_STATE = ("step", "is_ready", "temperature")  # which a fine-tuned model begins anew


def build_dman(
    config: Config, vocabulary: Vocabulary | None = None, layers: Mapping[str, Any] | None = None
) -> DMAN:
    """The paper's network as a compiled Keras model, for `fit`. `train` does the whole job.

        data = prepare(config, "train.csv", dev="dev.csv")
        model = build_dman(config, data.vocabulary)
        model.fit(data.dataset("train"), validation_data=data.dataset("dev"))

    Args:
        config: the model holds the weights of the run that `encoder` or `init` names. With no
            choice of encoder it can be inspected, but not trained.
        vocabulary: from `prepare`. Without one, it trains only if word_vectors="random".
        layers: your own Keras layers for "attention", "pooling" or "head". See docs/extending.md.
    """
    run = starting_run(config)
    if run and config.init:
        if layers:
            raise InputError("a model that is fine-tuned keeps its own layers; leave `layers` out")
        layers = run.facts.get("own_layers")
    model = DMAN.of(config, vocabulary, own_layers=layers)
    if run:
        if model.is_ready.numpy():
            run.check_vectors(vocabulary.origin if vocabulary else "")
        _take_model(run, model, vocabulary) if config.init else _take_encoder(run, model)
    if not config.encoder:
        model.is_ready.assign(0)
    model.compile_with(nli_optimizer(config))
    return model


def build_dmp(config: Config, vocabulary: Vocabulary | None = None) -> DMP:
    """A compiled marker model. Without a vocabulary it trains only if word_vectors="random"."""
    model = DMP.of(config, vocabulary)
    model.compile_with(marker_optimizer(config))
    return model


def save(model: PairModel, vocabulary: Vocabulary, folder: str | Path) -> None:
    """Write a model that was trained by `fit` as a run folder, for `load` or as an encoder."""
    if type(model) not in (DMAN, DMP, Ensemble):
        raise InputError(
            f"a run stores no code, so {type(model).__name__} would be loaded as another model; "
            "put your own layers in with build_dman(..., layers=...)"
        )
    if not np.array_equal(model.glove.table, vocabulary.word_vectors):
        raise InputError("this is not the vocabulary that the model was built with")
    with claimed(Path(folder), model.config):
        run = Run.create(Path(folder), model, vocabulary)
        run.write_weights(model.stored_weights())
        add_graph(run)
        run.finish({"steps": int(model.step.numpy())})


def _take_encoder(run: Run, model: DMAN) -> None:
    if run.config.word_dim != model.config.word_dim:
        raise InputError(f"{run.folder} has word_dim={run.config.word_dim}; use the same")
    weights = model.stored_weights()
    run.read_weights({name: weights[name] for name in weights if name.startswith("encoder/")})


def _take_model(run: Run, model: DMAN, vocabulary: Vocabulary | None) -> None:
    if vocabulary is None or not run.vocabulary.extended(vocabulary).has_entries_of(vocabulary):
        raise InputError("to fine-tune, pass the vocabulary that prepare() gave for this config")
    skipped, (arrays, _) = _STATE, run.read_arrays()
    if (run.config.labels, model.labels) == (LABELS, TWO_WAY) and "classifier/bias" in arrays:
        arrays |= _in_two_ways(arrays["classifier/kernel"], arrays["classifier/bias"])
    elif model.labels != run.config.labels:
        logging.warning(f"The labels differ from those of {run.folder}, so the last layer is new")
        skipped = (*_STATE, "classifier")  # type: ignore[assignment]
    for name, weight in model.stored_weights().items():
        if name.partition("/")[0] not in skipped:
            old = arrays[name]
            if name.endswith("/table"):  # a new character or tag starts as the unknown that it was
                old = np.concatenate([old, old[[UNKNOWN] * (weight.shape[0] - len(old))]])
            weight.assign(old)


def _in_two_ways(kernel: np.ndarray, bias: np.ndarray) -> dict[str, np.ndarray]:
    """A last layer that sets entailment against the rest about as the three-way one did.

    The likelier of two logits lies above their mean. On dev, adding one best made up for that.
    """
    merging = np.array([[1, 0], [0, 0.5], [0, 0.5]], np.float32)
    return {"classifier/kernel": kernel @ merging, "classifier/bias": bias @ merging + [0, 1]}

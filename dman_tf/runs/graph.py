"""Giving a run the ONNX graph that predicts for it without TensorFlow."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from absl import logging

from data_prep.batches import NLI_SIDES, Batcher
from data_prep.errors import InputError
from data_prep.processes import cores
from dman_tf.runs.folder import Run
from dman_tf.runs.restoring import portable

_MOST_LOST = 0.002  # of dev accuracy, to int8


class Dev(NamedTuple):
    pairs: Batcher
    score: Callable[[np.ndarray], float]  # of probabilities
    accuracy: float  # the model's own score


def add_graph(run: Run, dev: Dev | None = None) -> None:
    """It is in int8 only if that is seen to keep the model's accuracy on `dev`.

    Only `plain` models get one. Taggers are slower than TensorFlow, and own layers may not convert.
    """
    if not run.config.is_plain or run.facts["kind"] != "dman" or "own_layers" in run.facts:
        return
    from dman_tf.graphs.conversion import convert, finish  # slow to import
    from dman_tf.graphs.runtime import Graph

    try:
        converted = convert(portable(run), _input_specs(run.config.word_characters))
    except InputError as error:
        logging.warning(f"{run.folder} will predict with TensorFlow, since {error}")
        return
    facts: dict[str, Any] = {}
    if dev:
        rounded = finish(converted, "int8")
        with ThreadPoolExecutor(cores()) as threads:
            graph = Graph(rounded, run.vocabulary.word_vectors)
            kept = dev.score(dev.pairs.map_inputs(graph, threads.map))
        facts["int8_dev_accuracy"] = kept
        logging.info(f"Dev accuracy is {kept:.2%} in int8, and {dev.accuracy:.2%} in float32")
        if round(dev.accuracy - kept, 9) <= _MOST_LOST:
            return run.write_graph(rounded, precision="int8", **facts)
    run.write_graph(finish(converted, "float32"), precision="float32", **facts)


def _input_specs(word_characters: int) -> dict[str, tf.TensorSpec]:
    specs = {
        "words": tf.TensorSpec([None, None], tf.int32),
        "characters": tf.TensorSpec([None, None, word_characters], tf.int32),
        "match": tf.TensorSpec([None, None, 3]),
    }
    return {f"{side}_{name}": spec for side in NLI_SIDES for name, spec in specs.items()}

"""Giving a run the ONNX graph that predicts for it without TensorFlow."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import tensorflow as tf
from absl import logging

from data_prep.batches import NLI_SIDES, Batcher
from data_prep.errors import InputError
from data_prep.processes import cores
from dman_tf.graphs.conversion import convert, finish
from dman_tf.graphs.runtime import Graph
from dman_tf.runs.folder import Run

_MOST_LOST = 0.002  # of dev accuracy, to int8


def write_graph(run: Run, model: Any, dev: Batcher | None = None, accuracy: float = 0) -> None:
    """It is in int8 only if that is seen to keep the model's `accuracy` on `dev`."""
    try:
        converted = convert(model, _input_specs(run.config.word_characters))
    except InputError as error:
        logging.warning(f"{run.folder} will predict with TensorFlow, since {error}")
        return
    facts: dict[str, Any] = {}
    if dev:
        rounded = finish(converted, "int8")
        with ThreadPoolExecutor(cores()) as threads:
            graph = Graph(rounded, run.vocabulary.word_vectors)
            chosen = dev.map_inputs(graph, threads.map).argmax(1)
        facts["int8_dev_accuracy"] = kept = float(np.mean(chosen == dev.pairs.labels))
        logging.info(f"Dev accuracy is {kept:.2%} in int8, and {accuracy:.2%} in float32")
        if round(accuracy - kept, 9) <= _MOST_LOST:
            return run.write_graph(rounded, precision="int8", **facts)
    run.write_graph(finish(converted, "float32"), precision="float32", **facts)


def _input_specs(word_characters: int) -> dict[str, tf.TensorSpec]:
    specs = {
        "words": tf.TensorSpec([None, None], tf.int32),
        "characters": tf.TensorSpec([None, None, word_characters], tf.int32),
        "match": tf.TensorSpec([None, None, 3]),
    }
    return {f"{side}_{name}": spec for side in NLI_SIDES for name, spec in specs.items()}

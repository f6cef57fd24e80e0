"""Tensor signatures with free batch sizes and lengths, so that a function is traced once."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from data_prep.batches import Batcher


def free_signature(data: Any) -> Any:
    """Of inputs, or of a tuple of inputs, targets and weights. Only inputs have lengths."""
    if isinstance(data, list):  # of batches
        return list(map(free_signature, data))
    if not isinstance(data, tuple):
        return tf.nest.map_structure(partial(_spec, free=2), data)
    return (free_signature(data[0]), *tf.nest.map_structure(partial(_spec, free=1), data[1:]))


def batch_signature(batcher: Batcher) -> tuple[Any, Any]:
    """Of (inputs, targets)."""
    row = np.zeros(1, int)
    return free_signature((batcher.inputs(row), batcher.targets(row)))


def traced(model: Callable[..., Any]) -> Callable[..., Any]:
    """`model(inputs)` as one graph, which is traced at the first call."""
    graphs: list[Callable[..., Any]] = []

    def call(inputs: Any) -> Any:
        if not graphs:
            signature = [free_signature(inputs)]
            graphs.append(tf.function(lambda x: model(x), signature, autograph=False))
        return graphs[0](inputs)

    return call


def traced_once(step: Any) -> Any:
    """Keras would trace `step` again, for seconds, as the batch size and each length first varied.
    A call takes any trace that fits, so this makes one that fits all."""
    if not hasattr(step, "get_concrete_function"):
        return step

    def call(data: Any) -> Any:
        if all(isinstance(part, tf.Tensor) for part in tf.nest.flatten(data)):
            step.get_concrete_function(free_signature(data))
        return step(data)

    return call


def _spec(array: Any, free: int) -> tf.TensorSpec:
    shape = [None if axis < free else size for axis, size in enumerate(array.shape)]
    return tf.TensorSpec(shape, array.dtype)

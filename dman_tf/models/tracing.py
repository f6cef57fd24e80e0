"""Tracing a function once, for every batch size and length."""

from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import tensorflow as tf

from data_prep.batches import Batcher
from dman_tf.models.keras_private import forgetting_gradients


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


def traced(model: Callable[..., Any], eager_calls: int = 0) -> Callable[..., Any]:
    """`model(inputs)` as one graph, which is traced once `eager_calls` have gone without."""
    graph, calls = None, count()

    def call(inputs: Any) -> Any:
        nonlocal graph
        if graph is None:
            if next(calls) < eager_calls:
                return model(inputs)
            graph = as_graph(lambda x: model(x), free_signature(inputs))
        return graph(inputs)

    return call


def as_graph(function: Callable[[Any], Any], signature: Any) -> Callable[[Any], Any]:
    """Traced now. It is freed when it is dropped, and cannot itself be differentiated."""
    graph = tf.function(function, [signature], autograph=False)
    with forgetting_gradients():
        graph.get_concrete_function()
    return graph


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

"""Tensor signatures with free batch sizes and lengths, so that a function is traced once."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from data_prep.batches import Batcher


def input_signature(inputs: dict[str, np.ndarray]) -> dict[str, tf.TensorSpec]:
    return {name: tf.TensorSpec([None, None, *a.shape[2:]], a.dtype) for name, a in inputs.items()}


def batch_signature(batcher: Batcher) -> tuple[Any, Any]:
    """Of (inputs, targets)."""
    row = np.zeros(1, int)
    targets = tf.nest.map_structure(
        lambda array: tf.TensorSpec([None, *array.shape[1:]], array.dtype), batcher.targets(row)
    )
    return input_signature(batcher.inputs(row)), targets


def traced(model: Callable[..., Any], example: dict[str, np.ndarray]) -> Callable[..., Any]:
    return tf.function(
        lambda inputs: model(inputs), input_signature=[input_signature(example)], autograph=False
    )

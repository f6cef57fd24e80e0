"""Batches as a `tf.data.Dataset`, for Keras's `fit`, `evaluate` and `predict`."""

from collections.abc import Callable
from functools import lru_cache
from itertools import count

import numpy as np
import tensorflow as tf

from data_prep.batches import Batcher
from dman_tf.models.tracing import batch_signature


def as_dataset(batcher: Batcher, epoch_rows: Callable[[int], list[np.ndarray]]) -> tf.data.Dataset:
    """Each pass takes the next epoch's batches.

    `Dataset.from_generator` would do, but it changes malloc's settings for the whole process.
    """
    rows, epochs, signature = lru_cache(2)(epoch_rows), count(), batch_signature(batcher)
    specs = tf.nest.flatten(signature)

    def arrays(epoch: np.int64, number: np.int64) -> list[np.ndarray]:
        batch = rows(int(epoch))[number]
        return tf.nest.flatten((batcher.inputs(batch), batcher.targets(batch)))

    @tf.autograph.experimental.do_not_convert
    def tensors(epoch: tf.Tensor, number: tf.Tensor) -> tuple:
        flat = tf.numpy_function(arrays, [epoch, number], [spec.dtype for spec in specs])
        shaped = [tf.ensure_shape(part, spec.shape) for part, spec in zip(flat, specs, strict=True)]
        return tf.nest.pack_sequence_as(signature, shaped)

    @tf.autograph.experimental.do_not_convert
    def one_pass(_: tf.Tensor) -> tf.data.Dataset:
        epoch = tf.reshape(tf.numpy_function(lambda: np.int64(next(epochs)), [], tf.int64), [])
        return tf.data.Dataset.zip(tf.data.Dataset.from_tensors(epoch).repeat(), numbers)

    numbers = tf.data.Dataset.range(len(rows(0)))
    dataset = tf.data.Dataset.range(1).flat_map(one_pass).map(tensors)
    return dataset.apply(tf.data.experimental.assert_cardinality(len(rows(0)))).prefetch(2)

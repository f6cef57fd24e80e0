"""The word features of Section 4.1."""

from typing import Any

import keras
import tensorflow as tf

from dman_tf.layers.base import Layer
from dman_tf.layers.packing import take


class Lookup(Layer):
    """A table that is filled from a vocabulary: GloVe (frozen), or skip-gram tag vectors."""

    def __init__(self, rows: int, width: int, frozen: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self.shape, self.frozen = (rows, width), frozen
        self.output_shape = (None, None, width)

    def build(self, input_shape: object = None) -> None:
        self.table = self.add_weight(self.shape, "zeros", trainable=not self.frozen, name="table")

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.gather(self.table.value, ids) if self.frozen else take(self.table, ids)


class CharCNN(Layer):
    """A convolution over each word's characters, with ReLU and max-pooling."""

    def __init__(self, characters: int, dim: int, filters: int, width: int, **options: Any) -> None:
        super().__init__(**options)
        self.characters, self.dim, self.filters, self.width = characters, dim, filters, width
        self.output_shape = (None, None, filters)

    def build(self, input_shape: object = None) -> None:
        like_glove = keras.initializers.RandomNormal(0, 0.3, self.seed_for("table"))
        self.table = self.add_weight((self.characters, self.dim), like_glove, name="table")
        self.kernel = self.add_kernel("kernel", self.width * self.dim, self.filters)
        self.bias = self.add_weight((self.filters,), "zeros", name="bias")

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        """[words, characters] to [words, filters]."""
        places = ids.shape[1] - self.width + 1
        windows = tf.stack([ids[:, place : place + self.width] for place in range(places)])
        flat = tf.reshape(take(self.table, tf.reshape(windows, [-1])), [-1, self.kernel.shape[0]])
        responses = tf.reshape(flat @ self.kernel, [places, -1, self.filters])
        return tf.nn.relu(tf.reduce_max(responses, 0) + self.bias)

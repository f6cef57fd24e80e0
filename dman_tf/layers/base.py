"""What all the layers share."""

import zlib
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from dman_tf.layers.placeholders import is_converting, placeholder


class Layer(keras.layers.Layer):
    """Stays in float32 under any global policy, and draws its first weights from a seed.

    `gains` scale a kernel's first weights: one for each equal part of its input.
    """

    output_shape: tuple[Any, ...]  # for `summary`, as if tokens were padded

    def __init__(
        self, name: str | None = None, seed: int = 0, gains: Sequence[float] = (1,), **options: Any
    ) -> None:
        super().__init__(name=name, **(options | {"dtype": "float32"}))
        self.seed, self.gains = seed, tuple(gains)
        # Shapes follow the data, so XLA would compile anew for each batch. It also rules out cuDNN.
        self.supports_jit = False

    def seed_for(self, part: str) -> int:
        return zlib.crc32(f"{self.seed}/{self.name}/{part}".encode()) >> 1

    def add_kernel(self, name: str, *shape: int) -> keras.Variable:
        glorot = keras.initializers.GlorotUniform(self.seed_for(name))
        gain = np.repeat(np.array(self.gains, np.float32), shape[0] // len(self.gains))[:, None]
        return self.add_weight(shape, lambda *_, **__: gain * glorot(shape), name=name)


def product(left: tf.Tensor, right: tf.Tensor, precision: str, **options: bool) -> tf.Tensor:
    """A matrix product that is taken in `precision` and returned in float32."""
    if is_converting():
        return placeholder("Product", [left, right], tf.TensorSpec([None, right.shape[1]]))
    result = tf.matmul(tf.cast(left, precision), tf.cast(right, precision), **options)
    return tf.cast(result, tf.float32)

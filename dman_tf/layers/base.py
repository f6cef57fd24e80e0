"""What all the layers share."""

import zlib
from typing import Any

import keras
import tensorflow as tf


class Layer(keras.layers.Layer):
    """Stays in float32 under any global policy, and draws its first weights from a seed."""

    output_shape: tuple[int | None, ...]  # for `summary`, as if tokens were padded

    def __init__(self, name: str | None = None, seed: int = 0, **options: Any) -> None:
        super().__init__(name=name, **(options | {"dtype": "float32"}))
        self.seed = seed
        # Shapes follow the data, so XLA would compile anew for each batch. It also rules out cuDNN.
        self.supports_jit = False

    def seed_for(self, part: str) -> int:
        return zlib.crc32(f"{self.seed}/{self.name}/{part}".encode()) >> 1

    def add_kernel(self, name: str, *shape: int) -> keras.Variable:
        initializer = keras.initializers.GlorotUniform(self.seed_for(name))
        return self.add_weight(shape, initializer, name=name)


def product(left: tf.Tensor, right: tf.Tensor, precision: str, **options: bool) -> tf.Tensor:
    """A matrix product that is taken in `precision` and returned in float32."""
    result = tf.matmul(tf.cast(left, precision), tf.cast(right, precision), **options)
    return tf.cast(result, tf.float32)

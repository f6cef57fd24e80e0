"""The output layers."""

from typing import Any

import tensorflow as tf

from dman_tf.layers.base import Layer


class Linear(Layer):
    """The linear function of Eq. 4 and 12, before the softmax."""

    def __init__(self, units: int, **options: Any) -> None:
        super().__init__(**options)
        self.units, self.output_shape = units, (None, units)

    def build(self, input_shape: tuple[None, int]) -> None:
        self.kernel = self.add_kernel("kernel", input_shape[1], self.units)
        self.bias = self.add_weight((self.units,), "zeros", name="bias")

    def call(self, features: tf.Tensor) -> tf.Tensor:
        return features @ self.kernel + self.bias

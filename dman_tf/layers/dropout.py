"""Dropout whose rate and masks follow from the training step."""

from typing import Any

import tensorflow as tf

from dman_tf.layers.base import Layer

_LEVELS = 2**16


def step_seed(seed: int, step: tf.Tensor) -> tf.Tensor:
    """A seed for stateless random operations that differs by step and by replica."""
    context = tf.distribute.get_replica_context()
    replica = tf.cast(context.replica_id_in_sync_group if context else 0, tf.int64)
    return tf.stack([replica * 2**32 + seed, tf.cast(step, tf.int64)])


class DecayingDropout(Layer):
    """Keeps a value with probability `keep * decay ** (step // decay_steps)` (Section 5.2)."""

    def __init__(
        self, keep: float, decay: float = 1, decay_steps: int = 1, floor: float = 0, **options: Any
    ) -> None:
        super().__init__(**options)
        self.keep, self.decay, self.decay_steps, self.floor = keep, decay, decay_steps, floor
        self.output_shape = (None, None)
        self.build(self.output_shape)

    def build(self, input_shape: object) -> None:
        """It has no weights."""

    def keep_probability(self, step: tf.Tensor) -> tf.Tensor:
        decays = tf.cast(tf.convert_to_tensor(step) // self.decay_steps, tf.float32)
        return tf.maximum(self.keep * self.decay**decays, max(self.floor, 1 / _LEVELS))

    def call(
        self, values: tf.Tensor, step: tf.Tensor, site: str = "", training: bool = False
    ) -> tf.Tensor:
        """`site` names the place in the model, so that each place has masks of its own."""
        if not training or self.keep == self.decay == 1:
            return values
        # Sixteen bits a value are plenty, and a quarter of the cost of 64.
        size, seed = tf.size(values), step_seed(self.seed_for(site), step)
        bits = tf.random.stateless_uniform(
            [size // 4 + 1], seed, None, None, tf.int64, alg="philox"
        )
        draws = tf.reshape(tf.reshape(tf.bitcast(bits, tf.int16), [-1])[:size], tf.shape(values))
        levels = tf.round(self.keep_probability(step) * _LEVELS)
        is_kept = draws <= tf.cast(levels - 1 - _LEVELS // 2, tf.int16)
        return values * (tf.cast(is_kept, tf.float32) * (_LEVELS / levels))

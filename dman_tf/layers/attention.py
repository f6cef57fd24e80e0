"""The interaction layer of Section 4.2."""

from typing import Any, assert_never

import numpy as np
import tensorflow as tf

from dman_tf.config import Attention, Similarity
from dman_tf.layers.base import Layer, product
from dman_tf.layers.packing import Packing, add_into, take
from dman_tf.layers.pairing import PaddedPairs, over_pairs


class SimilarityAttention(Layer):
    """Eq. 6-8: for each token, the other sentence's tokens weighted by their similarity to it."""

    def __init__(
        self, similarity: Similarity = "paper", attention: Attention = "raw", **options: Any
    ) -> None:
        super().__init__(**options)
        self.similarity, self.attention = similarity, attention

    def build(self, input_shape: tuple[None, int]) -> None:
        """Every weight is made here, those of sub-layers too: the optimiser is built next."""
        width = input_shape[1]
        self.output_shape = (None, None, width)
        if self.similarity == "paper":
            # It starts as a dot product. From random signs, AdaDelta spends thousands of steps
            # before like words attend to each other. Raw sums must start small, but a softmax of
            # small scores would attend to every word alike.
            start = np.zeros(7 * width, np.float32)
            start[2 * width : 3 * width] = width**-0.5 if self.attention == "raw" else 1
            self.v1 = self.add_weight(start.shape, lambda *_, **__: start, name="v1")
        if self.similarity == "gated":  # a dot product at first
            self.gate = self.add_weight((4 * width, width), "zeros", name="gate")

    def call(self, packing: Packing, x: tf.Tensor, r_p: tf.Tensor, r_h: tf.Tensor) -> tf.Tensor:
        """[tokens, width] to [tokens, width]."""

        def attend(pairs: PaddedPairs) -> list[tf.Tensor]:
            p, u = pairs.p, pairs.u
            a = self.similarities(p, u, take(r_p, pairs.numbers), take(r_h, pairs.numbers))
            return [
                self.shares(a, pairs.u_mask) @ u,  # Eq. 7
                self.shares(tf.transpose(a, [0, 2, 1]), pairs.p_mask) @ p,  # Eq. 8
            ]

        return over_pairs(attend, packing, x)

    def similarities(self, p: tf.Tensor, u: tf.Tensor, r_p: tf.Tensor, r_h: tf.Tensor) -> tf.Tensor:
        """A of Eq. 6: [pairs, n, m].

        `p` is [pairs, n, width] and `u` [pairs, m, width], both zero past each sentence's end.
        `r_p` and `r_h` are [pairs, 2 * width]. There may be no pairs at all.
        """
        width, r = p.shape[-1], tf.concat([r_p, r_h], 1)
        match self.similarity:
            case "paper":  # term by term, so that the concatenation is never built
                v_p, v_u, v_pu, v_r = tf.split(self.v1, [width, width, width, 4 * width])
                of_p = _dot(p, v_p)[:, :, None]
                of_u = _dot(u, v_u)[:, None, :]
                of_r = _dot(r, v_r)[:, None, None]
                return tf.matmul(p * v_pu, u, transpose_b=True) + of_p + of_u + of_r
            case "dot":
                return tf.matmul(p, u, transpose_b=True)
            case "gated":  # added, r_p and r_h would cancel under a softmax; here they weigh p * u
                gate = tf.sigmoid(product(r * (4 * width) ** -0.5, self.gate, "float32"))
                return tf.matmul(p * 2 * gate[:, None], u, transpose_b=True)
        assert_never(self.similarity)

    def shares(self, a: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
        """How much each row of `a` takes of the other sentence, whose tokens `mask` marks."""
        match self.attention:
            case "raw":  # padding is zero, so it adds nothing
                return a
            case "softmax":
                return tf.nn.softmax(tf.where(mask[:, None], a, tf.float32.min))
        assert_never(self.attention)


class LocalInference(Layer):
    """Eq. 9: f([x; y; x - y; x * y]), where y is what x attends to."""

    def __init__(self, units: int, precision: str = "float32", **options: Any) -> None:
        super().__init__(**options)
        self.units, self.precision = units, precision
        self.output_shape = (None, None, units)

    def build(self, input_shape: tuple[None, int]) -> None:
        self.kernel = self.add_kernel("kernel", 4 * input_shape[1], self.units)
        self.bias = self.add_weight((self.units,), "zeros", name="bias")

    def call(self, x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
        w_x, w_y, w_difference, w_product = tf.split(self.kernel, 4)
        # The difference is linear in x and y, so it folds into their kernels.
        factors = ((x, w_x + w_difference), (y, w_y - w_difference), (x * y, w_product))
        total = tf.add_n([product(*pair, self.precision) for pair in factors])
        return tf.nn.relu(tf.nn.bias_add(total, self.bias))


class AttentionPooling(Layer):
    """Eq. 11: a weighted mean of each sentence, by v2 for premises and v3 for hypotheses."""

    def build(self, input_shape: tuple[None, int]) -> None:
        self.output_shape = (None, input_shape[1])
        self.v2 = self.add_kernel("v2", input_shape[1], 1)
        self.v3 = self.add_kernel("v3", input_shape[1], 1)

    def call(self, packing: Packing, x: tf.Tensor) -> list[tf.Tensor]:
        """[tokens, width] to the premises' and the hypotheses' [batch, width]."""
        return tf.split(packing.weighted_sums(x, self.shares(packing, x)), 2)

    def shares(self, packing: Packing, x: tf.Tensor) -> tf.Tensor:
        """[tokens, 1]: a softmax over each sentence."""
        sentence, count = packing.sentence, packing.sentence_count
        by_v2, by_v3 = tf.split(x @ tf.concat([self.v2, self.v3], 1), 2, 1)
        scores = tf.where(packing.is_premise, by_v2, by_v3)  # [tokens, 1]
        peaks = tf.stop_gradient(tf.math.unsorted_segment_max(scores, sentence, count))
        weights = tf.exp(scores - take(peaks, sentence))
        return weights / take(add_into(weights, sentence, count), sentence)


def _dot(x: tf.Tensor, v: tf.Tensor) -> tf.Tensor:
    """Along the last axis. `tf.tensordot` would send its shapes to a GPU and back."""
    return tf.reshape(tf.reshape(x, [-1, v.shape[0]]) @ v[:, None], tf.shape(x)[:-1])

"""The layout of a batch's tokens, with no padding."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import tensorflow as tf

from dman_tf.layers.hardware import on_host
from dman_tf.layers.placeholders import is_converting, placeholder

Sides = Sequence[tf.Tensor]  # a right-padded [batch, length, ...] array for each sentence of a pair


class Packing(NamedTuple):
    """Both sentences of every pair as the rows of one [tokens, width] matrix.

    Rows are time-major with the longest sentence first, so that a step of an LSTM is a slice.
    Sentences are numbered with all the premises before all the hypotheses.

    Every index is worked out once, on the host. A GPU would wait on a copy for each small step.
    """

    lengths: tf.Tensor  # [sentences]
    step_starts: tf.Tensor  # [steps + 1]: the first row of each time step
    sentence: tf.Tensor  # [tokens]
    position: tf.Tensor  # [tokens]
    mask: tf.Tensor  # [sentences, steps]
    cell: tf.Tensor  # [tokens]: the token's place in a flattened [sentences, steps]
    is_premise: tf.Tensor  # [tokens, 1]
    end_rows: tf.Tensor  # [2 * sentences]: every sentence's last row, then every first row
    mirror: tf.Tensor  # [tokens]: the row as far from its sentence's end as this from its start
    word: tf.Tensor  # [tokens]: which of the batch's distinct words this is
    mirrored_word: tf.Tensor  # [tokens]
    word_rows: tf.Tensor  # [words]: a row that holds each distinct word

    @classmethod
    @on_host
    def of(cls, words: Sides, characters: Sides | None = None) -> Self:
        """Word id 0 is padding. Tokens are the same word if their ids and characters agree."""
        is_token = tf.not_equal(_stack(words), 0)
        lengths = tf.reduce_sum(tf.cast(is_token, tf.int32), 1)
        is_valid = tf.equal(is_token, tf.sequence_mask(tf.maximum(lengths, 1), _width(is_token)))
        message = "each sentence needs a token, and its padding (id 0) on the right"
        with tf.control_dependencies([tf.debugging.Assert(tf.reduce_all(is_valid), [message])]):
            mask = tf.sequence_mask(tf.identity(lengths))

        order = tf.argsort(lengths, direction="DESCENDING", stable=True)
        position, rank = tf.unstack(
            tf.cast(tf.where(tf.transpose(tf.gather(mask, order))), "int32"), 2, 1
        )
        sentence = tf.gather(order, rank)
        step_sizes = tf.reduce_sum(tf.cast(mask, tf.int32), 0)
        step_starts = tf.concat([[0], tf.cumsum(step_sizes)], 0)
        mirror = tf.gather(step_starts, tf.gather(lengths, sentence) - 1 - position) + rank
        first_rows = tf.math.invert_permutation(order)

        identity = _pick(_stack(words), sentence, position)[:, None]
        if characters is not None:
            spelling = _pick(_stack(characters), sentence, position)
            identity = tf.concat([identity, tf.cast(spelling, identity.dtype)], 1)
        word_rows, word = distinct_rows(identity)
        return cls(
            lengths=lengths,
            step_starts=step_starts,
            sentence=tf.cast(sentence, tf.int64),  # as int32, a GPU would hand it back to the host
            position=position,
            mask=mask,
            cell=sentence * _width(mask) + position,
            is_premise=(sentence < tf.size(lengths) // 2)[:, None],
            end_rows=tf.concat([tf.gather(mirror, first_rows), first_rows], 0),
            mirror=mirror,
            word=word,
            mirrored_word=tf.gather(word, mirror),
            word_rows=word_rows,
        )

    @property
    def sentence_count(self) -> tf.Tensor:
        return tf.size(self.lengths)

    def join(self, sides: Sides) -> tf.Tensor:
        """Padded arrays to [tokens, ...]."""
        return _pick(_stack(sides), self.sentence, self.position)

    @on_host
    def by_token(self, sides: Sides) -> tf.Tensor:
        """As `join`, for the model's inputs."""
        return self.join(sides)

    @on_host
    def by_word(self, sides: Sides) -> tf.Tensor:
        """Padded inputs to [distinct words, ...], for features that depend on the word alone."""
        return tf.gather(self.join(sides), self.word_rows)

    def padded_words(self) -> tf.Tensor:
        """[sentences, steps]: each token's `word` counted from 1, and 0 for padding."""
        return tf.gather(self.word + 1, self._rows()) * tf.cast(self.mask, tf.int32)

    def mirrored(self, tokens: tf.Tensor) -> tf.Tensor:
        """Each sentence backwards. That is its own inverse, so its gradient needs no sum."""

        @tf.custom_gradient
        def flip(tokens: tf.Tensor) -> tuple[tf.Tensor, object]:
            return tf.gather(tokens, self.mirror), lambda grad: tf.gather(grad, self.mirror)

        return flip(tokens)

    def maxima(self, tokens: tf.Tensor) -> tf.Tensor:
        """[tokens, width] to [sentences, width]."""
        if is_converting():  # ONNX has no quick reduction of segments
            return tf.reduce_max(tf.gather(tokens, self._rows()), 1)
        return tf.math.unsorted_segment_max(tokens, self.sentence, self.sentence_count)

    def weighted_sums(self, tokens: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        """[tokens, width] and [tokens, 1] to [sentences, width]."""
        if is_converting():
            padded = tf.gather(tokens, self._rows())
            return tf.squeeze(tf.matmul(self.unpack(weights), padded, transpose_a=True), 1)
        return add_into(weights * tokens, self.sentence, self.sentence_count)

    def pack(self, padded: tf.Tensor) -> tf.Tensor:
        """[sentences, steps, width] to [tokens, width]."""
        return take(tf.reshape(padded, [-1, padded.shape[-1]]), self.cell)

    def unpack(self, tokens: tf.Tensor) -> tf.Tensor:
        """[tokens, width] to [sentences, steps, width], with zeros for padding."""
        flat = spread(tokens, self.cell, tf.size(self.mask))
        return tf.reshape(flat, [self.sentence_count, _width(self.mask), tokens.shape[-1]])

    def split(self, padded: tf.Tensor) -> list[tf.Tensor]:
        """[sentences, steps, ...] to the premises and the hypotheses, each cut to its longest."""
        sides = zip(tf.split(padded, 2), tf.split(self.lengths, 2), strict=True)
        return [side[:, : tf.reduce_max(lengths)] for side, lengths in sides]

    def _rows(self) -> tf.Tensor:
        """[sentences, steps]: each token's row. Padding repeats the first."""
        first_rows = self.end_rows[self.sentence_count :, None]
        return first_rows + self.step_starts[:-1] * tf.cast(self.mask, tf.int32)


def distinct_rows(rows: tf.Tensor) -> list[tf.Tensor]:
    """Where each distinct row of a matrix first is, and which of them each row is."""
    if is_converting():
        return placeholder("DistinctRows", [rows], [tf.TensorSpec([None], tf.int32)] * 2)
    distinct, numbers = tf.raw_ops.UniqueV2(x=rows, axis=[0])
    numbers, count = tf.reshape(numbers, [-1]), tf.shape(distinct)[0]
    return [tf.math.unsorted_segment_min(tf.range(tf.size(numbers)), numbers, count), numbers]


def take(table: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """`tf.gather` with a dense gradient, in which repeated rows add up."""

    @tf.custom_gradient
    def gather(table: tf.Tensor) -> tuple[tf.Tensor, object]:
        size = tf.shape(table)[0]
        return tf.gather(table, rows), lambda grad: tf.math.unsorted_segment_sum(grad, rows, size)

    return gather(tf.convert_to_tensor(table))


def add_into(values: tf.Tensor, rows: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """A segment sum. TensorFlow's own gradient takes several more steps, for negative rows."""

    @tf.custom_gradient
    def add(values: tf.Tensor) -> tuple[tf.Tensor, object]:
        return tf.math.unsorted_segment_sum(values, rows, size), lambda grad: tf.gather(grad, rows)

    return add(values)


def spread(values: tf.Tensor, rows: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """[size, width] of zeros, with each of `values` in a row of its own."""
    if is_converting():
        return placeholder("Spread", [values, rows, size], tf.TensorSpec([None, values.shape[1]]))
    return add_into(values, rows, size)


def _width(padded: tf.Tensor) -> tf.Tensor:
    return tf.shape(padded)[1]


def _stack(sides: Sides) -> tf.Tensor:
    """[2 * batch, longest, ...]"""
    if len(sides) == 1:
        return sides[0]
    width = tf.maximum(*map(_width, sides))
    padded = []
    for side in sides:
        padding = [[0, 0], [0, width - _width(side)], *[[0, 0]] * (len(side.shape) - 2)]
        padded.append(tf.ensure_shape(tf.pad(side, padding), [None, None, *side.shape[2:]]))
    return tf.concat(padded, 0)


def _pick(padded: tf.Tensor, sentence: tf.Tensor, position: tf.Tensor) -> tf.Tensor:
    flat = tf.reshape(padded, [-1, *padded.shape[2:]])
    return take(flat, tf.cast(sentence, tf.int32) * _width(padded) + position)

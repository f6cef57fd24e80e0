"""Packed tokens as padded pairs, which the attention needs for its batched products."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import tensorflow as tf

from dman_tf.layers.hardware import on_host
from dman_tf.layers.packing import Packing, spread, take


class PaddedPairs(NamedTuple):
    """Some of a batch's pairs. Each side is padded with zeros to its own longest."""

    numbers: tf.Tensor  # [pairs]: their places in the batch
    p: tf.Tensor  # [pairs, n, width]
    u: tf.Tensor  # [pairs, m, width]
    p_mask: tf.Tensor  # [pairs, n]
    u_mask: tf.Tensor  # [pairs, m]


def over_pairs(
    function: Callable[[PaddedPairs], Sequence[tf.Tensor]], packing: Packing, x: tf.Tensor
) -> tf.Tensor:
    """[tokens, width] to [tokens, width], by a function that returns a new `p` and `u`.

    Pairs of over twice the mean length are padded apart, so that they swell no others.
    """
    width = x.shape[-1]
    cells, sizes, groups = _layout(packing)
    blocks = tf.split(spread(x, cells, tf.reduce_sum(sizes)), sizes, num=4)
    results: list[tf.Tensor] = []
    for group, (numbers, *masks) in enumerate(groups):
        sides = [
            tf.reshape(blocks[2 * group + side], [*tf.unstack(on_host(tf.shape)(mask), 2), width])
            for side, mask in enumerate(masks)
        ]
        results += function(PaddedPairs(numbers, *sides, *masks))
    return take(tf.concat([tf.reshape(side, [-1, width]) for side in results], 0), cells)


@on_host
def _layout(packing: Packing) -> tuple[tf.Tensor, tf.Tensor, list[list[tf.Tensor]]]:
    """Each token's place, each block's size, and each group's pair numbers and two masks."""
    batch = packing.sentence_count // 2
    lengths = tf.reshape(packing.lengths, [2, batch])
    longer = tf.reduce_max(lengths, 0)
    is_long = tf.cast(longer * batch > 2 * tf.reduce_sum(longer), tf.int32)
    groups = [tf.cast(tf.where(tf.equal(is_long, n))[:, 0], tf.int32) for n in range(2)]

    # Four padded blocks lie end to end: each group's premises, then its hypotheses.
    block = tf.concat([2 * is_long, 2 * is_long + 1], 0)  # [sentences]
    longest = tf.maximum(tf.math.unsorted_segment_max(packing.lengths, block, 4), 1)
    order, room = tf.argsort(block, stable=True), tf.gather(longest, block)
    starts = tf.cumsum(tf.gather(room, order), exclusive=True)
    starts = tf.gather(starts, tf.math.invert_permutation(order))
    cells = tf.gather(starts, packing.sentence) + packing.position

    def mask(group: int, side: int) -> tf.Tensor:
        return tf.sequence_mask(tf.gather(lengths[side], groups[group]), longest[2 * group + side])

    described = [[groups[group], mask(group, 0), mask(group, 1)] for group in range(2)]
    return cells, tf.math.unsorted_segment_sum(room, block, 4), described

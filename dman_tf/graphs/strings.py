"""The few operations on strings that an export needs, for TensorFlow and for ONNX."""

import re
from collections.abc import Mapping

import tensorflow as tf

from dman_tf.layers.placeholders import is_converting, placeholder

_BREAK = b"\xff"  # which UTF-8 never holds
_TEXTS, _NUMBERS = tf.TensorSpec([None], tf.string), tf.TensorSpec([None], tf.int32)


def find(texts: tf.Tensor, pattern: str) -> tf.Tensor:
    """[texts] to [texts, matches], padded with at least one empty string."""
    if is_converting():
        return placeholder("Find", [texts], tf.TensorSpec([None, None], tf.string), pattern=pattern)
    marked = tf.strings.regex_replace(texts, f"({pattern})|(?s:.)", rb"\1" + _BREAK)
    pieces = tf.strings.split(marked, _BREAK)
    found = tf.ragged.boolean_mask(pieces, tf.strings.length(pieces) > 0).to_tensor("")
    return tf.pad(found, [[0, 0], [0, 1]], constant_values="")


def distinct(strings: tf.Tensor) -> list[tf.Tensor]:
    """The distinct strings in order of appearance, and which of them each string is."""
    if is_converting():
        return placeholder("Distinct", [strings], [_TEXTS, _NUMBERS])
    return list(tf.unique(strings))


class Table(tf.Module):
    """Strings to numbers."""

    def __init__(self, entries: Mapping[str, int], default: int) -> None:
        super().__init__()
        keys, values = tf.constant(list(entries), tf.string), tf.constant(list(entries.values()))
        self.table = tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(keys, values), default
        )
        self._attributes = lambda: {  # behind a call, or TensorFlow would try to store them too
            "keys": list(entries),
            "values": list(entries.values()),
            "default": default,
        }

    def __call__(self, strings: tf.Tensor) -> tf.Tensor:
        if is_converting():
            numbers = tf.TensorSpec(strings.shape, tf.int32)
            return placeholder("Number", [strings], numbers, **self._attributes())
        return self.table[strings]


class Replacer(tf.Module):
    """Cuts texts into pieces that match `piece`, and replaces those that are among the keys."""

    def __init__(self, replacements: Mapping[str, str], piece: str = "") -> None:
        super().__init__()
        self.piece = piece or "|".join([*map(re.escape, replacements), "(?s:.)"])
        self.numbers = Table({old: n for n, old in enumerate(replacements)}, -1)
        self.replacements = tuple(replacements.values())

    def __call__(self, texts: tf.Tensor) -> tf.Tensor:
        pieces = find(texts, self.piece)
        numbers = self.numbers(pieces)
        new = tf.gather(tf.constant(self.replacements), tf.maximum(numbers, 0))
        pieces = tf.where(numbers < 0, pieces, new)
        if is_converting():
            return placeholder("Join", [pieces], _TEXTS)
        return tf.strings.reduce_join(pieces, 1)

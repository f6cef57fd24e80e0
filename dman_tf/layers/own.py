"""A user's own Keras layer in place of the attention, the pooling or the head.

It sees ordinary padded tensors. A run stores its registered name and its arguments, never its code.
"""

import json
from collections.abc import Mapping
from typing import Any, ClassVar

import keras
import tensorflow as tf

from data_prep.errors import InputError
from dman_tf.layers.base import Layer
from dman_tf.layers.packing import Packing


class OwnLayer(Layer):
    """`layer` is a Keras layer, or what `description` gave."""

    PLACE: ClassVar[str]

    def __init__(self, layer: Any, **options: Any) -> None:
        super().__init__(**options)
        if not isinstance(layer, keras.Layer | Mapping):
            raise InputError(
                f"the {self.PLACE} must be an instance of a Keras layer, not {layer!r}"
            )
        self.layer = layer if isinstance(layer, keras.Layer) else _from_description(layer)

    def _sides(self, packing: Packing, x: tf.Tensor) -> list[tf.Tensor]:
        """p and u, then their masks."""
        return [*packing.split(packing.unpack(x)), *packing.split(packing.mask)]

    def _example(self, width: int) -> list[tf.Tensor]:
        """A call on these builds the layer, and any that it holds."""
        sides = [tf.ones([2, length, width]) for length in (4, 3)]
        return [*sides, *(tf.ones(side.shape[:2], tf.bool) for side in sides)]

    def _check(self, outputs: Any, *shapes: tuple[int, ...]) -> None:
        found = [tuple(output.shape) for output in tf.nest.flatten(outputs)]
        if found != list(shapes):
            raise InputError(
                f"{type(self.layer).__name__} gave the shapes {found} on an example, where the "
                f"{self.PLACE} needs {list(shapes)}"
            )


class OwnAttention(OwnLayer):
    """Eq. 6-8: `layer(p, u, p_mask, u_mask, r_p, r_h)` gives what p and what u attend to."""

    PLACE = "attention"

    def build(self, input_shape: tuple[None, int]) -> None:
        width = input_shape[1]
        outputs = self.layer(*self._example(width), *[tf.ones([2, 2 * width])] * 2)
        self._check(outputs, (2, 4, width), (2, 3, width))
        self.output_shape = (None, None, width)

    def call(self, packing: Packing, x: tf.Tensor, r_p: tf.Tensor, r_h: tf.Tensor) -> tf.Tensor:
        attended = packing.join(self.layer(*self._sides(packing, x), r_p, r_h))
        return tf.ensure_shape(tf.cast(attended, tf.float32), x.shape)


class OwnPooling(OwnLayer):
    """Eq. 11: `layer(p, u, p_mask, u_mask)` gives a vector for each side, of any one width."""

    PLACE = "pooling"

    def build(self, input_shape: tuple[None, int]) -> None:
        outputs = self.layer(*self._example(input_shape[1]))
        width = tf.nest.flatten(outputs)[0].shape[-1]
        self._check(outputs, (2, width), (2, width))
        self.output_shape = (None, width)

    def call(self, packing: Packing, x: tf.Tensor) -> list[tf.Tensor]:
        sides = self.layer(*self._sides(packing, x))
        return [tf.ensure_shape(tf.cast(side, tf.float32), self.output_shape) for side in sides]


class OwnHead(OwnLayer):
    """Eq. 12: `layer(features)` gives the logits."""

    PLACE = "head"

    def __init__(self, layer: Any, units: int, **options: Any) -> None:
        super().__init__(layer, **options)
        self.units = units

    def build(self, input_shape: tuple[None, int]) -> None:
        self.width, self.output_shape = input_shape[1], (None, self.units)
        self._check(self.layer(tf.ones([2, self.width])), (2, self.units))

    def call(self, features: tf.Tensor) -> tf.Tensor:
        return tf.cast(self.layer(tf.ensure_shape(features, [None, self.width])), tf.float32)


def description(layer: keras.Layer) -> dict[str, Any]:
    name = keras.saving.get_registered_name(type(layer))
    if keras.saving.get_registered_object(name) is None:
        raise InputError(
            f"{name} cannot be stored: give it a class of your own, decorated with "
            "@keras.saving.register_keras_serializable()"
        )
    try:
        config = {k: v for k, v in layer.get_config().items() if k not in ("name", "dtype")}
        return {"class": name, "arguments": _plain(name, config)}
    except (NotImplementedError, TypeError):
        raise _not_plain(name) from None


def _from_description(described: Mapping[str, Any]) -> keras.Layer:
    """Only a class that this process has already registered: nothing is imported for a run."""
    kind = keras.saving.get_registered_object(described["class"])
    if not (isinstance(kind, type) and issubclass(kind, keras.Layer)):
        raise InputError(
            f"this model holds a layer of its own, {described['class']!r}, whose code is not "
            "stored with it; open it in Python, after defining or importing that class"
        )
    layer_class: Any = kind
    return layer_class.from_config(_plain(described["class"], described["arguments"]))


def _plain(name: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Keras would turn a dict with a `class_name` back into an object, perhaps by importing."""
    text = json.dumps(arguments)
    if '"class_name":' in text:
        raise _not_plain(name)
    return json.loads(text)


def _not_plain(name: str) -> InputError:
    return InputError(f"to be stored, {name} must take only numbers, text, or lists of them")

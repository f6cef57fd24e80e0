"""Stand-ins for the few operations that have ONNX kernels of their own, in `dman_tf/graphs/`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import tensorflow as tf

Call = tuple[str, dict[str, Any]]  # a kernel's name and attributes
_calls: ContextVar[list[Call] | None] = ContextVar("calls", default=None)


@contextmanager
def converting() -> Iterator[list[Call]]:
    """What is traced inside is for conversion to ONNX. TensorFlow cannot run it."""
    calls: list[Call] = []
    before = _calls.set(calls)
    try:
        yield calls
    finally:
        _calls.reset(before)


def is_converting() -> bool:
    return _calls.get() is not None


def placeholder(kernel: str, inputs: Sequence[tf.Tensor], results: Any, **attributes: Any) -> Any:
    """`results` is a `TensorSpec`, or a list of them.

    `PyFunc` serves because it takes any inputs and is never optimised away.
    """
    calls, specs = _calls.get(), tf.nest.flatten(results)
    assert calls is not None
    outputs = tf.raw_ops.PyFunc(
        input=list(map(tf.convert_to_tensor, inputs)),
        token=str(len(calls)),
        Tout=[s.dtype for s in specs],
    )
    calls.append((kernel, attributes))
    shaped = [tf.ensure_shape(out, spec.shape) for out, spec in zip(outputs, specs, strict=True)]
    return tf.nest.pack_sequence_as(results, shaped)

"""All that this package needs of Keras's and TensorFlow's private parts.

setup.py bounds Keras to the versions on which it is tested. If a hook were renamed, an override of
it would be passed over in silence, so importing this file checks that each is still there.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import keras
import tensorflow as tf
from tensorflow.python.framework import ops

_HOOKS = ("_maybe_symbolic_build", "_autoconvert_optionals")


def check_hooks(model_class: type = keras.Model) -> None:
    if missing := [name for name in _HOOKS if not hasattr(model_class, name)]:
        raise ImportError(
            f"Keras {keras.__version__} has no Model.{missing[0]}, which dman_tf needs; "
            "reinstall dman_tf to get a version of Keras that it supports"
        )


check_hooks()


class HookedModel(keras.Model):
    """Turns two private hooks into methods of our own."""

    def wrap_step(self, step: Any) -> Any:
        """Is given each traced step of `fit`, `evaluate` and `predict`."""
        return step

    def plain_batch(self, batch: Any) -> Any:
        """The batch as Keras's metrics will see it."""
        return batch

    def _autoconvert_optionals(self, step: Any) -> Any:
        return super()._autoconvert_optionals(self.wrap_step(step))

    def _maybe_symbolic_build(self, iterator: Any = None, data_batch: Any = None) -> None:
        """Under a strategy, Keras builds its metrics from the mean of the replicas' batches, in
        which ids have become floats. This gives it one replica's batch."""
        if self._distribute_strategy is None:
            return
        if iterator is not None:
            *_, batches = next(iter(iterator))
            data_batch = self.distribute_strategy.experimental_local_results(next(batches))[0]
        super()._maybe_symbolic_build(data_batch=self.plain_batch(data_batch))


def slot_index(optimizer: keras.optimizers.Optimizer, variable: Any) -> int:
    return optimizer._get_variable_index(variable)


def slot_handles(optimizer: keras.optimizers.Optimizer, variable: Any) -> list[tf.Tensor]:
    """The two running means that Adam or AdaDelta keeps for a variable."""
    if isinstance(optimizer, keras.optimizers.Adam):
        slots = (optimizer._momentums, optimizer._velocities)
    else:
        slots = (optimizer._accumulated_grads, optimizer._accumulated_delta_vars)
    return [slot[slot_index(optimizer, variable)].value.handle for slot in slots]


@contextmanager
def forgetting_gradients() -> Iterator[None]:
    """Tracing a `tf.custom_gradient` registers it for ever, and with it the graph's variables.
    A graph that nothing will differentiate again does not need that."""
    registry: dict[str, Callable] = ops._gradient_registry._registry
    before = set(registry)
    try:
        yield
    finally:
        for name in set(registry) - before:
            if name.startswith("CustomGradient"):
                registry.pop(name, None)

"""An LSTM's recurrence over packed tokens, with its own backward pass.

Autodiff would take a product for the recurrent kernel's gradient at each step, and add it up.
Here each step takes one product, and the kernel's gradient is one large product at the end.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import tensorflow as tf

from dman_tf.layers.base import product


class _Step(NamedTuple):
    """What the backward pass needs of a step, each [sentences still running, units]."""

    input_gate: tf.Tensor
    forget_gate: tf.Tensor
    candidate: tf.Tensor
    output_gate: tf.Tensor
    previous_cell: tf.Tensor
    squashed_cell: tf.Tensor


def lstm_states(
    projected: tf.Tensor, recurrent_kernel: tf.Tensor, step_starts: tf.Tensor, precision: str
) -> tf.Tensor:
    """[tokens, 4 * units] of projected inputs, bias included, to [tokens, units] of states."""

    @tf.custom_gradient
    def recur(projected: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        # Stopped, so that a tape does not set about differentiating the loops.
        projected, kernel = (
            tf.stop_gradient(projected),
            tf.stop_gradient(tf.cast(kernel, precision)),
        )
        forward, backward = _loops(kernel.shape[0], precision)
        states, history = forward(projected, kernel, step_starts)
        return states, lambda grad: backward(
            tf.convert_to_tensor(grad), states, history, kernel, step_starts
        )

    return recur(projected, tf.convert_to_tensor(recurrent_kernel))


@cache
def _loops(units: int, precision: str) -> tuple[Callable, Callable]:
    """Traced once for all LSTMs of a size. Eager calls run them as graphs too."""
    states, gates = (tf.TensorSpec([None, width]) for width in (units, 4 * units))
    shared = [tf.TensorSpec([units, 4 * units], precision), tf.TensorSpec([None], tf.int32)]
    history = [tf.TensorSpec([], tf.variant)] * len(_Step._fields)
    return (
        tf.function(_forward, [gates, *shared], autograph=False),
        tf.function(_backward, [states, states, history, *shared], autograph=False),
    )


def _forward(
    projected: tf.Tensor, kernel: tf.Tensor, starts: tf.Tensor
) -> tuple[tf.Tensor, list[tf.Tensor]]:
    units = kernel.shape[0]
    steps, rows_of = _steps(starts)

    def advance(step: tf.Tensor, gates: tf.Tensor, cell: tf.Tensor, logs: list) -> tuple:
        # Slices are copied a row at a time, and `tf.split` a value at a time.
        i, f, g, o = (tf.slice(gates, [0, n * units], [-1, units]) for n in range(4))
        i, f, g, o = tf.sigmoid(i), tf.sigmoid(f), tf.tanh(g), tf.sigmoid(o)
        new_cell = f * cell + i * g
        squashed = tf.tanh(new_cell)
        state = o * squashed
        values = (state, *_Step(i, f, g, o, cell, squashed))
        logs = [log.write(step, value) for log, value in zip(logs, values, strict=True)]
        return step + 1, state, new_cell, logs

    def body(step: tf.Tensor, state: tf.Tensor, cell: tf.Tensor, logs: list) -> tuple:
        inputs = rows_of(projected, step)
        running = tf.shape(inputs)[0]
        gates = product(state[:running], kernel, kernel.dtype) + inputs
        return advance(step, gates, cell[:running], logs)

    # The first step starts from zeros, so it needs no product.
    logs = [_log(steps, units) for _ in range(1 + len(_Step._fields))]
    first = advance(tf.constant(0), rows_of(projected, 0), tf.zeros([starts[1], units]), logs)
    *_, (states, *history) = _loop(lambda step, *_: step < steps, body, first)
    return states.concat(), [log.flow for log in history]


def _backward(
    grad: tf.Tensor,
    states: tf.Tensor,
    history: list[tf.Tensor],
    kernel: tf.Tensor,
    starts: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    units = kernel.shape[0]
    steps, rows_of = _steps(starts)
    transposed = tf.transpose(kernel)  # once: a product that transposes is a third slower

    def retreat(
        step: tf.Tensor, d_state: tf.Tensor, d_cell: tf.Tensor, log: tf.TensorArray
    ) -> tuple:
        i, f, g, o, previous_cell, squashed = (
            tf.raw_ops.TensorListGetItem(
                input_handle=values, index=step, element_shape=[-1, units], element_dtype=tf.float32
            )
            for values in history
        )
        d_state = d_state + rows_of(grad, step)
        d_cell = d_cell + tf.raw_ops.TanhGrad(y=squashed, dy=d_state * o)
        d_gates = [
            tf.raw_ops.SigmoidGrad(y=i, dy=d_cell * g),
            tf.raw_ops.SigmoidGrad(y=f, dy=d_cell * previous_cell),
            tf.raw_ops.TanhGrad(y=g, dy=d_cell * i),
            tf.raw_ops.SigmoidGrad(y=o, dy=d_state * squashed),
        ]
        joined = tf.concat(d_gates, 1)
        return step - 1, joined, d_cell * f, log.write(step, joined)

    def body(step: tf.Tensor, d_gates: tf.Tensor, d_cell: tf.Tensor, log: tf.TensorArray) -> tuple:
        # Sentences that end at this step get nothing from the one after.
        ended = tf.zeros([sizes[step] - tf.shape(d_cell)[0], units])
        d_state = tf.concat([product(d_gates, transposed, kernel.dtype), ended], 0)
        return retreat(step, d_state, tf.concat([d_cell, ended], 0), log)

    sizes = starts[1:] - starts[:-1]
    nothing = (tf.zeros([0, 4 * units]), tf.zeros([0, units]))
    *_, log = _loop(lambda step, *_: step >= 0, body, (steps - 1, *nothing, _log(steps, 4 * units)))
    d_projected = log.concat()

    # A row's previous state lies one step's size above it.
    later_rows = tf.range(starts[1], starts[-1])
    step_before = tf.searchsorted(starts, later_rows, side="right") - 2
    previous = tf.gather(states, later_rows - tf.gather(sizes, step_before))
    return d_projected, product(previous, d_projected[starts[1] :], kernel.dtype, transpose_a=True)


def _steps(starts: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor, tf.Tensor], tf.Tensor]]:
    return tf.size(starts) - 1, lambda tokens, step: tokens[starts[step] : starts[step + 1]]


def _log(steps: tf.Tensor, width: int) -> tf.TensorArray:
    return tf.TensorArray(
        tf.float32, steps, element_shape=[None, width], infer_shape=False, clear_after_read=False
    )


def _loop(condition: Callable, body: Callable, first: tuple) -> tuple:
    """A loop over (step, matrix, matrix, logs), in which the matrices change height."""
    step, *matrices, logs = first
    shapes = [tf.TensorShape([None, matrix.shape[1]]) for matrix in matrices]
    invariants = (step.shape, *shapes, tf.nest.map_structure(lambda _: tf.TensorShape(None), logs))
    return tf.while_loop(condition, body, first, invariants, parallel_iterations=1)

"""Keras optimisers on TensorFlow's fused kernels, clipping the gradient of the whole batch."""

from typing import Any

import keras
import tensorflow as tf

from dman_tf.config import Config
from dman_tf.models.keras_private import slot_handles, slot_index


class _WholeBatchClipping(keras.optimizers.Optimizer):
    """Keras clips each replica's gradient and then adds them, so that its update depends on the
    number of devices. This adds first."""

    def __init__(
        self, *arguments: Any, global_clipnorm: float | None = None, **options: Any
    ) -> None:
        super().__init__(*arguments, **options)
        self.batch_clipnorm = global_clipnorm

    def apply(self, grads: list[tf.Tensor | None], trainable_variables: Any = None) -> None:
        whole = [grad if grad is None else tf.convert_to_tensor(grad) for grad in grads]
        if self.batch_clipnorm:
            context = tf.distribute.get_replica_context()
            replicas = context.num_replicas_in_sync if context else 1
            present = [grad for grad in whole if grad is not None]
            present = context.all_reduce("SUM", present) if replicas > 1 else present
            clipped = tf.clip_by_global_norm(present, self.batch_clipnorm)[0]
            # Keras will add the replicas' gradients, so each gives its share.
            shares = iter([grad / replicas for grad in clipped] if replicas > 1 else clipped)
            whole = [grad if grad is None else next(shares) for grad in whole]
        super().apply(whole, trainable_variables)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"global_clipnorm": self.batch_clipnorm}


class _Averaging(_WholeBatchClipping):
    """Keeps a running mean of the weights over about the last `averaging` of the steps so far.

    Keras's own mean has a fixed span, which cannot suit both a hundred steps and a million.
    """

    def __init__(self, *arguments: Any, averaging: float = 0.0, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.averaging = averaging
        self.averages: list[keras.Variable] = []

    def build(self, variables: list[keras.Variable]) -> None:
        if not self.built:
            super().build(variables)
            if self.averaging:
                self.averages = [self.add_variable_from_reference(v, "mean") for v in variables]
                for mean, variable in zip(self.averages, variables, strict=True):
                    mean.assign(variable)  # it may be frozen at first

    def update_average(self, variable: tf.Variable) -> None:
        if self.averaging:
            mean = self.averages[slot_index(self, variable)]
            share = 1 / (1 + self.averaging * tf.cast(self.iterations, tf.float32))
            self.assign_add(mean, share * (variable - mean))

    def finalize_variable_values(self, var_list: list[keras.Variable]) -> None:
        super().finalize_variable_values(var_list)
        if self.averaging and self.iterations.numpy():
            for variable in var_list:
                variable.assign(self.averages[slot_index(self, variable)])

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"averaging": self.averaging}


@keras.saving.register_keras_serializable("dman_tf")
class SGD(_WholeBatchClipping, keras.optimizers.SGD):
    pass


@keras.saving.register_keras_serializable("dman_tf")
class Adadelta(_Averaging, keras.optimizers.Adadelta):
    def update_step(self, grad: tf.Tensor, variable: tf.Variable, learning_rate: Any) -> None:
        first, second = slot_handles(self, variable)
        tf.raw_ops.ResourceApplyAdadelta(
            var=variable.handle,
            accum=first,
            accum_update=second,
            lr=tf.convert_to_tensor(learning_rate),
            rho=self.rho,
            epsilon=self.epsilon,
            grad=grad,
        )
        self.update_average(variable)


@keras.saving.register_keras_serializable("dman_tf")
class Adam(_Averaging, keras.optimizers.Adam):
    def update_step(self, grad: tf.Tensor, variable: tf.Variable, learning_rate: Any) -> None:
        first, second = slot_handles(self, variable)
        step = tf.cast(self.iterations + 1, tf.float32)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=first,
            v=second,
            beta1_power=self.beta_1**step,
            beta2_power=self.beta_2**step,
            lr=tf.convert_to_tensor(learning_rate),
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=grad,
        )
        self.update_average(variable)


def nli_optimizer(config: Config) -> keras.optimizers.Optimizer:
    shared: dict[str, Any] = {
        "epsilon": config.epsilon,
        "global_clipnorm": config.clip_norm or None,
        "averaging": config.averaging,
    }
    if config.optimizer == "adam":
        return Adam(config.learning_rate or 4e-4, **shared)
    return Adadelta(config.learning_rate or 0.6, config.rho, **shared)


def marker_optimizer(config: Config) -> keras.optimizers.Optimizer:
    kind = Adam if config.dmp_optimizer == "adam" else SGD
    return kind(config.dmp_learning_rate, global_clipnorm=config.dmp_clip_norm or None)

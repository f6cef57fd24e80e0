"""Keras optimisers on TensorFlow's fused kernels, clipping the gradient of the whole batch."""

from typing import Any

import keras
import tensorflow as tf

from dman_tf.config import Config


class _WholeBatchClipping(keras.optimizers.Optimizer):
    """Keras clips each replica's gradient and then adds them, so that its update depends on the
    number of devices. This adds first."""

    def _clip_gradients(self, grads: list[tf.Tensor]) -> list[tf.Tensor]:
        grads = [tf.convert_to_tensor(grad) for grad in grads]
        if context := tf.distribute.get_replica_context():
            grads = context.all_reduce("SUM", grads)
        if self.global_clipnorm:
            return tf.clip_by_global_norm(grads, self.global_clipnorm)[0]
        return super()._clip_gradients(grads)

    def _all_reduce_sum_gradients(self, grads_and_vars: list[Any]) -> list[Any]:
        return grads_and_vars


@keras.saving.register_keras_serializable("dman_tf")
class SGD(_WholeBatchClipping, keras.optimizers.SGD):
    pass


@keras.saving.register_keras_serializable("dman_tf")
class Adadelta(_WholeBatchClipping, keras.optimizers.Adadelta):
    def update_step(self, grad: tf.Tensor, variable: tf.Variable, learning_rate: Any) -> None:
        index = self._get_variable_index(variable)
        tf.raw_ops.ResourceApplyAdadelta(
            var=variable.handle,
            accum=self._accumulated_grads[index].value.handle,
            accum_update=self._accumulated_delta_vars[index].value.handle,
            lr=tf.convert_to_tensor(learning_rate),
            rho=self.rho,
            epsilon=self.epsilon,
            grad=grad,
        )


@keras.saving.register_keras_serializable("dman_tf")
class Adam(_WholeBatchClipping, keras.optimizers.Adam):
    def update_step(self, grad: tf.Tensor, variable: tf.Variable, learning_rate: Any) -> None:
        index = self._get_variable_index(variable)
        step = tf.cast(self.iterations + 1, tf.float32)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].value.handle,
            v=self._velocities[index].value.handle,
            beta1_power=self.beta_1**step,
            beta2_power=self.beta_2**step,
            lr=tf.convert_to_tensor(learning_rate),
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=grad,
        )


def nli_optimizer(config: Config) -> keras.optimizers.Optimizer:
    shared = {"epsilon": config.epsilon, "global_clipnorm": config.clip_norm or None}
    if config.optimizer == "adam":
        return Adam(config.learning_rate or 4e-4, **shared)
    return Adadelta(config.learning_rate or 0.6, config.rho, **shared)


def marker_optimizer(config: Config) -> keras.optimizers.Optimizer:
    return SGD(config.dmp_learning_rate, global_clipnorm=config.dmp_clip_norm or None)

"""The train step, and what makes Keras's `fit`, `evaluate` and `predict` work with it."""

from collections.abc import Iterable, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from data_prep.errors import InputError
from data_prep.readers.labels import NO_LABEL
from dman_tf.models.calibration import fit_temperature
from dman_tf.models.keras_private import HookedModel
from dman_tf.models.objective import cross_entropy
from dman_tf.models.tracing import traced, traced_once


class Classifier(HookedModel):
    """A subclass gives `logits`, and perhaps `pair_losses`. Calling it gives probabilities."""

    def build(self, input_shape: object = None) -> None:
        # Not the optimiser's count, which starts again when a user compiles anew.
        self.step = self._add_state("step")
        # A weight, so that it follows the others through `save` and `load_weights`.
        self.is_ready = self._add_state("is_ready")
        self.temperature = self.add_weight((), "ones", trainable=False, name="temperature")

    @property
    def labels(self) -> tuple[str, ...]:
        raise NotImplementedError

    def logits(self, inputs: Any, training: bool) -> tf.Tensor:
        raise NotImplementedError

    def pair_losses(self, logits: tf.Tensor, targets: Any, training: bool) -> tf.Tensor:
        return cross_entropy(logits, gold_labels(targets))

    def call(self, inputs: Any, training: bool = False, as_logits: bool = False) -> tf.Tensor:
        """Only inside a call does Keras pass `training` to inner layers and gather their losses."""
        logits = self.logits(inputs, bool(training))
        return logits if as_logits else tf.nn.softmax(logits / self.temperature)

    def learn_from(self, data: Any) -> tuple[tf.Tensor, tf.Tensor]:
        """The one update: under `fit` or `train`, on one device or many."""
        inputs, targets, weights = _unpacked(data)
        with tf.GradientTape() as tape:
            logits = self(inputs, training=True, as_logits=True)
            loss = self.batch_loss(logits, targets, weights, training=True)
            # Replicas' gradients are added, so each gives its share of the mean.
            share = self.optimizer.scale_loss(loss / self.distribute_strategy.num_replicas_in_sync)
        variables = self.trainable_weights
        self.optimizer.apply(tape.gradient(share, variables), variables)
        self.step.assign_add(1)
        return loss, logits

    def batch_loss(
        self, logits: tf.Tensor, targets: Any, weights: Any, training: bool
    ) -> tf.Tensor:
        if self.loss is not None:  # the user's own, which Keras divides among replicas
            loss = self.compute_loss(None, gold_labels(targets), tf.nn.softmax(logits), weights)
            return loss * self.distribute_strategy.num_replicas_in_sync
        losses = self.pair_losses(logits, targets, training)
        losses *= 1.0 if weights is None else tf.cast(tf.reshape(weights, [-1]), tf.float32)
        penalties = (tf.cast(tf.reduce_sum(penalty), tf.float32) for penalty in self.losses)
        return sum(penalties, tf.reduce_mean(losses))

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        _, targets, weights = _unpacked(data)
        return self._measure(*self.learn_from(data), targets, weights)

    def test_step(self, data: Any) -> dict[str, tf.Tensor]:
        """Pairs with no gold label are not scored."""
        inputs, targets, weights = _unpacked(data)
        is_labelled = tf.not_equal(gold_labels(targets), NO_LABEL)
        logits, targets, weights = tf.nest.map_structure(
            lambda part: part if part is None else tf.boolean_mask(part, is_labelled),
            (self(inputs, training=False, as_logits=True), targets, weights),
        )
        loss = self.batch_loss(logits, targets, weights, training=False)
        return self._measure(
            tf.where(tf.reduce_any(is_labelled), loss, 0), logits, targets, weights
        )

    def fit(self, x: Any = None, y: Any = None, *arguments: Any, **options: Any) -> Any:
        """Keras's `fit`. It ends with `calibrate` if `validation_data=` is a finite dataset."""
        # Keras cannot find the class in targets that hold votes too.
        if options.get("class_weight") and (
            isinstance(x, tf.data.Dataset) or isinstance(y, Mapping)
        ):
            x = self._with_class_weights(x, y, options)
        self.temperature.assign(1)
        history, dev = super().fit(x, y, *arguments, **options), options.get("validation_data")
        if isinstance(dev, tf.data.Dataset) and dev.cardinality() > 0:
            self.calibrate(dev)
        return history

    def calibrate(self, batches: Iterable[Any]) -> float:
        """Fit the temperature that divides the logits, on held-out (inputs, targets)."""
        logits_of = traced(lambda inputs: self.logits(inputs, False))
        found = [(logits_of(inputs), gold_labels(targets)) for inputs, targets, *_ in batches]
        return self.calibrate_on(*map(np.concatenate, zip(*found, strict=True)))

    def calibrate_on(self, logits: np.ndarray, labels: np.ndarray) -> float:
        if (is_labelled := labels != NO_LABEL).any():
            self.temperature.assign(fit_temperature(logits[is_labelled], labels[is_labelled]))
        return float(self.temperature.numpy())

    def compile_with(self, optimizer: keras.optimizers.Optimizer) -> None:
        self.compile(optimizer, metrics=["accuracy"])
        optimizer.build(self.trainable_weights)  # unbuilt, it would skip being restored

    def make_train_function(self, force: bool = False) -> Any:
        if not self.is_ready.numpy():
            raise InputError(
                "this model has no word vectors or no encoder yet. Pass it the vocabulary from "
                "prepare() and set Config.encoder to a pre-training run; or ask for less by name, "
                "with word_vectors='random' and encoder='random' or 'none'"
            )
        # Keras would go on training a layer that was frozen after the last `fit`.
        trained = hash(tuple(map(id, self.trainable_weights)))
        force, self._trained = force or trained != getattr(self, "_trained", None), trained
        return super().make_train_function(force)

    def make_predict_function(self, force: bool = False) -> None:
        if force or self.predict_function is None:  # type: ignore[has-type]
            super().make_predict_function(force)
            self.predict_function = self.wrap_step(self.predict_function)  # type: ignore[has-type]

    def wrap_step(self, step: Any) -> Any:
        return traced_once(step) if self.distribute_strategy.num_replicas_in_sync == 1 else step

    def plain_batch(self, batch: Any) -> Any:
        return batch[0], gold_labels(batch[1])

    def _with_class_weights(self, x: Any, y: Any, options: dict[str, Any]) -> Any:
        by_label = options.pop("class_weight")
        if options.get("sample_weight") is not None or set(by_label) - set(range(len(self.labels))):
            raise InputError(
                "class_weight maps label numbers to weights, in place of sample_weight"
            )
        table = tf.constant([float(by_label.get(n, 1)) for n in range(len(self.labels))])
        if y is not None:
            options["sample_weight"] = tf.gather(table, gold_labels(y)).numpy()
            return x
        return x.map(
            lambda inputs, targets: (inputs, targets, tf.gather(table, gold_labels(targets)))
        )

    def _measure(self, loss: tf.Tensor, logits: tf.Tensor, targets: Any, weights: Any) -> dict:
        labels = gold_labels(targets)
        tracker = next(metric for metric in self.metrics if metric.name == "loss")
        tracker.update_state(loss, sample_weight=tf.size(labels))
        return self.compute_metrics(None, labels, tf.nn.softmax(logits), weights)

    def _add_state(self, name: str) -> keras.Variable:
        return self.add_weight(
            (), "zeros", "int64", trainable=False, aggregation="only_first_replica", name=name
        )


def _unpacked(data: Any) -> tuple[Any, Any, Any]:
    """Given arrays, Keras repeats the pairs' weights for each key of the targets."""
    inputs, targets, weights = keras.utils.unpack_x_y_sample_weight(data)
    return inputs, targets, weights["label"] if isinstance(weights, Mapping) else weights


def gold_labels(targets: Any) -> tf.Tensor:
    """Targets are label numbers, or a dict of them (`label`) and the annotators' `votes`."""
    labels = tf.convert_to_tensor(targets["label"] if isinstance(targets, Mapping) else targets)
    if labels.shape[1:] not in ([], [1]):
        raise InputError("targets must be label numbers, or a dict of 'label' and 'votes'")
    return tf.cast(tf.reshape(labels, [-1]), tf.int32)

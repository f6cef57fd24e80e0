"""What the two models share: word vectors, the train step, and Keras's saving."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, NamedTuple, Self

import keras
import numpy as np
import tensorflow as tf

from data_prep.errors import InputError
from data_prep.vocabulary import RANDOM, RESERVED, Vocabulary
from dman_tf.calibration import fit_temperature
from dman_tf.config import Config
from dman_tf.hardware import Hardware
from dman_tf.layers.dropout import DecayingDropout
from dman_tf.layers.embeddings import Lookup
from dman_tf.objective import cross_entropy
from dman_tf.runs import FORMAT, Run, check_format
from dman_tf.signatures import traced, traced_once

Inputs = Mapping[str, tf.Tensor]


class TableSizes(NamedTuple):
    words: int
    characters: int
    pos: int
    ner: int

    @classmethod
    def of(cls, config: Config, vocabulary: Vocabulary | None) -> Self:
        if vocabulary is None:
            return cls(RESERVED + config.common_words, 256, 64, 32)
        return cls(*(RESERVED + len(getattr(vocabulary, name)) for name in cls._fields))


class PairModel(keras.Model):
    """A classifier of sentence pairs. Calling it gives probabilities."""

    KIND: ClassVar[str]
    SIDES: ClassVar[tuple[str, str]]
    dropout: DecayingDropout

    def __init__(
        self, config: Config, sizes: TableSizes, glove: Lookup | None = None, **options: Any
    ) -> None:
        super().__init__(**(options | {"dtype": "float32"}))
        self.config, self.hardware = config, Hardware.choose(config)
        self._sizes = tuple(sizes)
        self.glove = glove or Lookup(sizes.words, config.word_dim, frozen=True, name="glove")

    @classmethod
    def sized_for(cls, config: Config, vocabulary: Vocabulary | None, **options: Any) -> Self:
        if vocabulary is not None:
            config = config.replace(word_dim=vocabulary.word_vectors.shape[1])
        return cls(config, TableSizes.of(config, vocabulary), **options)

    @classmethod
    def restore(cls, run: Run, config: Config, vocabulary: Vocabulary, **options: Any) -> Self:
        """The run's best model, not compiled."""
        model = cls.sized_for(config, vocabulary, **options)
        model.start_from(vocabulary)
        run.read_weights(model.stored_weights())
        return model

    def build(self, input_shape: object = None) -> None:
        if not self.glove.built:
            self.glove.build()
        # Not the optimiser's count, which starts again when a user compiles anew.
        self.step = self._add_state("step")
        # A weight, so that it follows the others through `save` and `load_weights`.
        self.is_ready = self._add_state("is_ready")
        self.temperature = self.add_weight((), "ones", trainable=False, name="temperature")

    @property
    def labels(self) -> tuple[str, ...]:
        return self.config.labels

    def logits(self, inputs: Inputs, training: bool) -> tf.Tensor:
        raise NotImplementedError

    def pair_losses(self, logits: tf.Tensor, targets: Any, training: bool) -> tf.Tensor:
        return cross_entropy(logits, gold_labels(targets))

    def call(self, inputs: Inputs, training: bool = False) -> tf.Tensor:
        return tf.nn.softmax(self.logits(inputs, bool(training)) / self.temperature)

    def fit(self, *arguments: Any, **options: Any) -> keras.callbacks.History:
        """Keras's `fit`. It ends with `calibrate` if `validation_data=` is a finite dataset."""
        self.temperature.assign(1)
        history, dev = super().fit(*arguments, **options), options.get("validation_data")
        if isinstance(dev, tf.data.Dataset) and dev.cardinality() > 0:
            self.calibrate(dev)
        return history

    def calibrate(self, batches: Iterable[Any]) -> float:
        """Fit the temperature that divides the logits, on held-out (inputs, targets)."""
        logits_of = traced(lambda inputs: self.logits(inputs, False))
        found = [(logits_of(inputs), gold_labels(targets)) for inputs, targets, *_ in batches]
        self.temperature.assign(fit_temperature(*map(np.concatenate, zip(*found, strict=True))))
        return float(self.temperature.numpy())

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        return self._measure(data, *self.learn_from(data))

    def test_step(self, data: Any) -> dict[str, tf.Tensor]:
        return self._measure(data, *self._loss_and_probabilities(data, training=False))

    def learn_from(self, data: Any) -> tuple[tf.Tensor, tf.Tensor]:
        """The one update: under `fit` or the command line, on one device or many."""
        with tf.GradientTape() as tape:
            loss, probabilities = self._loss_and_probabilities(data, training=True)
            # Replicas' gradients are added, so each gives its share of the mean.
            share = self.optimizer.scale_loss(loss / self.distribute_strategy.num_replicas_in_sync)
        weights = self.trainable_weights
        self.optimizer.apply(tape.gradient(share, weights), weights)
        self.step.assign_add(1)
        return loss, probabilities

    def make_train_function(self, force: bool = False) -> Any:
        if not self.is_ready.numpy():
            raise InputError(
                "this model has no word vectors or no encoder yet. Pass it the vocabulary from "
                "prepare() and set Config.encoder to a pre-training run; or ask for less by name, "
                "with word_vectors='random' and encoder='random' or 'none'"
            )
        return super().make_train_function(force)

    def make_predict_function(self, force: bool = False) -> None:
        if force or self.predict_function is None:  # type: ignore[has-type]
            super().make_predict_function(force)
            if self._distribute_strategy is None:
                self.predict_function = traced_once(self.predict_function)  # type: ignore[has-type]

    def compile_with(self, optimizer: keras.optimizers.Optimizer) -> None:
        self.compile(optimizer, metrics=["accuracy"])
        optimizer.build(self.trainable_weights)  # unbuilt, it would skip being restored

    def start_from(self, vocabulary: Vocabulary | None) -> bool:
        """Fill the tables. Returns whether they now hold what the configuration asks for."""
        if vocabulary is not None:
            for name, vectors in (
                ("glove", vocabulary.word_vectors),
                ("pos", vocabulary.pos_vectors),
                ("ner", vocabulary.ner_vectors),
            ):
                if layer := getattr(self, name, None):
                    layer.table.assign(vectors)
        elif self.config.word_vectors == RANDOM:
            random = np.random.default_rng(self.config.seed)
            for layer in self.layers:
                if isinstance(layer, Lookup):
                    layer.table.assign(0.4 * random.standard_normal(layer.shape, np.float32))
        is_random = vocabulary is None or vocabulary.origin.startswith(RANDOM)
        return not is_random or self.config.word_vectors == RANDOM

    def stored_weights(self) -> dict[str, keras.Variable]:
        """By name, all that training changes. Word vectors are stored once, with the vocabulary.

        Keras numbers unnamed layers through the whole process (`dense_7`), so that no other model
        would find their weights. Here, namesakes are numbered within the model.
        """
        stored, seen = {}, Counter[str]()
        for weight in self.weights:
            if weight is not self.glove.table:
                name = re.sub(r"_\d+(?=/|$)", "", weight.path.partition(f"{self.name}/")[2])
                seen[name] += 1
                stored[name if seen[name] == 1 else f"{name}_{seen[name]}"] = weight
        return stored

    def stored_facts(self) -> dict[str, Any]:
        """What it takes to build this model again, beside the configuration and the sizes."""
        return {}

    def training_state(self) -> dict[str, keras.Variable]:
        """The stored weights and the optimiser's: what a checkpoint holds."""
        slots = enumerate(self.optimizer.variables)
        return self.stored_weights() | {f"optimizer/{number}": slot for number, slot in slots}

    def sides(self, inputs: Inputs, feature: str) -> list[tf.Tensor]:
        return [tf.convert_to_tensor(inputs[f"{side}_{feature}"]) for side in self.SIDES]

    def drop(self, values: tf.Tensor, site: str, training: bool) -> tf.Tensor:
        return self.dropout(values, step=tf.identity(self.step), site=site, training=training)

    def get_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "config": self.config.to_dict(),
            "sizes": list(self._sizes),
            "format": FORMAT,
            "facts": self.stored_facts(),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: object = None) -> Self:
        check_format(config["format"], "this model")
        options = {"name": config["name"], **config.get("facts", {})}
        return cls(Config(**config["config"]), TableSizes(*config["sizes"]), **options)

    def load_own_variables(self, store: Any) -> None:
        stored = {key: store[key] for key in store.keys()}  # noqa: SIM118 (it is not a dict)
        super().load_own_variables({"2": np.float32(1)} | stored)  # format 1 has no temperature

    def _loss_and_probabilities(self, data: Any, training: bool) -> tuple[tf.Tensor, tf.Tensor]:
        inputs, targets, weights = keras.utils.unpack_x_y_sample_weight(data)
        logits, labels = self.logits(inputs, training), gold_labels(targets)
        probabilities = tf.nn.softmax(logits)
        if self.loss is None:
            losses = self.pair_losses(logits, targets, training)
            losses *= 1.0 if weights is None else tf.cast(tf.reshape(weights, [-1]), tf.float32)
            loss = tf.reduce_mean(losses)
        else:  # the user compiled with a loss of their own, which Keras divides among replicas
            loss = self.compute_loss(inputs, labels, probabilities, weights, training)
            loss *= self.distribute_strategy.num_replicas_in_sync
        return loss, probabilities

    def _measure(
        self, data: Any, loss: tf.Tensor, probabilities: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        inputs, targets, weights = keras.utils.unpack_x_y_sample_weight(data)
        labels = gold_labels(targets)
        tracker = next(metric for metric in self.metrics if metric.name == "loss")
        tracker.update_state(loss, sample_weight=tf.size(labels))
        return self.compute_metrics(inputs, labels, probabilities, weights)

    def _maybe_symbolic_build(self, iterator: Any = None, data_batch: Any = None) -> None:
        """Under a strategy, Keras builds its metrics from the mean of the replicas' batches, in
        which ids have become floats. This gives it one replica's batch."""
        if self._distribute_strategy is None:
            return
        if iterator is not None:
            *_, batches = next(iter(iterator))
            data_batch = self.distribute_strategy.experimental_local_results(next(batches))[0]
        inputs, targets, _ = keras.utils.unpack_x_y_sample_weight(data_batch)
        super()._maybe_symbolic_build(data_batch=(inputs, gold_labels(targets)))

    def _autoconvert_optionals(self, step: Any) -> Any:
        """Keras passes its traced train and test steps through here."""
        is_plain = self._distribute_strategy is None
        return super()._autoconvert_optionals(traced_once(step) if is_plain else step)

    def _add_state(self, name: str) -> keras.Variable:
        return self.add_weight(
            (), "zeros", "int64", trainable=False, aggregation="only_first_replica", name=name
        )


def gold_labels(targets: Any) -> tf.Tensor:
    """Targets are label numbers, or a dict of them (`label`) and the annotators' `votes`."""
    labels = tf.convert_to_tensor(targets["label"] if isinstance(targets, Mapping) else targets)
    if labels.shape[1:] not in ([], [1]):
        raise InputError("targets must be label numbers, or a dict of 'label' and 'votes'")
    return tf.cast(tf.reshape(labels, [-1]), tf.int32)

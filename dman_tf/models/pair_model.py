"""What the two models share: their tables, and the names under which their weights are stored."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, Self

import keras
import numpy as np
import tensorflow as tf

from data_prep.vocabulary import RANDOM, RESERVED, Vocabulary
from dman_tf import stored_formats, tensorflow_setup
from dman_tf.config import Config
from dman_tf.layers.dropout import DecayingDropout
from dman_tf.layers.embeddings import Lookup
from dman_tf.layers.hardware import Hardware
from dman_tf.layers.own import OwnLayer
from dman_tf.models import optimizers  # noqa: F401 (a .keras file names them)
from dman_tf.models.classifier import Classifier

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


class PairModel(Classifier):
    """A classifier of sentence pairs, built from a configuration and a vocabulary's sizes."""

    KIND: ClassVar[str]
    SIDES: ClassVar[tuple[str, str]]
    dropout: DecayingDropout

    def __init__(
        self, config: Config, sizes: TableSizes, glove: Lookup | None = None, **options: Any
    ) -> None:
        super().__init__(**(options | {"dtype": "float32"}))
        tensorflow_setup.note_use()
        self.config, self.hardware = config, Hardware.choose(config)
        self._sizes = tuple(sizes)
        self.glove = glove or Lookup(sizes.words, config.word_dim, frozen=True, name="glove")

    @classmethod
    def of(cls, config: Config, vocabulary: Vocabulary | None, **options: Any) -> Self:
        """With its tables filled. It is not ready to train if they are not what was asked for."""
        if vocabulary is not None:
            width, labels = vocabulary.word_vectors.shape[1], vocabulary.labels or config.labels
            config = config.replace(word_dim=width, labels=labels)
        model = cls(config, TableSizes.of(config, vocabulary), **options)
        random = np.random.default_rng(config.seed)
        for layer in (layer for layer in model.layers if isinstance(layer, Lookup)):
            if vocabulary is not None:
                table = "word" if layer is model.glove else layer.name
                layer.table.assign(getattr(vocabulary, f"{table}_vectors"))
            elif config.word_vectors == RANDOM:
                layer.table.assign(0.4 * random.standard_normal(layer.shape, np.float32))
        is_random = vocabulary is None or vocabulary.origin.startswith(RANDOM)
        model.is_ready.assign(int(not is_random or config.word_vectors == RANDOM))
        return model

    def build(self, input_shape: object = None) -> None:
        if not self.glove.built:
            self.glove.build((None, None))
        super().build()

    @property
    def labels(self) -> tuple[str, ...]:
        return self.config.labels

    def sides(self, inputs: Inputs, feature: str) -> list[tf.Tensor]:
        return [tf.convert_to_tensor(inputs[f"{side}_{feature}"]) for side in self.SIDES]

    def dropper(self, training: bool) -> Callable[[tf.Tensor, str], tf.Tensor]:
        """`drop(values, site)`, for one step."""
        step = tf.identity(self.step)

        def drop(values: tf.Tensor, site: str) -> tf.Tensor:
            is_on = training and (site == "output" or self.config.dropout_at == "every_layer")
            return self.dropout(values, step=step, site=site, training=is_on)

        return drop

    def stored_weights(self) -> dict[str, keras.Variable]:
        """By name, all that training changes. Word vectors are stored once, with the vocabulary.

        Keras numbers unnamed layers through the whole process (`dense_7`), so that no other model
        would find their weights. Here, they are numbered within the model.
        """
        own = {
            f"{layer.name}/own/{number}": variable
            for layer in self.layers
            if isinstance(layer, OwnLayer)
            for number, variable in enumerate(layer.variables)
        }
        stored, seen = {}, Counter[str]()
        for weight in self.weights:
            if not any(weight is other for other in (self.glove.table, *own.values())):
                name = re.sub(r"_\d+(?=/|$)", "", weight.path.partition(f"{self.name}/")[2])
                seen[name] += 1
                stored[name if seen[name] == 1 else f"{name}_{seen[name]}"] = weight
        return stored | own

    def stored_facts(self) -> dict[str, Any]:
        """What it takes to build this model again, beside the configuration and the sizes."""
        return {}

    def training_state(self) -> dict[str, keras.Variable]:
        """The stored weights and the optimiser's: what a checkpoint holds."""
        slots = enumerate(self.optimizer.variables)
        return self.stored_weights() | {f"optimizer/{number}": slot for number, slot in slots}

    def get_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "config": self.config.to_dict(),
            "sizes": list(self._sizes),
            "format": stored_formats.FORMAT,
            "facts": self.stored_facts(),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: object = None) -> Self:
        stored_formats.check_format(config["format"], "this model")
        settings = stored_formats.stored_config(config["config"], config["format"])
        options = {"name": config["name"], **config.get("facts", {})}
        return cls(settings, TableSizes(*config["sizes"]), **options)

    def load_own_variables(self, store: Any) -> None:
        stored = {key: store[key] for key in store.keys()}  # noqa: SIM118 (it is not a dict)
        super().load_own_variables(stored_formats.with_temperature(stored, "2"))

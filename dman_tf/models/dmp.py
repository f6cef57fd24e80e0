"""Discourse marker prediction (Section 3)."""

from typing import Any

import keras
import tensorflow as tf

from data_prep.batches import MARKER_SIDES
from data_prep.markers.rules import MARKERS
from dman_tf.config import Config
from dman_tf.layers.bilstm import SentenceEncoder
from dman_tf.layers.dropout import DecayingDropout
from dman_tf.layers.linear import Linear
from dman_tf.layers.packing import Packing
from dman_tf.models.pair_model import Inputs, PairModel, TableSizes


@keras.saving.register_keras_serializable("dman_tf")
class DMP(PairModel):
    """Eq. 1-4. Inputs: `first_words` and `second_words`, [batch, length] word ids."""

    KIND, SIDES = "dmp", MARKER_SIDES

    def __init__(
        self, config: Config, sizes: TableSizes, name: str = "dmp", **options: Any
    ) -> None:
        super().__init__(config, sizes, name=name, **options)
        seed = config.training_seed
        self.encoder = SentenceEncoder(config.hidden, self.hardware, name="encoder", seed=seed)
        self.dropout = DecayingDropout(1 - config.dmp_dropout, name="dropout", seed=seed)
        self.classifier = Linear(len(MARKERS), name="classifier", seed=seed)
        self.build()

    def build(self, input_shape: object = None) -> None:
        super().build()
        self.encoder.build((None, self.config.word_dim))
        self.classifier.build((None, 16 * self.config.hidden))

    @property
    def labels(self) -> tuple[str, ...]:
        return MARKERS

    def sentence_vectors(self, inputs: Inputs) -> list[tf.Tensor]:
        """Eq. 1-3: [batch, 4 * hidden] for each side."""
        words = self.sides(inputs, "words")
        packing = Packing.of(words)
        return self.encoder(packing, self.glove(packing.by_word(words)))

    def logits(self, inputs: Inputs, training: bool) -> tf.Tensor:
        r1, r2 = self.sentence_vectors(inputs)
        r = tf.concat([r1, r2, r1 + r2, r1 * r2], 1)  # Eq. 4: [batch, 16 * hidden]
        return self.classifier(self.dropper(training)(r, "output"))

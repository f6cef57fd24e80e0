"""Several DMANs as one model: the mean of their probabilities (Table 4)."""

from typing import Any

import keras
import tensorflow as tf

from dman_tf.config import Config
from dman_tf.models.dman import DMAN
from dman_tf.models.pair_model import Inputs, PairModel, TableSizes


@keras.saving.register_keras_serializable("dman_tf")
class Ensemble(PairModel):
    """Its members share one table of word vectors. They are trained apart, never through it."""

    KIND, SIDES = DMAN.KIND, DMAN.SIDES

    def __init__(
        self, config: Config, sizes: TableSizes, members: int, name: str = "ensemble"
    ) -> None:
        super().__init__(config, sizes, name=name)
        self.glove.build((None, None))
        self.members = [
            DMAN(config, sizes, f"member_{number}", glove=self.glove) for number in range(members)
        ]
        self.build()

    def logits(self, inputs: Inputs, training: bool) -> tf.Tensor:
        logs = [tf.nn.log_softmax(m.logits(inputs, training) / m.temperature) for m in self.members]
        return tf.reduce_logsumexp(logs, 0)

    def intermediates(self, inputs: Inputs) -> dict[str, tf.Tensor]:
        """The mean of the members'."""
        each = (member.intermediates(inputs) for member in self.members)
        return tf.nest.map_structure(lambda *parts: tf.reduce_mean(parts, 0), *each)

    def stored_weights(self) -> dict[str, keras.Variable]:
        return {"temperature": self.temperature} | {
            f"{member.name}/{name}": weight
            for member in self.members
            for name, weight in member.stored_weights().items()
        }

    def stored_facts(self) -> dict[str, Any]:
        return {"members": len(self.members)}

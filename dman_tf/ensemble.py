"""Several DMANs as one model: the mean of their probabilities (Table 4)."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from data_prep.errors import InputError
from data_prep.vocabulary import Vocabulary
from dman_tf.calibration import fit_temperature
from dman_tf.config import Config
from dman_tf.dman import DMAN
from dman_tf.pair_model import Inputs, PairModel, TableSizes
from dman_tf.preparation import Data
from dman_tf.runs import Run
from dman_tf.signatures import traced


@keras.saving.register_keras_serializable("dman_tf")
class Ensemble(PairModel):
    """Its members share one table of word vectors. They are trained apart, never through it."""

    KIND, SIDES = DMAN.KIND, DMAN.SIDES

    def __init__(
        self, config: Config, sizes: TableSizes, members: int, name: str = "ensemble"
    ) -> None:
        super().__init__(config, sizes, name=name)
        self.glove.build()
        self.members = [
            DMAN(config, sizes, f"member_{number}", glove=self.glove) for number in range(members)
        ]
        self.build()

    def logits(self, inputs: Inputs, training: bool) -> tf.Tensor:
        logs = [tf.nn.log_softmax(m.logits(inputs, training) / m.temperature) for m in self.members]
        return tf.reduce_logsumexp(logs, 0)

    def explain(self, inputs: Inputs) -> list[tf.Tensor]:
        parts = zip(*(member.explain(inputs) for member in self.members), strict=True)
        return [tf.reduce_mean(part, 0) for part in parts]

    def stored_weights(self) -> dict[str, keras.Variable]:
        return {"temperature": self.temperature} | {
            f"{member.name}/{name}": weight
            for member in self.members
            for name, weight in member.stored_weights().items()
        }

    def stored_facts(self) -> dict[str, Any]:
        return {"members": len(self.members)}


def restore_model(run: Run, config: Config, vocabulary: Vocabulary) -> DMAN | Ensemble:
    if run.members:
        return Ensemble.restore(run, config, vocabulary, members=run.members)
    return DMAN.restore(run, config, vocabulary)


def join_runs(folders: Sequence[Path], data: Data, out: Path) -> Run:
    """Join runs that were trained on `data`, then calibrate and score the whole on its dev sets."""
    runs = [Run.open(folder, "dman") for folder in folders]
    made_of = [run.weights_digest() for run in runs]
    if Run.is_in(out) and (old := Run.open(out)).is_finished and old.facts.get("of") == made_of:
        return old
    model = Ensemble.sized_for(data.config, data.vocabulary, members=len(runs))
    model.start_from(data.vocabulary)
    for run, member in zip(runs, model.members, strict=True):
        if not run.vocabulary().has_entries_of(data.vocabulary):
            raise InputError(f"{run.folder} was trained on other data than the other members")
        run.read_weights(member.stored_weights())

    logits_of = traced(lambda inputs: model.logits(inputs, False))
    scores: dict[str, Any] = {}
    for split in list(data.splits)[1:]:
        batcher, labels = data.batcher(split), data.splits[split].labels
        logits = batcher.map(lambda rows, batcher=batcher: logits_of(batcher.inputs(rows)))
        if not scores:  # a mean of calibrated members is less sure than it should be
            model.temperature.assign(fit_temperature(logits, labels))
        scores[split] = data.report(split, float(np.mean(logits.argmax(1) == labels)))

    sources = runs[0].facts.get("sources", {})
    joined = Run.create(out, model, data.vocabulary, of=made_of, sources=sources)
    joined.write_weights(model.stored_weights())
    results = {"members": len(runs), "train_pairs": len(data.splits["train"])}
    joined.finish(results | {"temperature": float(model.temperature.numpy())} | scores)
    return joined

"""The training loop of both models: scoring dev, keeping the best, stopping and resuming."""

import time
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from absl import logging

from data_prep.batches import Batcher
from data_prep.errors import InputError
from data_prep.progress import progress
from dman_tf.dman import build_dman
from dman_tf.dmp import build_dmp
from dman_tf.pair_model import PairModel, gold_labels
from dman_tf.preparation import Data
from dman_tf.replicas import agree, is_chief, over_replicas
from dman_tf.runs import CHECKPOINT, Run


@dataclass
class History:
    """With the weights and the optimiser, all that it takes to go on."""

    step: int = 0
    entries: list[dict[str, Any]] = field(default_factory=list)  # one for each scoring of dev

    @property
    def best(self) -> dict[str, Any]:
        return max(self.entries, key=lambda entry: entry["dev_accuracy"])


class Trainer:
    """Trains DMAN. The first split after `train` is the dev set."""

    def __init__(self, data: Data, strategy: tf.distribute.Strategy) -> None:
        self.data, self.config, self.strategy = data, data.config, strategy
        self.is_chief = is_chief(strategy)
        with strategy.scope():
            self.model = self.build_model()
        self.batchers = {name: data.batcher(name) for name in data.splits}
        self.train_set, self.dev_set, *_ = self.batchers.values()
        self.steps_per_epoch = len(data.epoch_rows(self.train_set, 0))
        self.history = History()
        self._run: Run | None = None  # only the chief has one
        self._best_weights: list[np.ndarray] = []
        self._train_on = over_replicas(strategy, self._train_step, self.train_set)
        self._accuracy_on = over_replicas(strategy, self._accuracy_step, self.train_set)

    def build_model(self) -> PairModel:
        return build_dman(self.config, self.data.vocabulary)

    def last_step(self) -> int:
        return self.config.epochs * self.steps_per_epoch

    def has_stalled(self) -> bool:
        c = self.config
        patience = min(c.patience_steps, c.patience_epochs * self.steps_per_epoch)
        return self.history.step - self.history.best["step"] >= patience

    def end_epoch(self) -> None:
        """Called once dev has been scored."""

    def train(self, folder: Path, inputs: str) -> dict[str, Any]:
        """Train into `folder`; return the best model's results. `inputs` identifies the data."""
        replicas = self.strategy.num_replicas_in_sync
        logging.info(f"Training on {self.model.hardware}, {replicas} replica(s)")
        self._start(folder, inputs)
        history, stored = self.history, self.model.stored_weights()
        options = {"total": self.last_step(), "initial": history.step, "smoothing": 0.01}
        with progress(None, "Training", "steps", disable=not self.is_chief, **options) as bar:
            while history.step < self.last_step() and not (history.entries and self.has_stalled()):
                self._record(self._train_to_next_scoring(bar))
                bar.clear()
                logging.info(_LOG_LINE.format(**history.entries[-1]))
        for variable, value in zip(stored.values(), self._best_weights, strict=True):
            variable.assign(value)
        results = {
            "train_pairs": len(self.train_set.pairs),
            "steps": history.step,
            "best_step": history.best["step"],
            **{name: self._report(self.batchers[name]) for name in list(self.batchers)[1:]},
        }
        if self._run:
            self._run.finish(results)
        return results

    def accuracy(self, batcher: Batcher) -> float:
        batches = progress(batcher.scoring_rows(), "Scoring", "batches", leave=False)
        right = sum(round(float(self._accuracy_on(batcher, rows)) * len(rows)) for rows in batches)
        return right / len(batcher.pairs)

    def _start(self, folder: Path, inputs: str) -> None:
        inputs = f"{inputs} {self.data.vocabulary.origin} {self._starting_digest()}"
        stopped = Run.resumable(folder, self.model.KIND, self.config, inputs)
        if stopped:
            self.history = History(**stopped.read_weights(self.model.training_state(), CHECKPOINT))
            if self.history.entries:
                self._best_weights = stopped.read_arrays(self.model.stored_weights())
            logging.info(f"Going on from step {self.history.step:,} in {folder}")
        if not agree(self.strategy, self.history.step):
            raise InputError(f"to go on with a stopped run, every worker must see {folder}")
        if self.is_chief:
            self._run = stopped or Run.create(folder, self.model, self.data.vocabulary, inputs)

    def _record(self, entry: dict[str, Any]) -> None:
        self.history.entries.append(entry)
        if self.history.best is entry:
            stored = self.model.stored_weights()
            self._best_weights = [variable.numpy() for variable in stored.values()]
            if self._run:
                self._run.write_weights(stored)
        if self.history.step % self.steps_per_epoch == 0:
            self.end_epoch()
        self._checkpoint()

    def _checkpoint(self) -> None:
        if self._run:
            self._run.write_metrics(self.history.entries)
            self._run.write_weights(self.model.training_state(), CHECKPOINT, **asdict(self.history))

    def _train_to_next_scoring(self, bar: Any) -> dict[str, Any]:
        history = self.history
        epoch, done = divmod(history.step, self.steps_per_epoch)
        batches = self.data.epoch_rows(self.train_set, epoch)[done:][: self.steps_to_next_scoring()]
        started, pairs, total_loss = time.perf_counter(), 0, 0.0
        for rows in batches:
            if pairs and history.step % self.config.eval_steps == 0:
                self._checkpoint()  # an epoch of markers takes hours
            loss = float(self._train_on(self.train_set, rows))
            history.step += 1
            if not np.isfinite(loss):
                raise InputError(f"the loss is {loss} at step {history.step}; lower the rate")
            pairs += len(rows)
            total_loss += loss * len(rows)
            seconds = time.perf_counter() - started
            if history.step == 1:
                logging.info(f"The first step, which builds the graph, took {seconds:.1f} s")
            bar.set_postfix_str(
                f"{pairs / seconds:.0f} pairs/s, loss {total_loss / pairs:.3f}", False
            )
            bar.update()
        return {
            "step": history.step,
            "epoch": round(history.step / self.steps_per_epoch, 3),
            "loss": total_loss / pairs,
            "dev_accuracy": self.accuracy(self.dev_set),
            "learning_rate": float(self.model.optimizer.learning_rate.numpy()),
            "keep": float(self.model.dropout.keep_probability(tf.constant(history.step - 1))),
            "pairs_per_second": round(pairs / seconds, 1),
        }

    def steps_to_next_scoring(self) -> int:
        """At most: an epoch's end comes first if it is nearer."""
        return self.config.eval_steps - self.history.step % self.config.eval_steps

    def _train_step(self, batch: Any) -> tf.Tensor:
        return self.model.learn_from(batch)[0]

    def _accuracy_step(self, batch: Any) -> tf.Tensor:
        inputs, targets, weights = batch
        chosen = tf.argmax(self.model.logits(inputs, False), 1, tf.int32)
        return tf.reduce_mean(weights * tf.cast(chosen == gold_labels(targets), tf.float32))

    def _report(self, batcher: Batcher) -> dict[str, Any]:
        labels = batcher.pairs.labels
        is_dev = batcher is self.dev_set
        commonest = np.bincount(self.train_set.pairs.labels).argmax()
        return {
            "pairs": len(labels),
            "accuracy": self.history.best["dev_accuracy"] if is_dev else self.accuracy(batcher),
            "majority_accuracy": float(np.mean(labels == commonest)),
        }

    def _starting_digest(self) -> int:
        """Changes if the encoder was pre-trained anew since the run began."""
        weights = self.model.encoder.weights if self.config.has_pretrained_encoder else []
        return zlib.crc32(b"".join(weight.numpy().tobytes() for weight in weights))


class MarkerTrainer(Trainer):
    """Pre-trains DMP: a fixed number of epochs, halving the rate when dev falls (Section 5.2)."""

    def build_model(self) -> PairModel:
        return build_dmp(self.config, self.data.vocabulary)

    def last_step(self) -> int:
        return self.config.dmp_epochs * self.steps_per_epoch

    def has_stalled(self) -> bool:
        return False

    def steps_to_next_scoring(self) -> int:
        return self.steps_per_epoch

    def end_epoch(self) -> None:
        scores = [entry["dev_accuracy"] for entry in self.history.entries[-2:]]
        if scores[-1] < scores[0]:
            self.model.optimizer.learning_rate = (
                float(self.model.optimizer.learning_rate.numpy()) / 2
            )


_LOG_LINE = (
    "step {step:,} (epoch {epoch:.2f}): loss {loss:.3f}, dev accuracy {dev_accuracy:.2%}, "
    "rate {learning_rate:.3g}, keep {keep:.3f}, {pairs_per_second:.0f} pairs/s"
)

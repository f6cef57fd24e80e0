"""The training loop of both models: scoring dev, keeping the best, stopping and resuming."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from absl import logging

from data_prep.batches import Batcher
from data_prep.errors import InputError
from data_prep.progress import progress
from dman_tf.calibration import fit_temperature
from dman_tf.dman import build_dman
from dman_tf.dmp import build_dmp
from dman_tf.monitoring import Monitor
from dman_tf.pair_model import PairModel
from dman_tf.preparation import Data
from dman_tf.replicas import across_workers, over_replicas
from dman_tf.resuming import refusal
from dman_tf.runs import CHECKPOINT, Run
from dman_tf.runtime import is_chief
from dman_tf.stopping import DeferredSignals, Stopped


@dataclass
class History:
    """With the weights and the optimiser, all that it takes to go on.

    Shuffling, dropout and sampling follow from the seed and the step, so they hold no state.
    """

    step: int = 0
    entries: list[dict[str, Any]] = field(default_factory=list)  # one for each scoring of dev
    seconds: float = 0.0  # of training and scoring, over all sittings
    # Since the last scoring:
    pairs: int = 0
    total_loss: float = 0.0
    step_seconds: float = 0.0

    @property
    def best(self) -> dict[str, Any]:
        return max(self.entries, key=lambda entry: entry["dev_accuracy"])


class Trainer:
    """Trains DMAN. The first split after `train` is the dev set."""

    def __init__(self, data: Data, strategy: tf.distribute.Strategy) -> None:
        self.data, self.config, self.strategy = data, data.config, strategy
        with strategy.scope():
            model = self.model = self.build_model()
        self.batchers = {name: data.batcher(name) for name in data.splits}
        self.train_set, self.dev_set, *_ = self.batchers.values()
        self.steps_per_epoch = len(data.epoch_rows(self.train_set, 0))
        self.history = History()
        self._run: Run | None = None  # only the chief has one
        self._best_weights: list[np.ndarray] = []
        self._signals = DeferredSignals()
        self._train_on = over_replicas(strategy, lambda b: model.learn_from(b)[0], self.train_set)
        self._logits_of = over_replicas(strategy, lambda b: model.logits(b[0], False), self.dev_set)

    def build_model(self) -> PairModel:
        return build_dman(self.config, self.data.vocabulary)

    def last_step(self) -> int:
        return self.config.epochs * self.steps_per_epoch

    def has_stalled(self) -> bool:
        c, history = self.config, self.history
        patience = min(c.patience_steps, c.patience_epochs * self.steps_per_epoch)
        return history.entries[-1]["step"] - history.best["step"] >= patience

    def scoring_steps(self) -> int:
        """Between scorings of dev, beside those at each epoch's end."""
        return self.config.eval_steps

    def end_epoch(self) -> None:
        """Called once dev has been scored."""

    def train(self, folder: Path, earlier: Run | None = None, **facts: Any) -> dict[str, Any]:
        """Train into `folder`, going on from the `earlier` run there. Returns the results."""
        replicas = self.strategy.num_replicas_in_sync
        logging.info(f"Training on {self.model.hardware}, {replicas} replica(s)")
        with self._signals:
            self._start(folder, earlier, facts)
            try:
                self._train_to_the_end()
            except Stopped:
                self._checkpoint()
                raise
            self._assign(self._best_weights)
            results = {
                "train_pairs": len(self.train_set.pairs),
                "steps": self.history.step,
                "best_step": self.history.best["step"],
                "seconds": self.history.entries[-1].get("seconds"),
                "temperature": float(self.model.temperature.numpy()),
                **{name: self._report(name) for name in list(self.batchers)[1:]},
            }
            if self._run:
                self._run.finish(results)
        return results

    def logits(self, batcher: Batcher) -> np.ndarray:
        def of_batch(rows: np.ndarray) -> np.ndarray:
            self._heed_signals()
            bar.update(len(rows))
            return self._logits_of(batcher, rows)

        with progress(None, "Scoring", "pairs", total=len(batcher.pairs), leave=False) as bar:
            logits = batcher.map(of_batch)
        if not np.isfinite(logits).all():
            raise Run.diverged("scores")
        return logits

    def accuracy(self, logits: np.ndarray, batcher: Batcher) -> float:
        return float(np.mean(logits.argmax(1) == batcher.pairs.labels))

    def _start(self, folder: Path, earlier: Run | None, facts: dict[str, Any]) -> None:
        if earlier and not earlier.vocabulary().has_entries_of(self.data.vocabulary):
            raise refusal(folder, "its data gave another vocabulary")
        if earlier and earlier.has_checkpoint:
            self.history = History(**earlier.read_weights(self.model.training_state(), CHECKPOINT))
            logging.info(f"Going on from step {self.history.step:,} in {folder}")
        history = self.history
        if len(across_workers(self.strategy, history.step)) > 1:
            raise InputError(f"to go on with a stopped run, every worker must see {folder}")
        if is_chief():
            if earlier:
                earlier.reopen(self.config, **facts)
            self._run = earlier or Run.create(folder, self.model, self.data.vocabulary, **facts)
            self._monitor = Monitor(self._run)
        self._clock_start = time.perf_counter() - history.seconds
        if earlier and history.entries:
            if history.best["step"] < history.step:
                self._best_weights = earlier.read_arrays(self.model.stored_weights())
            self._publish()  # a crash may have come between the checkpoint and these

    def _train_to_the_end(self) -> None:
        history = self.history
        options = {"total": self.last_step(), "initial": history.step, "smoothing": 0.01}
        with progress(None, "Training", "steps", disable=not is_chief(), **options) as bar:
            self._score_if_due(bar)
            for rows in self._remaining_batches():
                if history.entries and self.has_stalled():
                    break
                self._heed_signals()
                self._take_step(rows)
                rate, loss = (
                    history.pairs / history.step_seconds,
                    history.total_loss / history.pairs,
                )
                bar.set_postfix_str(f"{rate:.0f} pairs/s, loss {loss:.3f}", False)
                bar.update()
                if not self._score_if_due(bar) and history.step % self.config.eval_steps == 0:
                    self._checkpoint()  # an epoch of markers takes hours

    def _remaining_batches(self) -> Iterator[np.ndarray]:
        while self.history.step < self.last_step():
            epoch, done = divmod(self.history.step, self.steps_per_epoch)
            yield from self.data.epoch_rows(self.train_set, epoch)[done:]

    def _take_step(self, rows: np.ndarray) -> None:
        history, started = self.history, time.perf_counter()
        loss = float(self._train_on(self.train_set, rows))
        if not np.isfinite(loss):
            raise Run.diverged(f"a loss at step {history.step + 1:,}")
        history.step += 1
        history.pairs += len(rows)
        history.total_loss += loss * len(rows)
        history.step_seconds += time.perf_counter() - started
        if history.step == 1:
            logging.info(
                f"The first step, which builds the graph, took {history.step_seconds:.1f} s"
            )

    def _score_if_due(self, bar: Any) -> bool:
        history = self.history
        ends_epoch = history.step % self.steps_per_epoch == 0
        if not history.pairs or (history.step % self.scoring_steps() and not ends_epoch):
            return False
        with self._final_weights():
            logits = self.logits(self.dev_set)
        entry = {
            "step": history.step,
            "epoch": round(history.step / self.steps_per_epoch, 3),
            "loss": history.total_loss / history.pairs,
            "dev_accuracy": self.accuracy(logits, self.dev_set),
            "learning_rate": float(self.model.optimizer.learning_rate.numpy()),
            "keep": float(self.model.dropout.keep_probability(tf.constant(history.step - 1))),
            "pairs_per_second": round(history.pairs / history.step_seconds, 1),
            "seconds": round(time.perf_counter() - self._clock_start, 1),
        }
        history.entries.append(entry)
        history.pairs, history.total_loss, history.step_seconds = 0, 0.0, 0.0
        if history.best is entry:
            self.model.temperature.assign(fit_temperature(logits, self.dev_set.pairs.labels))
        if ends_epoch:
            self.end_epoch()
        self._checkpoint()
        self._publish()
        bar.clear()
        logging.info(_LOG_LINE.format(**entry))
        return True

    def _checkpoint(self) -> None:
        self.history.seconds = time.perf_counter() - self._clock_start
        if self._run:
            self._run.write_weights(self.model.training_state(), CHECKPOINT, **asdict(self.history))

    def _publish(self) -> None:
        """Write what follows from the checkpoint: the best weights, the logs and the curve."""
        if self.history.best["step"] == self.history.step:
            with self._final_weights():
                self._best_weights = self._values()
                if self._run:
                    self._run.write_weights(self.model.stored_weights())
        if self._run:
            self._monitor.update(self.history.entries)

    @contextmanager
    def _final_weights(self) -> Iterator[None]:
        """The weights as they would be if training ended now: averaged, where that is asked for."""
        current = self._values()
        self.model.optimizer.finalize_variable_values(self.model.trainable_weights)
        try:
            yield
        finally:
            self._assign(current)

    def _values(self) -> list[np.ndarray]:
        return [variable.numpy() for variable in self.model.stored_weights().values()]

    def _assign(self, values: list[np.ndarray]) -> None:
        for variable, value in zip(self.model.stored_weights().values(), values, strict=True):
            variable.assign(value)

    def _heed_signals(self) -> None:
        """Workers stop together, or one would wait for ever on another."""
        if received := max(across_workers(self.strategy, self._signals.received)):
            raise Stopped(received)

    def _report(self, split: str) -> dict[str, Any]:
        batcher = self.batchers[split]
        if batcher is self.dev_set:
            return self.data.report(split, self.history.best["dev_accuracy"])
        return self.data.report(split, self.accuracy(self.logits(batcher), batcher))


class MarkerTrainer(Trainer):
    """Pre-trains DMP: a fixed number of epochs, halving the rate when dev falls (Section 5.2)."""

    def build_model(self) -> PairModel:
        return build_dmp(self.config, self.data.vocabulary)

    def last_step(self) -> int:
        return self.config.dmp_epochs * self.steps_per_epoch

    def has_stalled(self) -> bool:
        return False

    def scoring_steps(self) -> int:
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

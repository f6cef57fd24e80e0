"""The training loop of both models: scoring dev, keeping the best, stopping and resuming."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from absl import logging

from data_prep.batches import Batcher
from data_prep.errors import InputError
from data_prep.progress import progress
from dman_tf.data.splits import Data
from dman_tf.layers.hardware import gpu_count
from dman_tf.models.pair_model import PairModel
from dman_tf.runs.building import build_dman, build_dmp
from dman_tf.runs.folder import CHECKPOINT, Run
from dman_tf.runs.graph import Dev, add_graph
from dman_tf.training.devices import is_chief
from dman_tf.training.history import History
from dman_tf.training.monitoring import Monitor
from dman_tf.training.replicas import across_workers, choose_strategy, over_replicas
from dman_tf.training.resuming import refusal
from dman_tf.training.signals import DeferredSignals, Stopped


class Trainer:
    """Trains DMAN. The first split after `train` is the dev set."""

    def __init__(
        self,
        data: Data,
        strategy: tf.distribute.Strategy | None = None,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        layers: Mapping[str, Any] | None = None,
    ) -> None:
        strategy = strategy or choose_strategy()
        self.data, self.config, self.strategy = data, data.config, strategy
        with strategy.scope():
            model = self.model = self.build_model(layers)
        self.batchers = {name: data.batcher(name) for name in data.splits}
        self.train_set, self.dev_set, *_ = self.batchers.values()
        self.dev_score = partial(data.score, list(data.splits)[1])
        self.steps_per_epoch = len(data.epoch_rows(self.train_set, 0))
        self.history = History()
        sizes = {"epochs": self.last_step() // self.steps_per_epoch, "steps": self.steps_per_epoch}
        self._callbacks = keras.callbacks.CallbackList(list(callbacks), model=model, **sizes)
        self._epoch_begun, model.stop_training = -1, False
        self._run: Run | None = None  # only the chief has one
        self._best_weights: list[np.ndarray] = []
        self._signals = DeferredSignals()
        self._train_on = over_replicas(strategy, lambda b: model.learn_from(b)[0], self.train_set)
        self._logits_of = over_replicas(strategy, lambda b: model.logits(b[0], False), self.dev_set)

    def build_model(self, layers: Mapping[str, Any] | None) -> PairModel:
        return build_dman(self.config, self.data.vocabulary, layers)

    def last_step(self) -> int:
        return self.config.epochs * self.steps_per_epoch

    def patience(self) -> float:
        """The steps with no gain on dev after which training stops."""
        return min(self.config.patience_steps, self.config.patience_epochs * self.steps_per_epoch)

    def scoring_steps(self) -> int:
        """Between scorings of dev, beside those at each epoch's end."""
        return self.config.eval_steps

    def end_epoch(self) -> None:
        """Called once dev has been scored."""

    def train(self, folder: Path, earlier: Run | None = None, **facts: Any) -> dict[str, Any]:
        """Train into `folder`, resuming the `earlier` run there. Returns the results."""
        replicas = self.strategy.num_replicas_in_sync
        logging.info(f"Training on {self.model.hardware}, {replicas} replica(s)")
        if gpu_count() > 1:
            logging.info("For a small batch one GPU may be quicker: set CUDA_VISIBLE_DEVICES=0")
        with self._signals:
            self._start(folder, earlier, facts)
            self._callbacks.on_train_begin()
            try:
                reason = self._train_to_the_end()
            except Stopped:
                self._checkpoint()
                raise
            if reason:
                logging.warning(f"Stopped early: {reason}")
            self._callbacks.on_train_end()
            self._assign(self._best_weights)
            results = {
                "train_pairs": len(self.train_set.pairs),
                "steps": self.history.step,
                "best_step": self.history.best["step"],
                "stopped_early": reason,
                "seconds": self.history.entries[-1].get("seconds"),
                "temperature": float(self.model.temperature.numpy()),
                **{name: self.report(name) for name in list(self.batchers)[1:]},
            }
            if (first := self.history.entries[0])["step"] == 0:
                before, after = first["dev_accuracy"], self.history.best["dev_accuracy"]
                results["dev_accuracy_before"] = before
                kept = "" if after > before else ", so the weights are those that it began with"
                logging.info(f"Dev accuracy went from {before:.2%} to {after:.2%}{kept}")
            if self._run:
                best = self.history.best["dev_accuracy"]
                add_graph(self._run, Dev(self.dev_set, self.dev_score, best))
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

    def report(self, split: str) -> dict[str, Any]:
        return self.data.report(split, self.logits(self.batchers[split]))

    def _start(self, folder: Path, earlier: Run | None, facts: dict[str, Any]) -> None:
        if earlier and not earlier.vocabulary.has_entries_of(self.data.vocabulary):
            raise refusal(folder, "its data gave another vocabulary")
        if earlier and earlier.has_checkpoint:
            self.history = History(**earlier.read_weights(self.model.training_state(), CHECKPOINT))
            logging.info(f"Resuming from step {self.history.step:,} in {folder}")
            if earlier.is_finished:
                self.history.reopened_at = self.history.step
        history = self.history
        if len(across_workers(self.strategy, history.step)) > 1:
            raise InputError(f"to resume a stopped run, every worker must see {folder}")
        if is_chief():
            if earlier:
                earlier.reopen(self.config, **facts)
            self._run = earlier or Run.create(folder, self.model, self.data.vocabulary, **facts)
            self._monitor = Monitor(self._run)
        self._clock_start = time.perf_counter() - history.seconds
        if earlier and history.entries:
            if history.best["step"] < history.step:
                best, _ = earlier.read_arrays()
                self._best_weights = [best[name] for name in self.model.stored_weights()]
            self._publish()  # a crash may have come between the checkpoint and these

    def _train_to_the_end(self) -> str | None:
        """Returns why it stopped, if that was before the last epoch's end."""
        history = self.history
        options = {"total": self.last_step(), "initial": history.step, "smoothing": 0.01}
        with progress(None, "Training", "steps", disable=not is_chief(), **options) as bar:
            if self.config.init and not history.step and not history.entries:
                self._score_start()
            self._score_if_due(bar)
            for rows in self._remaining_batches():
                if self.model.stop_training:
                    return "a callback asked for it"
                if history.entries and history.steps_without_gain >= self.patience():
                    return (
                        f"dev has not improved for {history.steps_without_gain:,} steps. To "
                        "train on, raise epochs, patience_epochs or patience_steps"
                    )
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
        return None

    def _remaining_batches(self) -> Iterator[np.ndarray]:
        while self.history.step < self.last_step():
            epoch, done = divmod(self.history.step, self.steps_per_epoch)
            yield from self.data.epoch_rows(self.train_set, epoch)[done:]

    def _take_step(self, rows: np.ndarray) -> None:
        history, started = self.history, time.perf_counter()
        epoch, batch = divmod(history.step, self.steps_per_epoch)
        if epoch != self._epoch_begun:
            self._callbacks.on_epoch_begin(epoch)
            self._epoch_begun = epoch
        self._callbacks.on_train_batch_begin(batch)
        loss = float(self._train_on(self.train_set, rows))
        if not np.isfinite(loss):
            raise Run.diverged(f"a loss at step {history.step + 1:,}")
        history.step += 1
        history.pairs += len(rows)
        history.total_loss += loss * len(rows)
        history.step_seconds += time.perf_counter() - started
        self._callbacks.on_train_batch_end(batch, {"loss": loss})
        if history.step == 1:
            logging.info(
                f"The first step, which builds the graph, took {history.step_seconds:.1f} s"
            )

    def _score_start(self) -> None:
        """A model that is fine-tuned competes with its start, and so never ends worse on dev."""
        logits = self.logits(self.dev_set)
        accuracy = self.dev_score(logits)
        self.history.entries.append({"step": 0, "epoch": 0, "dev_accuracy": accuracy, "seconds": 0})
        self.model.calibrate_on(logits, self.dev_set.pairs.labels)
        self._checkpoint()
        self._publish()
        logging.info(f"Before fine-tuning: dev accuracy {accuracy:.2%}")

    def _score_if_due(self, bar: Any) -> bool:
        history = self.history
        ends_epoch = history.step % self.steps_per_epoch == 0
        is_due = ends_epoch or self.model.stop_training or history.step % self.scoring_steps() == 0
        if not (history.pairs and is_due):
            return False
        with self._final_weights():
            logits = self.logits(self.dev_set)
        entry = {
            "step": history.step,
            "epoch": round(history.step / self.steps_per_epoch, 3),
            "loss": history.total_loss / history.pairs,
            "dev_accuracy": self.dev_score(logits),
            "learning_rate": float(self.model.optimizer.learning_rate.numpy()),
            "keep": float(self.model.dropout.keep_probability(tf.constant(history.step - 1))),
            "pairs_per_second": round(history.pairs / history.step_seconds, 1),
            "seconds": round(time.perf_counter() - self._clock_start, 1),
        }
        history.entries.append(entry)
        history.pairs, history.total_loss, history.step_seconds = 0, 0.0, 0.0
        if history.best is entry:
            self.model.calibrate_on(logits, self.dev_set.pairs.labels)
        if ends_epoch:
            self.end_epoch()
            losses = self.model.pair_losses(
                logits, self.dev_set.targets(np.arange(len(logits))), False
            )
            logs = {"val_loss": float(np.mean(losses)), "val_accuracy": entry["dev_accuracy"]}
            epoch = history.step // self.steps_per_epoch - 1
            self._callbacks.on_epoch_end(epoch, {"loss": entry["loss"], **logs})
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


class MarkerTrainer(Trainer):
    """Pre-trains DMP: a fixed number of epochs, halving the rate when dev falls (Section 5.2)."""

    def build_model(self, layers: Mapping[str, Any] | None) -> PairModel:
        return build_dmp(self.config, self.data.vocabulary)

    def last_step(self) -> int:
        return self.config.dmp_epochs * self.steps_per_epoch

    def patience(self) -> float:
        return np.inf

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

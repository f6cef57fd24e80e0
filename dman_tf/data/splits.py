"""What a model trains on: splits of prepared pairs, and their vocabulary."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from data_prep.batches import Batcher, in_batches
from data_prep.errors import InputError
from data_prep.pairset import PairSet
from data_prep.vocabulary import Vocabulary
from dman_tf.config import Config

_SCORING_BATCH = 120


@dataclass(frozen=True)
class Data:
    """Named splits of pairs, and the vocabulary that the split `train` gave."""

    config: Config
    vocabulary: Vocabulary
    splits: Mapping[str, PairSet]
    extra_pairs: int = 0  # the last rows of `train`, of which an epoch takes only a share

    def batcher(self, split: str) -> Batcher:
        if split not in self.splits:
            raise InputError(f"there is no split {split!r}, only {', '.join(self.splits)}")
        return Batcher(self.splits[split], self.vocabulary, self.config.word_characters)

    def epoch_rows(self, train: Batcher, epoch: int) -> list[np.ndarray]:
        """An epoch's batches, which follow from the seed and the epoch alone."""
        c, own = self.config, len(train.pairs) - self.extra_pairs
        random = np.random.default_rng([c.training_seed, epoch])
        extra = random.permutation(self.extra_pairs)[: round(c.snli_share * self.extra_pairs)]
        size = c.batch_size if train.pairs.is_tagged else c.dmp_batch_size
        rows = np.concatenate([np.arange(own), own + extra])
        if self._is_balanced:
            rows = _balanced(rows, train.pairs.labels[rows], random)
        return train.training_rows(rows, size, random)

    def score(self, split: str, logits: np.ndarray) -> float:
        """What chooses among models: accuracy, or under `balance` the mean of each label's."""
        report = self.report(split, logits)
        return report.get("balanced_accuracy", report["accuracy"])

    def report(self, split: str, logits: np.ndarray) -> dict[str, Any]:
        """A score, beside that of always answering the commonest training label."""
        labels = self.splits[split].labels
        commonest = np.bincount(self.splits["train"].labels).argmax()
        majority = float(np.mean(labels == commonest))
        is_right = logits.argmax(1) == labels
        report = {"pairs": len(labels), "accuracy": float(is_right.mean())}
        if self._is_balanced:
            by_label = [is_right[labels == label].mean() for label in np.unique(labels)]
            report["balanced_accuracy"] = float(np.mean(by_label))
        return report | {"majority_accuracy": majority}

    def dataset(self, split: str = "train", shuffle: bool | None = None) -> Any:
        """(inputs, targets) as a `tf.data.Dataset`.

        `train` is shuffled anew on each pass unless `shuffle=False`; other splits keep their order.
        """
        from dman_tf.data.tf_dataset import as_dataset  # TensorFlow, now that annotation has ended

        batcher = self.batcher(split)
        if shuffle is None:
            shuffle = split == "train"
        if shuffle:
            return as_dataset(batcher, partial(self.epoch_rows, batcher))
        in_order = in_batches(np.arange(len(batcher.pairs)), _SCORING_BATCH)
        return as_dataset(batcher, lambda _: in_order)

    @property
    def _is_balanced(self) -> bool:
        return self.config.balance and self.splits["train"].is_tagged  # not the markers


def _balanced(rows: np.ndarray, labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """As many rows, in equal shares for each label. A rare label's rows are repeated evenly."""
    present = np.unique(labels)
    shares = zip(present, np.array_split(rows, len(present)), strict=True)
    return np.concatenate(
        [np.resize(random.permutation(rows[labels == n]), len(share)) for n, share in shares]
    )

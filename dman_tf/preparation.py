"""From sentence pairs to what a model trains on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from absl import logging

from data_prep.annotators.cached import tag_with_cache
from data_prep.batches import Batcher, in_batches
from data_prep.downloads import DataFolder
from data_prep.errors import InputError
from data_prep.files import TextFile
from data_prep.labels import LabelSet
from data_prep.markers.corpus import tokenise_pairs
from data_prep.markers.tsv import marker_pairs_from_rows
from data_prep.nli import Pair, labels_of, pairs_from_rows, read_labelled_pairs
from data_prep.pairset import PairSet, distinct_sentences, tagged_pairset
from data_prep.vocabulary import Vocabulary, tag_tables
from dman_tf.config import Config
from dman_tf.runs import Run
from dman_tf.transfer import starting_run
from dman_tf.word_vectors import WordVectors

Rows = Iterable[Sequence[Any]] | str | Path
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
        return train.training_rows(np.concatenate([np.arange(own), own + extra]), size, random)

    def without(self, label: int) -> "Data":
        splits = {name: pairs.subset(pairs.labels != label) for name, pairs in self.splits.items()}
        return replace(self, splits=splits)

    def report(self, split: str, accuracy: float) -> dict[str, Any]:
        """A score, beside that of always answering the commonest training label."""
        labels = self.splits[split].labels
        commonest = np.bincount(self.splits["train"].labels).argmax()
        majority = float(np.mean(labels == commonest))
        return {"pairs": len(labels), "accuracy": accuracy, "majority_accuracy": majority}

    def dataset(self, split: str = "train", shuffle: bool | None = None) -> Any:
        """(inputs, targets) as a `tf.data.Dataset`.

        `train` is shuffled anew on each pass unless `shuffle=False`; other splits keep their order.
        """
        from dman_tf.datasets import as_dataset  # TensorFlow, now that annotation has ended

        batcher = self.batcher(split)
        if shuffle is None:
            shuffle = split == "train"
        if shuffle:
            return as_dataset(batcher, partial(self.epoch_rows, batcher))
        in_order = in_batches(np.arange(len(batcher.pairs)), _SCORING_BATCH)
        return as_dataset(batcher, lambda _: in_order)


def prepare(config: Config, train: Rows, **splits: Rows) -> Data:
    """Tag NLI pairs for `build_dman(config, data.vocabulary)`.

    Each split is a file, or rows of (premise, hypothesis, label) or (..., label, votes), where
    labels are names. Rows of splits other than `train` may leave the label out, for `predict`.
    """
    labels = LabelSet(config.labels, config.numbered_labels)
    pairs = {
        name: read_labelled_pairs(
            TextFile(Path(rows)), config.labels, config.numbered_labels, name == "train"
        )
        if isinstance(rows, str | Path)
        else list(pairs_from_rows(rows, labels, name, needs_label=name == "train"))
        for name, rows in {"train": train, **splits}.items()
    }
    pairs["train"] = sample(pairs["train"], config)
    vectors = _fetched_vectors(config, starting_run(config))
    tagged = split_rows(tag_pairs(pairs, config), {name: len(rows) for name, rows in pairs.items()})
    tags = tag_tables(tagged["train"], config.pos_dim, config.ner_dim, config.seed)
    return Data(config, vectors.vocabulary(tagged["train"], tags), tagged)


def prepare_markers(config: Config, train: Iterable[Sequence[str]], **splits: Any) -> Data:
    """Tokenise rows of (S1, S2, marker) for `build_dmp(config, data.vocabulary)`."""
    pairs = {
        name: list(marker_pairs_from_rows(rows, name))
        for name, rows in {"train": train, **splits}.items()
    }
    vectors = _fetched_vectors(config)
    sizes = {name: len(rows) for name, rows in pairs.items()}
    tokenised = split_rows(tokenise_pairs(chain(*pairs.values())), sizes)
    return Data(config, vectors.vocabulary(tokenised["train"]), tokenised)


def fitted_labels(config: Config, train: TextFile) -> Config:
    """With the two labels of RTE, SciTail or HANS, if those are what `train` has."""
    labels = labels_of(train, config.labels, config.numbered_labels)
    if labels != config.labels:
        logging.info(f"{train} has two labels, so the model will too: {', '.join(labels)}")
    return config.replace(labels=labels)


def sample(pairs: list[Pair], config: Config) -> list[Pair]:
    if not 0 < config.limit < len(pairs):
        return pairs
    chosen = np.random.default_rng(config.seed).permutation(len(pairs))[: config.limit]
    return [pairs[row] for row in chosen]


def tag_pairs(splits: Mapping[str, list[Pair]], config: Config) -> PairSet:
    pairs = list(chain(*splits.values()))
    tagged = tag_with_cache(config.annotator, distinct_sentences(pairs))
    return tagged_pairset(pairs, tagged, len(config.labels))


def split_rows(pairs: PairSet, sizes: Mapping[str, int]) -> dict[str, PairSet]:
    splits, start = {}, 0
    for name, size in sizes.items():
        if not size:
            raise InputError(f"{name} holds no pairs")
        splits[name] = pairs.subset(slice(start, start + size))
        start += size
    return splits


def _fetched_vectors(config: Config, start: Run | None = None) -> WordVectors:
    folder = DataFolder(Path(config.data))
    vectors = WordVectors(config, folder, start)
    for stage in folder.check_downloads():
        logging.warning(f"About to {stage}")
    folder.download()
    vectors.origin()  # a fault in them shows before the long work
    return vectors

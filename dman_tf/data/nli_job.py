"""From NLI pairs to what DMAN trains on."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from absl import logging

from data_prep.annotators import names
from data_prep.annotators.cached import tag_with_cache
from data_prep.cache import cache_path, cached
from data_prep.datasets import dataset_files
from data_prep.downloads import DataFolder
from data_prep.errors import InputError
from data_prep.holding_out import hold_out
from data_prep.pairset import PairSet, distinct_sentences, tagged_pairset
from data_prep.readers.labels import LABELS, TWO_WAY
from data_prep.readers.nli import READER_VERSION, Pair, labels_of, read_labelled_pairs
from data_prep.readers.records import as_source
from data_prep.vocabulary import Vocabulary, character_table, tag_tables
from dman_tf.config import Config
from dman_tf.data.job import Job
from dman_tf.data.splits import Data

_EXTRA = "extra"


def prepare(config: Config, train: Any, **splits: Any) -> Data:
    """Tag NLI pairs for `build_dman(config, data.vocabulary)`.

    Each split is a file, a DataFrame, a Hugging Face `Dataset`, dicts or tuples. Splits other than
    `train` keep every row, so that they can be predicted. Rows with no label are not scored.
    """
    return NliJob(config, {"train": train, **splits}, keeps_all=True).prepare()


class NliJob(Job):
    """`dataset` is a name, a folder, or the pairs of each split. `reading` is for `as_source`."""

    kind = "dman"

    def __init__(
        self, config: Config, dataset: Any, keeps_all: bool = False, **reading: Any
    ) -> None:
        folder = DataFolder(Path(config.data))
        splits = dataset if isinstance(dataset, Mapping) else dataset_files(str(dataset), folder)
        super().__init__(config, folder)
        self.annotator, self._keeps_all = names.full_name(config.annotator), keeps_all
        self._files = {name: as_source(pairs, name, **reading) for name, pairs in splits.items()}
        if config.snli_share:
            if isinstance(dataset, str) and dataset.lower() == "snli":
                raise InputError("snli_share adds SNLI to another dataset, not to itself")
            train = dataset_files("snli", self.folder, ("train",))["train"]
            self._files = {"train": self._files.pop("train"), _EXTRA: train, **self._files}
        self.config = self.config.replace(labels=self._labels())
        self._holds_out = not keeps_all and self._files.keys() <= {"train", _EXTRA}
        self._read: dict[str, list[Pair]] = {}

    @cached_property
    def _digests(self) -> dict[str, str]:
        return {f"{name} file": file.digest() for name, file in self._files.items()}

    def _labels(self) -> tuple[str, ...]:
        """The two labels of RTE, SciTail or HANS, if those are what `train` has."""
        c, start, train = self.config, self.vectors.start, self._files["train"]
        undecided = TWO_WAY if start and c.init and start.config.labels == TWO_WAY else LABELS
        labels = labels_of(train, c.labels, c.numbered_labels, undecided)
        if labels != c.labels:
            logging.info(f"{train} has two labels, so the model will too: {', '.join(labels)}")
        return labels

    def _sources(self) -> dict[str, str]:
        return {name: file.name for name, file in self._files.items()}

    def _method(self) -> list[object]:
        c = self.config
        reading = [c.labels, c.numbered_labels, c.vote_lists, self._keeps_all]
        holding_out = [c.dev_share, c.seed] if self._holds_out else []
        return [READER_VERSION, names.cache_key(c.annotator), *reading, *holding_out]

    def _check(self) -> list[str]:
        for name, file in self._files.items():
            if getattr(file, "path", None) not in self.folder.missing.values():
                self._pairs(name)
        if self.config.is_plain:
            return ["cut the sentences into tokens"]
        work = "tag the sentences that are not in the cache"
        return [self._annotator_stage(work, "two hours for all of SNLI or MultiNLI")]

    def _fill(self, folder: Path) -> None:
        splits = {name: self._pairs(name) for name in self._files}
        splits |= {"dev": self._read["dev"]} if self._holds_out else {}
        tag_pairs(list(chain(*splits.values())), self.config).save(folder)
        sizes = {name: len(rows) for name, rows in splits.items()}
        (folder / "splits.json").write_text(json.dumps(sizes))

    def _load(self, folder: Path) -> Data:
        self._read.clear()
        c, sizes = self.config, json.loads((folder / "splits.json").read_bytes())
        extra = sizes.pop(_EXTRA, 0)
        sizes["train"] += extra
        pairs, ends = PairSet.load(folder), np.cumsum(list(sizes.values()))
        splits = {n: pairs.subset(slice(e - sizes[n], e)) for n, e in zip(sizes, ends, strict=True)}
        _warn_of_overlap(splits)
        vocabulary = self.vectors.vocabulary(splits["train"], self._tables(splits["train"], folder))
        return Data(c, replace(vocabulary, labels=c.labels), splits, extra)

    def _tables(self, train: PairSet, folder: Path) -> Vocabulary:
        if self.config.is_plain:
            return character_table(train)
        settings = (self.config.pos_dim, self.config.ner_dim, self.config.seed)
        place = cache_path("tag_tables", folder.name, settings)
        return Vocabulary.load(cached(place, lambda new: tag_tables(train, *settings).save(new)))

    def _pairs(self, split: str) -> list[Pair]:
        if split not in self._read:
            c, is_training = self.config, split in ("train", _EXTRA)
            reading = (c.labels, c.numbered_labels, c.vote_lists, is_training)
            pairs = read_labelled_pairs(
                self._files[split], *reading, keeps_all=self._keeps_all and not is_training
            )
            if split == "train" and self._holds_out:
                pairs, self._read["dev"] = hold_out(pairs, c.dev_share, c.seed)
            if is_training and 0 < c.limit < len(pairs):
                chosen = np.random.default_rng(c.seed).permutation(len(pairs))[: c.limit]
                pairs = [pairs[row] for row in chosen]
            self._read[split] = pairs
        return self._read[split]


def tag_pairs(pairs: list[Pair], config: Config) -> PairSet:
    tagged = tag_with_cache(config.annotator, distinct_sentences(pairs))
    return tagged_pairset(pairs, tagged, len(config.labels))


def _warn_of_overlap(splits: Mapping[str, PairSet]) -> None:
    keys = {name: pairs.sentences @ np.array([2**32, 1]) for name, pairs in splits.items()}
    for name in list(splits)[1:]:
        if shared := np.isin(keys[name], keys["train"]).sum():
            logging.warning(
                f"{shared:,} of the {len(keys[name]):,} {name} pairs are training pairs too, "
                f"which flatters the {name} score"
            )

"""The data side of `dman pretrain` and `dman train`: check first, then do what is not cached.

No TensorFlow here, so that annotation has ended before it takes the GPU.
"""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from data_prep.annotators import names
from data_prep.cache import cache_path, cached, digest, is_cached
from data_prep.downloads import DataFolder
from data_prep.errors import InputError
from data_prep.files import TextFile
from data_prep.markers.corpus import find_corpus, split_pairs
from data_prep.markers.rules import MARKERS
from data_prep.nli import READER_VERSION, Pair, dataset_files, read_labelled_pairs
from data_prep.pairset import PairSet
from data_prep.vocabulary import Vocabulary, tag_tables
from dman_tf.config import Config
from dman_tf.preparation import Data, fitted_labels, sample, split_rows, tag_pairs
from dman_tf.transfer import starting_run
from dman_tf.word_vectors import WordVectors

_EXTRA = "extra"


class Job:
    kind: str  # of the run that it leads to
    annotator: str | None  # that must be installed

    def __init__(self, config: Config, folder: DataFolder) -> None:
        self.folder = folder
        self.vectors = WordVectors(config, folder, starting_run(config))
        self.config = config.replace(word_dim=self.vectors.width())

    def check(self) -> list[str]:
        """Refuse bad or missing input, and list the stages to come."""
        is_prepared = not self.folder.missing and is_cached(self.cache())
        stages = ["load the prepared pairs from the cache"] if is_prepared else self._check_pairs()
        return [*self.folder.check_downloads(), *self.vectors.check(), *stages]

    def facts(self) -> dict[str, Any]:
        """What a run records of its data: `inputs` by their content, `sources` by their names."""
        self.folder.download()
        start = self.vectors.start
        inputs = {
            **self._digests,
            "word vectors": self.vectors.origin(),  # a fault in them shows before the long work
            "annotator's version": str(self.annotator and names.installed_version(self.annotator)),
            "encoder or starting model": start.weights_digest() if start else self.config.encoder,
        }
        return {"inputs": inputs, "sources": self._sources()}

    def cache(self) -> Path:
        """Where the prepared pairs lie. Its name changes with anything that would change them."""
        sampling = [self.config.limit, self.config.seed] if self.config.limit else []
        return cache_path("pairs", self.kind, sampling, self._digests, self._method())

    def prepare(self) -> Data:
        self.facts()
        return self._load(cached(self.cache(), self._fill))

    @property
    def _digests(self) -> dict[str, str]:
        raise NotImplementedError

    def _sources(self) -> dict[str, str]:
        raise NotImplementedError

    def _method(self) -> list[object]:
        raise NotImplementedError

    def _check_pairs(self) -> list[str]:
        raise NotImplementedError

    def _fill(self, folder: Path) -> None:
        raise NotImplementedError

    def _load(self, folder: Path) -> Data:
        raise NotImplementedError

    def _annotator_stage(self, work: str) -> str:
        if self.annotator == "stanza":
            return f"{work} with stanza (which fetches any of its English models that it lacks)"
        return f"{work} with {self.annotator}"


class MarkerJob(Job):
    kind = "dmp"

    def __init__(self, config: Config, corpus: str, encoding: str = "utf-8") -> None:
        super().__init__(config.replace(encoder="", init=""), DataFolder(Path(config.data)))
        found = find_corpus(corpus, self.folder)
        self._corpus = replace(found, files=[replace(f, encoding=encoding) for f in found.files])
        self.annotator = names.full_name(config.annotator) if found.is_books else None
        if self.annotator == names.BLANK:
            raise InputError(f"books must be parsed, and {names.BLANK} cannot: use spacy or stanza")

    @cached_property
    def _digests(self) -> dict[str, str]:
        return {"corpus": digest(*(file.digest() for file in self._corpus.files))}

    def _sources(self) -> dict[str, str]:
        first, *others = self._corpus.files
        return {"corpus": f"{first.path.name}{f' and {len(others)} more' if others else ''}"}

    def _method(self) -> list[object]:
        return self._corpus.method(self.config.annotator)

    def _check_pairs(self) -> list[str]:
        self._corpus.check()
        files = len(self._corpus.files)
        if self._corpus.is_books:
            return [self._annotator_stage(f"extract marker pairs from {files} book(s)")]
        return [f"tokenise the marker pairs in {files} file(s) by spaCy's rules"]

    def _fill(self, folder: Path) -> None:
        c = self.config
        self._corpus.tokenise(c.annotator, c.limit, c.seed).save(folder)

    def _load(self, folder: Path) -> Data:
        splits = split_pairs(PairSet.load(folder), self.config.seed)
        data = Data(self.config, self.vectors.vocabulary(splits["train"]), splits)
        left_out = self.config.dmp_without
        return data.without(MARKERS.index(left_out)) if left_out else data


class NliJob(Job):
    kind = "dman"

    def __init__(
        self, config: Config, dataset: str | Mapping[str, TextFile], **reading: Any
    ) -> None:
        """`dataset` is a name, a folder, or the file of each split. `reading` is for them all."""
        folder = DataFolder(Path(config.data))
        files = dataset_files(dataset, folder) if isinstance(dataset, str) else dataset
        super().__init__(config, folder)
        self.annotator = names.full_name(config.annotator)
        self._files = {name: replace(file, **reading) for name, file in files.items()}
        if config.snli_share:
            if str(dataset).lower() == "snli":
                raise InputError("snli_share adds SNLI to another dataset, not to itself")
            train = dataset_files("snli", self.folder, ("train",))["train"]
            self._files = {"train": self._files.pop("train"), _EXTRA: train, **self._files}
        self.config = fitted_labels(self.config, self._files["train"])
        self._read: dict[str, list[Pair]] = {}

    @cached_property
    def _digests(self) -> dict[str, str]:
        return {f"{name} file": file.digest() for name, file in self._files.items()}

    def _sources(self) -> dict[str, str]:
        return {name: Path(file.member or file.path).name for name, file in self._files.items()}

    def _method(self) -> list[object]:
        c = self.config
        return [READER_VERSION, names.cache_key(c.annotator), c.labels, c.numbered_labels]

    def _check_pairs(self) -> list[str]:
        for name, file in self._files.items():
            if file.path not in self.folder.missing.values():
                self._pairs(name)
        return [self._annotator_stage("tag the sentences that are not in the cache")]

    def _fill(self, folder: Path) -> None:
        pairs = {name: self._pairs(name) for name in self._files}
        tag_pairs(pairs, self.config).save(folder)
        (folder / "splits.json").write_text(json.dumps({name: len(pairs[name]) for name in pairs}))

    def _load(self, folder: Path) -> Data:
        self._read.clear()
        c, sizes = self.config, json.loads((folder / "splits.json").read_bytes())
        extra = sizes.pop(_EXTRA, 0)
        sizes["train"] += extra
        splits = split_rows(PairSet.load(folder), sizes)
        train, settings = splits["train"], (c.pos_dim, c.ner_dim, c.seed)
        tables = cached(
            cache_path("tag_tables", folder.name, settings),
            lambda partial: tag_tables(train, *settings).save(partial),
        )
        return Data(c, self.vectors.vocabulary(train, Vocabulary.load(tables)), splits, extra)

    def _pairs(self, split: str) -> list[Pair]:
        if split not in self._read:
            c, is_training = self.config, split in ("train", _EXTRA)
            pairs = read_labelled_pairs(
                self._files[split], c.labels, c.numbered_labels, is_training
            )
            self._read[split] = sample(pairs, c) if is_training else pairs
        return self._read[split]

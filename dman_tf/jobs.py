"""The data side of `dman pretrain` and `dman train`: check first, then do what is not cached.

No TensorFlow here, so that annotation has ended before it takes the GPU.
"""

import json
from pathlib import Path

from data_prep.annotators import names
from data_prep.cache import cache_path, filling
from data_prep.downloads import DataFolder
from data_prep.errors import InputError
from data_prep.files import TextFile
from data_prep.markers.corpus import find_corpus, split_pairs
from data_prep.nli import Pair, dataset_files, read_labelled_pairs
from data_prep.pairset import PairSet
from data_prep.vocabulary import Vocabulary, tag_tables
from dman_tf.config import Config
from dman_tf.preparation import (
    Data,
    WordVectors,
    sample,
    split_rows,
    tag_pairs,
    with_words,
)
from dman_tf.runs import Run

_EXTRA = "extra"


class Job:
    kind: str  # of the run that it leads to
    annotator: str | None  # that must be installed

    def __init__(self, config: Config) -> None:
        self.config = config
        self.folder = DataFolder(Path(config.data))
        self.vectors = WordVectors(config, self.folder)

    def check(self) -> list[str]:
        """Refuse bad or missing input, and list the stages to come."""
        is_cached = not self.folder.missing and self.cache().exists()
        stages = (
            self._check_pairs() if not is_cached else ["load the prepared pairs from the cache"]
        )
        return [*self.folder.check_downloads(), *self.vectors.check(), *stages]

    def cache(self) -> Path:
        """Where the prepared pairs lie. Its name changes with anything that would change them."""
        sampling = [self.config.limit, self.config.seed] if self.config.limit else []
        return cache_path("pairs", self.kind, sampling, self._key())

    def prepare(self) -> Data:
        raise NotImplementedError

    def _key(self) -> list[object]:
        raise NotImplementedError

    def _check_pairs(self) -> list[str]:
        raise NotImplementedError

    def _annotator_stage(self, work: str) -> str:
        if self.annotator == "stanza":
            return f"{work} with stanza (which fetches any of its English models that it lacks)"
        return f"{work} with {self.annotator}"


class MarkerJob(Job):
    kind = "dmp"

    def __init__(self, config: Config, corpus: str) -> None:
        super().__init__(config)
        self._corpus = find_corpus(corpus, self.folder)
        self.annotator = names.full_name(config.annotator) if self._corpus.is_books else None
        if self.annotator == names.BLANK:
            raise InputError(f"books must be parsed, and {names.BLANK} cannot: use spacy or stanza")

    def prepare(self) -> Data:
        c = self.config
        self.folder.download()
        self.vectors.origin()  # a fault in the vectors shows before the long work
        if not self.cache().exists():
            with filling(self.cache()) as partial:
                self._corpus.tokenise(c.annotator, c.limit, c.seed).save(partial)
        splits = split_pairs(PairSet.load(self.cache()), c.seed)
        return Data(c, self.vectors.vocabulary(splits["train"]), splits)

    def _key(self) -> list[object]:
        return self._corpus.cache_key(self.config.annotator)

    def _check_pairs(self) -> list[str]:
        self._corpus.check()
        files = len(self._corpus.files)
        if self._corpus.is_books:
            return [self._annotator_stage(f"extract marker pairs from {files} book(s)")]
        return [f"tokenise the marker pairs in {files} file(s) by spaCy's rules"]


class NliJob(Job):
    kind = "dman"

    def __init__(self, config: Config, dataset: str) -> None:
        super().__init__(config)
        self.annotator = names.full_name(config.annotator)
        self._files = dataset_files(dataset, self.folder)
        if config.snli_share:
            if dataset.lower() == "snli":
                raise InputError("snli_share adds SNLI to another dataset, not to itself")
            train = dataset_files("snli", self.folder, ("train",))["train"]
            self._files = {"train": self._files.pop("train"), _EXTRA: train, **self._files}
        self._encoder = Run.open_encoder(config)
        self._read: dict[TextFile, list[Pair]] = {}

    def check(self) -> list[str]:
        if self._encoder and not self.vectors.check():
            self._encoder.check_vectors(self.vectors.origin())
        return super().check()

    def prepare(self) -> Data:
        c = self.config
        self.folder.download()
        origin = self.vectors.origin()
        if self._encoder:
            self._encoder.check_vectors(origin)
        if not self.cache().exists():
            pairs = {name: self._pairs(name) for name in self._files}
            with filling(self.cache()) as partial:
                tag_pairs(pairs, c).save(partial)
                (partial / "splits.json").write_text(json.dumps({n: len(pairs[n]) for n in pairs}))
            del pairs
        self._read.clear()
        sizes = json.loads((self.cache() / "splits.json").read_bytes())
        extra = sizes.pop(_EXTRA, 0)
        sizes["train"] += extra
        splits = split_rows(PairSet.load(self.cache()), sizes)
        words = self.vectors.vocabulary(splits["train"])
        return Data(c, with_words(self._tags(splits["train"]), words), splits, extra)

    def _key(self) -> list[object]:
        c = self.config
        stamps = {name: file.stamp() for name, file in self._files.items()}
        return [stamps, names.cache_key(c.annotator), c.labels, c.numbered_labels]

    def _check_pairs(self) -> list[str]:
        for name, file in self._files.items():
            if file.path.exists():
                self._pairs(name)
        return [self._annotator_stage("tag the sentences that are not in the cache")]

    def _pairs(self, split: str) -> list[Pair]:
        c, file = self.config, self._files[split]
        if file not in self._read:
            is_training = split in ("train", _EXTRA)
            pairs = read_labelled_pairs(file, c.labels, c.numbered_labels, is_training)
            self._read[file] = sample(pairs, c) if is_training else pairs
        return self._read[file]

    def _tags(self, train: PairSet) -> Vocabulary:
        settings = (self.config.pos_dim, self.config.ner_dim, self.config.seed)
        folder = cache_path("tag_tables", self.cache().name, settings)
        if not folder.exists():
            with filling(folder) as partial:
                tag_tables(train, *settings).save(partial)
        return Vocabulary.load(folder)

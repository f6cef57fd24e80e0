"""From books or ready-made marker pairs to what DMP trains on."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from data_prep.annotators import names
from data_prep.cache import digest
from data_prep.downloads import DataFolder
from data_prep.markers.corpus import find_corpus, split_pairs
from data_prep.markers.rules import MARKERS
from data_prep.pairset import PairSet
from data_prep.readers.files import InputFile
from dman_tf.config import Config
from dman_tf.data.job import Job
from dman_tf.data.splits import Data


def prepare_markers(config: Config, train: Any, **splits: Any) -> Data:
    """Tokenise rows of (S1, S2, marker) for `build_dmp(config, data.vocabulary)`."""
    return MarkerJob(config, train, held_out=splits).prepare()


class MarkerJob(Job):
    """The corpus is split 90/5/5, unless `held_out` names the other splits' pairs."""

    kind = "dmp"

    def __init__(
        self,
        config: Config,
        corpus: Any,
        encoding: str = "utf-8",
        held_out: Mapping[str, Any] | None = None,
        keeps_tokens: bool = True,
    ) -> None:
        super().__init__(config.replace(encoder="", init=""), DataFolder(Path(config.data)))
        found, self._held_out = find_corpus(corpus, self.folder), held_out
        files = [
            replace(f, encoding=encoding) if isinstance(f, InputFile) else f for f in found.files
        ]
        self._corpus = replace(found, files=files, keeps_tokens=keeps_tokens)
        self.annotator = names.parser_for(config.annotator) if found.is_books else None
        self._parser = self.annotator or config.annotator

    @cached_property
    def _digests(self) -> dict[str, str]:
        return {"corpus": digest(*(file.digest() for file in self._corpus.files))}

    def _sources(self) -> dict[str, str]:
        first, *others = self._corpus.files
        return {"corpus": f"{first.name}{f' and {len(others)} more' if others else ''}"}

    def _method(self) -> list[object]:
        return self._corpus.method(self._parser)

    def _check(self) -> list[str]:
        self._corpus.check()
        files = len(self._corpus.files)
        if self._corpus.is_books:
            work = f"extract marker pairs from {files} book(s)"
            return [self._annotator_stage(work, "a minute a novel")]
        return [f"tokenise the marker pairs in {files} file(s) by spaCy's rules"]

    def _fill(self, folder: Path) -> None:
        c = self.config
        self._corpus.tokenise(self._parser, c.limit, c.seed).save(folder)

    def _load(self, folder: Path) -> Data:
        c, pairs = self.config, PairSet.load(folder)
        splits = split_pairs(pairs, c.seed) if self._held_out is None else {"train": pairs}
        for name, rows in (self._held_out or {}).items():
            splits[name] = find_corpus(rows, self.folder, name).tokenise(c.annotator, 0, c.seed)
        vocabulary = self.vectors.vocabulary(splits["train"])
        if c.dmp_without:
            left_out = MARKERS.index(c.dmp_without)
            splits = {name: each.subset(each.labels != left_out) for name, each in splits.items()}
        return Data(c, vocabulary, splits)

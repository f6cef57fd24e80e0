"""What preparing any pairs comes to: check first, then do what is not cached."""

from pathlib import Path
from typing import Any

from data_prep.annotators import names
from data_prep.annotators.pool import AnnotatorPool, parse, tag
from data_prep.cache import cache_path, cached, is_cached
from data_prep.downloads import DataFolder
from dman_tf.config import Config
from dman_tf.data.splits import Data
from dman_tf.data.word_vectors import WordVectors
from dman_tf.runs.starting import starting_run


class Job:
    kind: str  # of the run that it leads to
    annotator: str | None  # that must be installed
    _digests: Any  # of the files, by their roles

    def __init__(self, config: Config, folder: DataFolder) -> None:
        self.folder = folder
        self.vectors = WordVectors(config, folder, starting_run(config))
        self.config = config.replace(word_dim=self.vectors.width())

    def check(self) -> list[str]:
        """Refuse bad or missing input, and list the stages to come."""
        stages = ["load the prepared pairs from the cache"] if self._is_cached() else self._check()
        return [*self.folder.check_downloads(), *self.vectors.check(), *stages]

    def try_annotator(self) -> None:
        """Stanza fetches its models on first use, which would come after the downloads."""
        if self.annotator:
            names.require_installed(self.annotator)
            if names.is_stanza(self.annotator) and not self._is_cached():
                with AnnotatorPool(self.annotator) as pool:
                    list(pool.map(parse if self.kind == "dmp" else tag, [["It works."]]))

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

    def prepare(self) -> Data:
        self.facts()
        return self._load(cached(self._cache(), self._fill))

    def _cache(self) -> Path:
        """Where the prepared pairs lie. Its name changes with anything that would change them."""
        sampling = [self.config.limit, self.config.seed] if self.config.limit else []
        return cache_path("pairs", self.kind, sampling, self._digests, self._method())

    def _is_cached(self) -> bool:
        return not self.folder.missing and is_cached(self._cache())

    def _sources(self) -> dict[str, str]:
        raise NotImplementedError

    def _method(self) -> list[object]:
        raise NotImplementedError

    def _check(self) -> list[str]:
        raise NotImplementedError

    def _fill(self, folder: Path) -> None:
        raise NotImplementedError

    def _load(self, folder: Path) -> Data:
        raise NotImplementedError

    def _annotator_stage(self, work: str, estimate: str) -> str:
        if self.annotator and names.is_stanza(self.annotator):
            return (
                f"{work} with {self.annotator}, which fetches any models that it lacks (without a "
                f"GPU, allow {estimate}; ANNOTATOR=spacy is several times as quick)"
            )
        return f"{work} with {self.annotator}"

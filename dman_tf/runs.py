"""The run folder: all that is needed to predict elsewhere, or to go on training."""

import json
import os
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from absl import logging

from data_prep.annotators.names import full_name, installed_version
from data_prep.cache import filling
from data_prep.errors import InputError
from data_prep.vocabulary import Vocabulary
from dman_tf.config import Config

if TYPE_CHECKING:
    from dman_tf.pair_model import PairModel

FORMAT = 1
WEIGHTS, CHECKPOINT = "weights.npz", "checkpoint.npz"
_DESCRIPTION, _METRICS = "run.json", "metrics.jsonl"
_KINDS = {"dmp": "a pre-training run", "dman": "an NLI model"}


@dataclass
class Run:
    folder: Path
    config: Config
    # kind, labels, annotator, word_vectors, inputs and, once training has ended, results
    facts: dict[str, Any]

    @classmethod
    def create(
        cls, folder: Path, model: "PairModel", vocabulary: Vocabulary, inputs: str = ""
    ) -> Self:
        """Start a run. One that is already in the folder moves aside, so none is ever lost."""
        config = model.config
        check_destination(folder, config)
        annotator = {
            "name": full_name(config.annotator),
            "version": installed_version(config.annotator),
        }
        facts = {
            "kind": model.KIND,
            "labels": model.labels,
            "annotator": annotator,
            "word_vectors": vocabulary.origin,
            "inputs": inputs,
        }
        place = folder.resolve()
        with filling(place) as partial:
            vocabulary.save(partial)
            cls(partial, config, facts)._describe()
            if (place / _DESCRIPTION).exists():
                names = (place.with_name(f"{place.name}.{number}") for number in count(1))
                aside = place.rename(next(name for name in names if not name.exists()))
                logging.info(f"The run that was in {folder} is now in {aside}")
            elif place.exists():
                place.rmdir()
        return cls(folder, config, facts)

    @classmethod
    def open(cls, folder: Path, kind: str) -> Self:
        if not (folder / _DESCRIPTION).is_file():
            raise InputError(f"{folder} is not a run folder: it has no {_DESCRIPTION}")
        with _reading(folder / _DESCRIPTION):
            facts = dict(json.loads((folder / _DESCRIPTION).read_bytes()))
            check_format(facts.pop("format"), str(folder))
            if facts["kind"] != kind:
                raise InputError(f"{folder} is {_KINDS[facts['kind']]}, not {_KINDS[kind]}")
            return cls(folder, Config(**facts.pop("config")), facts)

    @classmethod
    def open_encoder(cls, config: Config) -> Self | None:
        """The pre-training run that `config` names, if any. It must have ended, and fit."""
        if not config.has_pretrained_encoder:
            return None
        folder = Path(config.encoder)
        if not (folder / _DESCRIPTION).exists():
            raise InputError(
                f"there is no pre-trained encoder in {folder}: run `make pretrain` first, or go "
                "without one by ENCODER=none or ENCODER=random (--encoder)"
            )
        run = cls.open(folder, "dmp")
        if not run.is_finished:
            raise InputError(f"pre-training in {folder} has not ended; run it again to go on")
        for key in ("hidden", "word_dim"):
            theirs, ours = getattr(run.config, key), getattr(config, key)
            if theirs != ours:
                raise InputError(f"the encoder in {folder} has {key}={theirs}, not {ours}")
        return run

    @classmethod
    def resumable(cls, folder: Path, kind: str, config: Config, inputs: str) -> Self | None:
        """The run in `folder`, if it is this very job and was cut short."""
        try:
            run = cls.open(folder, kind)
        except InputError:
            return None
        is_same = run.config == config and run.facts.get("inputs") == inputs
        return run if is_same and not run.is_finished and (folder / CHECKPOINT).exists() else None

    @property
    def is_finished(self) -> bool:
        return "results" in self.facts

    def check_vectors(self, origin: str) -> None:
        if origin != self.facts["word_vectors"]:
            raise InputError(
                f"the encoder in {self.folder} was pre-trained on other word vectors; "
                "pre-train again with the vectors of this run"
            )

    def vocabulary(self) -> Vocabulary:
        with _reading(self.folder):
            return Vocabulary.load(self.folder)

    def write_weights(
        self, variables: Mapping[str, Any], name: str = WEIGHTS, **state: Any
    ) -> None:
        arrays = {key: variable.numpy() for key, variable in variables.items()}
        with self._replacing(name) as partial, open(partial, "wb") as file:
            np.savez(file, state=json.dumps(state), **arrays)

    def read_weights(self, variables: Mapping[str, Any], name: str = WEIGHTS) -> dict[str, Any]:
        """Assign every variable, and return the state that was written with them."""
        with _reading(self.folder / name), np.load(self.folder / name) as arrays:
            for key, variable in variables.items():
                variable.assign(arrays[key])
            return json.loads(str(arrays["state"]))

    def read_arrays(self, names: Iterable[str]) -> list[np.ndarray]:
        """The best weights' values."""
        with _reading(self.folder / WEIGHTS), np.load(self.folder / WEIGHTS) as arrays:
            return [arrays[name] for name in names]

    def write_metrics(self, entries: list[dict[str, Any]]) -> None:
        with self._replacing(_METRICS) as partial:
            partial.write_text("".join(json.dumps(entry) + "\n" for entry in entries))

    def finish(self, results: dict[str, Any]) -> None:
        self.facts["results"] = results
        self._describe()
        (self.folder / CHECKPOINT).unlink(missing_ok=True)

    def _describe(self) -> None:
        description = {"format": FORMAT, **self.facts, "config": self.config.to_dict()}
        with self._replacing(_DESCRIPTION) as partial:
            partial.write_text(json.dumps(description, indent=2) + "\n")

    @contextmanager
    def _replacing(self, name: str) -> Iterator[Path]:
        """The old file stays whole until the new one is."""
        partial = self.folder / f".{name}.partial"
        yield partial
        partial.replace(self.folder / name)


def save(model: "PairModel", vocabulary: Vocabulary, folder: str | Path) -> None:
    """Write a model that was trained by `fit` as a run folder, for `load` or as an encoder."""
    if not np.array_equal(model.glove.table, vocabulary.word_vectors):
        raise InputError("this is not the vocabulary that the model was built with")
    run = Run.create(Path(folder), model, vocabulary)
    run.write_weights(model.stored_weights())
    run.finish({"steps": int(model.step.numpy())})


def check_format(version: int, subject: str) -> None:
    if version != FORMAT:
        raise InputError(f"{subject} is in format {version}, and needs a newer dman_tf to open it")


def check_destination(folder: Path, config: Config) -> None:
    is_run = (folder / _DESCRIPTION).is_file()
    if folder.exists() and not is_run and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not a run folder; choose another (--out, OUT=)")
    if config.has_pretrained_encoder and Path(config.encoder).resolve() == folder.resolve():
        raise InputError(f"{folder} holds the encoder; choose another folder (--out, OUT=)")
    if folder.resolve() == Path.cwd():
        raise InputError("a run needs a folder of its own, not the current one (--out, OUT=)")
    parent = next(path for path in folder.resolve().parents if path.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(f"cannot create {folder}: {parent} is not a writable folder")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged or incomplete: {error}") from error

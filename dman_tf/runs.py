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

import filelock
import numpy as np
from absl import logging

from data_prep.annotators.names import full_name, installed_version
from data_prep.atomic import lock_for, replacing
from data_prep.errors import InputError
from data_prep.files import TextFile
from data_prep.vocabulary import Vocabulary
from dman_tf.config import Config

if TYPE_CHECKING:
    from dman_tf.pair_model import PairModel

FORMAT = 2
WEIGHTS, CHECKPOINT = "weights.npz", "checkpoint.npz"
_DESCRIPTION, _METRICS = "run.json", "metrics.jsonl"
KINDS = {"dmp": "a pre-training run", "dman": "an NLI model"}


@dataclass
class Run:
    folder: Path
    config: Config
    # kind, labels, annotator, word_vectors, inputs, sources, members and, at the end, results
    facts: dict[str, Any]

    @classmethod
    def create(cls, folder: Path, model: "PairModel", vocabulary: Vocabulary, **facts: Any) -> Self:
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
            **model.stored_facts(),
            **facts,
        }
        with replacing(folder.resolve()) as partial:
            partial.mkdir()
            vocabulary.save(partial)
            cls(partial, config, facts)._describe()
            move_aside(folder)
        return cls(folder, config, facts)

    @staticmethod
    def is_in(folder: Path) -> bool:
        return (folder / _DESCRIPTION).is_file()

    @classmethod
    def open(cls, folder: Path, kind: str | None = None) -> Self:
        if not cls.is_in(folder):
            raise InputError(f"{folder} is not a run folder: it has no {_DESCRIPTION}")
        with _reading(folder / _DESCRIPTION):
            facts = dict(json.loads((folder / _DESCRIPTION).read_bytes()))
            check_format(facts.pop("format"), str(folder))
            if kind and facts["kind"] != kind:
                raise InputError(f"{folder} is {KINDS[facts['kind']]}, not {KINDS[kind]}")
            if not isinstance(facts.get("inputs"), dict):  # format 1 knew files by their dates
                facts["inputs"] = {}
            return cls(folder, Config(**facts.pop("config")), facts)

    @property
    def is_finished(self) -> bool:
        return "results" in self.facts

    @property
    def members(self) -> int:
        """0, unless this is an ensemble."""
        return self.facts.get("members", 0)

    @property
    def has_checkpoint(self) -> bool:
        return (self.folder / CHECKPOINT).exists()

    def weights_digest(self) -> str:
        return TextFile(self.folder / WEIGHTS).digest()

    def check_vectors(self, origin: str) -> None:
        if origin != self.facts["word_vectors"]:
            raise InputError(
                f"{self.folder} was trained on other word vectors; name them with "
                "--set word_vectors=..., or train it again on those of this run"
            )

    def vocabulary(self) -> Vocabulary:
        with _reading(self.folder):
            return Vocabulary.load(self.folder)

    def write_weights(
        self, variables: Mapping[str, Any], name: str = WEIGHTS, **state: Any
    ) -> None:
        arrays = {key: variable.numpy() for key, variable in variables.items()}
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise self.diverged("weights")
        with replacing(self.folder / name) as partial, open(partial, "wb") as file:
            np.savez(file, state=json.dumps(state), **arrays)

    def read_weights(self, variables: Mapping[str, Any], name: str = WEIGHTS) -> dict[str, Any]:
        """Assign every variable, and return the state that was written with them."""
        with _reading(self.folder / name):
            *arrays, state = self.read_arrays([*variables, "state"], name)
            for variable, array in zip(variables.values(), arrays, strict=True):
                variable.assign(array)
            return json.loads(str(state))

    def read_arrays(self, keys: Iterable[str], name: str = WEIGHTS) -> list[np.ndarray]:
        if not self.is_finished and not (self.folder / name).exists():
            raise InputError(f"{self.folder} has no model yet: its training has only begun")
        with _reading(self.folder / name), np.load(self.folder / name) as arrays:
            format_1 = {} if "temperature" in arrays else {"temperature": np.ones((), np.float32)}
            return [format_1[key] if key in format_1 else arrays[key] for key in keys]

    def write_metrics(self, entries: list[dict[str, Any]]) -> None:
        with replacing(self.folder / _METRICS) as partial:
            partial.write_text("".join(json.dumps(entry) + "\n" for entry in entries))

    def metrics(self) -> list[dict[str, Any]]:
        path = self.folder / _METRICS
        with _reading(path):
            return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []

    def reopen(self, config: Config, **facts: Any) -> None:
        """Go on, perhaps for more epochs or with the files in another place."""
        self.config = config
        self.facts.pop("results", None)
        self.facts |= facts
        self._describe()

    def finish(self, results: dict[str, Any]) -> None:
        self.facts["results"] = results
        self._describe()

    @staticmethod
    def diverged(what: str) -> InputError:
        return InputError(
            f"training stopped on {what} that cannot be used (NaN or infinity), and what was "
            "saved before is kept; start again with a lower learning_rate and --restart"
        )

    def _describe(self) -> None:
        description = {"format": FORMAT, **self.facts, "config": self.config.to_dict()}
        with replacing(self.folder / _DESCRIPTION) as partial:
            partial.write_text(json.dumps(description, indent=2) + "\n")


def save(model: "PairModel", vocabulary: Vocabulary, folder: str | Path) -> None:
    """Write a model that was trained by `fit` as a run folder, for `load` or as an encoder."""
    if not np.array_equal(model.glove.table, vocabulary.word_vectors):
        raise InputError("this is not the vocabulary that the model was built with")
    with claimed(Path(folder), model.config):
        run = Run.create(Path(folder), model, vocabulary)
        run.write_weights(model.stored_weights())
        run.finish({"steps": int(model.step.numpy())})


@contextmanager
def claimed(folder: Path, config: Config) -> Iterator[None]:
    """Keep other processes out of a run folder."""
    check_destination(folder, config)
    try:
        held = lock_for(folder.resolve()).acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(f"another process is using {folder}; wait, or choose another") from None
    with held:
        yield


def move_aside(folder: Path) -> None:
    if Run.is_in(place := folder.resolve()):
        names = (place.with_name(f"{place.name}.{number}") for number in count(1))
        aside = place.rename(next(name for name in names if not name.exists()))
        logging.warning(f"The run that was in {folder} is now in {aside}")


def check_format(version: int, subject: str) -> None:
    if version not in range(1, FORMAT + 1):
        raise InputError(f"{subject} is in format {version}, and needs a newer dman_tf to open it")


def check_destination(folder: Path, config: Config) -> None:
    if folder.exists() and not Run.is_in(folder) and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not a run folder; choose another (--out, OUT=)")
    start = config.encoder if config.has_pretrained_encoder else config.init
    if start and Path(start).resolve() == folder.resolve():
        raise InputError(f"{folder} is what this run starts from; choose another (--out, OUT=)")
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

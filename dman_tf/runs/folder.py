"""The run folder: all that is needed to predict elsewhere, or to resume training."""

import json
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import filelock
import numpy as np
from absl import logging

from data_prep.annotators.names import full_name, installed_version
from data_prep.atomic import lock_for, replacing
from data_prep.cache import digest
from data_prep.errors import InputError
from data_prep.readers.files import InputFile
from data_prep.vocabulary import FILES, Vocabulary
from dman_tf import stored_formats
from dman_tf.config import BUILTIN, Config

if TYPE_CHECKING:
    from dman_tf.models.pair_model import PairModel

WEIGHTS, CHECKPOINT = "weights.npz", "checkpoint.npz"
_DESCRIPTION, _METRICS, _GRAPH = "run.json", "metrics.jsonl", "graph.onnx"
BUILTIN_FOLDER = Path(__file__).parents[1] / BUILTIN
KINDS = {"dmp": "a pre-training run", "dman": "an NLI model"}


@dataclass
class Run:
    """It can stand wherever a path can, as in `load(run)`."""

    folder: Path
    config: Config
    # docs/runs.md lists these.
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
            facts["checksums"] = {name: InputFile(partial / name).digest() for name in FILES}
            start = [zlib.crc32(w.numpy().tobytes()) for w in model.stored_weights().values()]
            facts["id"] = digest(facts, config.to_dict(), start)  # its weights carry it too
            cls(partial, config, facts)._describe()
            move_aside(folder)
        return cls(folder, config, facts)

    @staticmethod
    def is_in(folder: Path) -> bool:
        return (folder / _DESCRIPTION).is_file()

    @classmethod
    def open(cls, folder: Path, kind: str | None = None) -> Self:
        if folder == Path(BUILTIN) and not cls.is_in(folder):  # a user's run keeps that name
            folder = BUILTIN_FOLDER
        if not cls.is_in(folder):
            raise InputError(f"{folder} is not a run folder: it has no {_DESCRIPTION}")
        with _reading(folder / _DESCRIPTION):
            facts = dict(json.loads((folder / _DESCRIPTION).read_bytes()))
            stored_formats.check_format(version := facts.pop("format"), str(folder))
            if kind and facts["kind"] != kind:
                raise InputError(f"{folder} is {KINDS[facts['kind']]}, not {KINDS[kind]}")
            config = stored_formats.stored_config(facts.pop("config"), version)
            return cls(folder, config, stored_formats.stored_facts(facts, version))

    @classmethod
    def named(cls, name: str | os.PathLike | None, kind: str | None = None) -> Self:
        """The built-in model, if there is no name."""
        return cls.open(BUILTIN_FOLDER if name is None else Path(name), kind)

    def __fspath__(self) -> str:
        return str(self.folder)

    @property
    def results(self) -> dict[str, Any]:
        """The scores and counts of a run that has ended."""
        return self.facts.get("results", {})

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
        return InputFile(self.folder / WEIGHTS).digest()

    def check_vectors(self, origin: str) -> None:
        if origin != self.facts["word_vectors"]:
            raise InputError(
                f"{self.folder} was trained on other word vectors; name them with "
                "--set word_vectors=..., or train it again on those of this run"
            )

    @cached_property
    def vocabulary(self) -> Vocabulary:
        for name, checksum in self.facts.get("checksums", {}).items():
            if name in FILES and InputFile(self.folder / name).digest() != checksum:
                raise _damaged(self.folder / name, f"it is not the file that {_DESCRIPTION} names")
        with _reading(self.folder):
            vocabulary = Vocabulary.load(self.folder)
            if vocabulary.words and not vocabulary.word_vectors[-1_000:].any():
                raise ValueError("its word vectors are zeros")
            return vocabulary

    def write_weights(
        self, variables: Mapping[str, Any], name: str = WEIGHTS, **state: Any
    ) -> None:
        arrays: dict[str, Any] = {key: np.asarray(variable) for key, variable in variables.items()}
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise self.diverged("weights")
        with replacing(self.folder / name) as partial, open(partial, "wb") as file:
            np.savez(file, state=json.dumps(state | {"id": self.facts.get("id")}), **arrays)

    def read_weights(self, variables: Mapping[str, Any], name: str = WEIGHTS) -> dict[str, Any]:
        """Assign every variable, and return the state that was written with them."""
        with _reading(self.folder / name):
            arrays, state = self.read_arrays(name)
            for key, variable in variables.items():
                variable.assign(arrays[key])
            return state

    def read_arrays(self, name: str = WEIGHTS) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        if not self.is_finished and not (self.folder / name).exists():
            raise InputError(f"{self.folder} has no model yet: its training has only begun")
        with _reading(self.folder / name), np.load(self.folder / name) as stored:
            arrays = dict(stored)
            state = json.loads(str(arrays.pop("state")))
            if state.pop("id", None) != self.facts.get("id") or (
                name == WEIGHTS and stored_formats.are_strangers(self.facts, arrays)
            ):
                raise ValueError(f"it belongs to another run than {_DESCRIPTION} does")
            return stored_formats.with_temperature(arrays, "temperature"), state

    def write_graph(self, graph: bytes, **facts: Any) -> None:
        with replacing(self.folder / _GRAPH) as partial:
            partial.write_bytes(graph)
        self.facts["graph"] = facts | {"checksums": self._graph_checksums()}

    def read_graph(self) -> bytes | None:
        """The ONNX graph, if the run has one that was made from its present weights."""
        if "graph" not in self.facts:
            return None
        if (self.folder / _GRAPH).exists() and (
            self.facts["graph"]["checksums"] == self._graph_checksums()
        ):
            return (self.folder / _GRAPH).read_bytes()
        logging.warning(
            f"{self.folder} predicts with TensorFlow, which is slower, because its {_GRAPH} is "
            f"missing or does not match its {WEIGHTS}"
        )
        return None

    def write_metrics(self, entries: list[dict[str, Any]]) -> None:
        with replacing(self.folder / _METRICS) as partial:
            partial.write_text("".join(json.dumps(entry) + "\n" for entry in entries))

    def metrics(self) -> list[dict[str, Any]]:
        path = self.folder / _METRICS
        with _reading(path):
            return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []

    def reopen(self, config: Config, **facts: Any) -> None:
        """Resume, perhaps for more epochs or with the files in another place."""
        self.config = config
        for outdated in ("results", "graph"):
            self.facts.pop(outdated, None)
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

    def _graph_checksums(self) -> dict[str, str]:
        return {name: InputFile(self.folder / name).digest() for name in (_GRAPH, WEIGHTS)}

    def _describe(self) -> None:
        description = {
            "format": stored_formats.FORMAT,
            **self.facts,
            "config": self.config.to_dict(),
        }
        with replacing(self.folder / _DESCRIPTION) as partial:
            partial.write_text(json.dumps(description, indent=2) + "\n")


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


def check_destination(folder: Path, config: Config) -> None:
    if Path.cwd().is_relative_to(folder.resolve()):
        raise InputError("a run needs a folder of its own, not the current one (--out, OUT=)")
    if folder.exists() and not Run.is_in(folder) and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not a run folder; choose another (--out, OUT=)")
    start = config.encoder if config.has_pretrained_encoder else config.init
    if start and Path(start).resolve() == folder.resolve():
        raise InputError(f"{folder} is what this run starts from; choose another (--out, OUT=)")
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
        raise _damaged(path, str(error).partition("\n")[0]) from error


def _damaged(path: Path, reason: str) -> InputError:
    return InputError(f"{path} is damaged or incomplete: {reason}")

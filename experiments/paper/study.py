"""The runs that an experiment needs: planning them, doing them, and reading their answers."""

import json
import sys
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from data_prep.atomic import replacing
from data_prep.cache import digest
from data_prep.datasets import dataset_files
from data_prep.downloads import DataFolder
from data_prep.pairset import PairSet
from data_prep.readers.files import InputFile
from data_prep.readers.labels import LABELS
from data_prep.readers.nli import Pair, read_labelled_pairs
from dman_tf.commands.arguments import dispatch, parse_arguments
from dman_tf.config import Config
from dman_tf.data.nli_job import tag_pairs
from dman_tf.inference.predictor import Predictor
from dman_tf.runs.folder import Run

DMAN = (sys.executable, "-m", "dman_tf.cli")
FULL_SIZES = {"snli": 549_367, "multinli": 392_702, "markers": 6_527_128}
# Pairs a second on two CPU cores at hidden=300, from docs/performance.md.
_RATES = {"snli": 490, "multinli": 350, "markers": 1_680}


@dataclass(frozen=True)
class Planned:
    """A run is known by its settings, so experiments that ask for the same one share it."""

    folder: Path
    config: Config
    arguments: tuple[str, ...]
    seconds: float  # a guess, for two CPU cores
    after: "Planned | None"

    @property
    def depth(self) -> int:
        """Runs of one depth are independent of each other."""
        return self.after.depth + 1 if self.after else 0

    @property
    def is_finished(self) -> bool:
        return Run.is_in(self.folder) and self.run().is_finished

    def run(self) -> Run:
        return Run.open(self.folder)

    def pairs(self) -> int:
        return self.run().results["train_pairs"]


@dataclass
class Study:
    config: Config
    seeds: int
    home: Path  # of the runs
    corpus: str = ""
    marker_limit: int = 0
    settings: Sequence[str] = ()  # the user's, which `config` already has
    more_pairs: str = ""  # a file that adds a point to `sizes`
    datasets: Sequence[str] = ("snli", "multinli")  # of Table 4
    planned: dict[Path, Planned] = field(default_factory=dict)

    def named(self, name: str, changes: str = "") -> Config:
        """Another configuration, on this study's inputs and under its settings."""
        inputs = {key: getattr(self.config, key) for key in ("data", "annotator", "limit")}
        return Config.named(name).replace(**inputs).with_settings([changes, *self.settings])

    def pretraining(self, config: Config, pairs: int = 0) -> Planned:
        c = config.replace(
            limit=pairs or self.marker_limit, member=0, eval_steps=Config().eval_steps
        )
        corpus = ("--corpus", self.corpus) if self.corpus else ()
        pairs = (c.limit or FULL_SIZES["markers"]) * c.dmp_epochs
        return self._plan("markers", c, ("pretrain", *corpus), pairs, None)

    def training(self, config: Config, dataset: str = "snli", marker_pairs: int = 0) -> Planned:
        after = None if config.encoder else self.pretraining(config, marker_pairs)
        c = config.replace(encoder=after.folder) if after else config
        name = dataset if dataset in FULL_SIZES else "snli"
        pairs = (c.limit or FULL_SIZES[name]) * c.epochs
        return self._plan(name, c, ("train", "--dataset", dataset), pairs, after)

    def fine_tuning(
        self, start: Planned, train: Path, dev: Path, pairs: int, **changes: Any
    ) -> Planned:
        c = start.config.replace(init=start.folder, limit=0, **changes)
        arguments = ("train", "--config", "paper", "--train", str(train), "--dev", str(dev))
        return self._plan("snli", c, arguments, pairs * c.epochs, start)

    def repeats(self, dataset: str = "snli", **changes: Any) -> list[Planned]:
        return self.members(self.config.replace(**changes), dataset)

    def members(
        self, config: Config, dataset: str = "snli", marker_pairs: int = 0
    ) -> list[Planned]:
        """A run for each seed. They differ as an ensemble's members do."""
        return [
            self.training(config.replace(member=n), dataset, marker_pairs)
            for n in range(self.seeds)
        ]

    def in_order(self) -> list[Planned]:
        return sorted(self.planned.values(), key=lambda planned: planned.depth)

    def carry_out(self) -> None:
        """`dman` passes over a finished run, once it has seen that the data is the same."""
        for planned in self.in_order():
            with redirect_stdout(sys.stderr):
                dispatch(parse_arguments(["dman", *planned.arguments]))

    def file(self, dataset: str, split: str) -> InputFile:
        folder = DataFolder(Path(self.config.data))
        file = dataset_files(dataset, folder, [split])[split]
        folder.download()
        return file

    def training_pairs(self, dataset: str) -> int:
        return self.config.limit or len(labelled(self.file(dataset, "train"), is_training=True))

    def _plan(
        self, name: str, c: Config, start: tuple[str, ...], pairs: int, after: Planned | None
    ) -> Planned:
        settings = c.changes_from(Config(), "dmp" if name == "markers" else "dman")
        folder = self.home / f"{name}-{digest(start, settings)[:8]}"
        arguments = (*start, *(f"--set={setting}" for setting in settings), "--out", str(folder))
        # Time grows more slowly than the weights do, because narrow products are less efficient.
        seconds = pairs / _RATES[name] * (c.hidden / 300) ** 1.6
        return self.planned.setdefault(folder, Planned(folder, c, arguments, seconds, after))


@cache
def labelled(file: InputFile, is_training: bool = False) -> list[Pair]:
    return read_labelled_pairs(file, is_training=is_training)


def write_pairs(path: Path, pairs: Iterable[Pair], with_votes: bool = False) -> Path:
    rows = (
        {"premise": p.premise, "hypothesis": p.hypothesis, "label": LABELS[p.label or 0]}
        | ({"votes": dict(zip(LABELS, p.votes, strict=True))} if with_votes else {})
        for p in pairs
    )
    with replacing(path) as partial:
        partial.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def probabilities(run: Run, file: InputFile) -> np.ndarray:
    """[labelled pairs, labels]. They are kept in the run's folder."""
    kept = run.folder / f"answers-{digest(run.weights_digest(), file.digest())[:8]}.npy"
    if not kept.exists():
        np.save(kept, Predictor(run).probabilities(_tagged(file, run.config.annotator)))
    return np.load(kept)


def correctness(runs: list[Planned], file: InputFile) -> np.ndarray:
    """[runs, pairs]: whether each run labels each pair rightly."""
    return are_right(np.array([probabilities(planned.run(), file) for planned in runs]), file)


def are_right(given: np.ndarray, file: InputFile) -> np.ndarray:
    """[runs, pairs], from probabilities [runs, pairs, labels]."""
    return given.argmax(2) == [pair.label for pair in labelled(file)]


@cache
def _tagged(file: InputFile, annotator: str) -> PairSet:
    return tag_pairs(labelled(file), Config(annotator=annotator))

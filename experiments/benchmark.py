"""Time each stage through the command or call that users use. See docs/performance.md.

    make bench DATA=data ARGS="--json --stages=training,prediction"

Contenders alternate within each round, and the medians are reported.
"""

import json
import random
import sys
import tempfile
from itertools import cycle, islice, product
from pathlib import Path

from absl import app, flags

from data_prep.datasets import dataset_files
from data_prep.downloads import DataFolder
from data_prep.errors import InputError
from data_prep.markers.books import pairs_from_books
from data_prep.readers.files import files_under
from data_prep.readers.nli import read_labelled_pairs
from dman_tf.config import BUILTIN
from experiments.paper.study import DMAN, write_pairs
from experiments.speed.measure import FIRST_STEP, Measured, measure
from experiments.speed.report import Report

STAGES = ("training", "pretraining", "prediction", "raw_pairs", "latency", "preparation", "restart")
DATASETS = ("snli", "multinli")
_DATA = flags.DEFINE_string("data", "data", "a data folder with SNLI, MultiNLI, GloVe and novels/")
_STAGES = flags.DEFINE_list("stages", list(STAGES), f"any of {STAGES}")
_ROUNDS = flags.DEFINE_integer("rounds", 3, "times to repeat each stage", lower_bound=1)
_PAIRS = flags.DEFINE_integer("pairs", 1_800, "pairs in a timed epoch", lower_bound=36)
_MODEL = flags.DEFINE_string("model", BUILTIN, "the run to predict with")
_SET = flags.DEFINE_multi_string("set", [], "settings for the models, as for dman")
_JSON = flags.DEFINE_bool("json", False, "print JSON, not a table")


class Benchmark:
    def __init__(self, work: Path) -> None:
        self.work, self.report = work, Report()
        self.settings = [f"data={_DATA.value}", "annotator=spacy", "encoder=random", *_SET.value]
        folder = DataFolder(Path(_DATA.value))
        files = {name: list(dataset_files(name, folder).values()) for name in DATASETS}
        self.books = files_under(folder.root / "novels", ".txt")
        if folder.missing or not self.books:
            raise InputError(f"the benchmark needs SNLI, MultiNLI and novels/ in {folder.root}")
        for name, (_, dev_file, *_) in files.items():
            dev = read_labelled_pairs(dev_file)
            write_pairs(work / f"{name}-10000.jsonl", islice(cycle(dev), 10_000))
            write_pairs(work / f"{name}-1000.jsonl", dev[-1_000:])
            sample = random.Random(0).sample(dev, min(_PAIRS.value, len(dev)))
            write_pairs(work / name / "train.jsonl", sample)
            write_pairs(work / name / "dev.jsonl", dev[:36])

    def training(self) -> None:
        for name in DATASETS:
            self._race(f"DMAN training, {name}", "train", "--dataset", self.work / name)
        rate, run = self._probe("fit", self.work / "snli", *self.settings)
        self.report.add("DMAN training by fit, snli", pairs_per_second=rate, peak_gb=run.peak_gb)

    def pretraining(self) -> None:
        corpus = self.work / "markers.tsv"
        if not corpus.exists():
            pairs = islice(pairs_from_books(self.books, "spacy"), 3 * _PAIRS.value)
            corpus.write_text("".join("\t".join(pair) + "\n" for pair in pairs), "utf-8")
        self._race("DMP pre-training", "pretrain", "--corpus", corpus)

    def prediction(self) -> None:
        for name in DATASETS:
            rate, run = self._probe("prediction", self.work / name, *self.settings)
            stock, _ = self._probe("stock_prediction", self.work / name, *self.settings)
            self._compare(f"Prediction on tagged pairs, {name}", rate, stock, run)
        self.report.add("Matrix products", gflops=self._probe("matmul_limit")[0])

    def raw_pairs(self) -> None:
        self._probe("peer", self.work / "snli/dev.jsonl")  # its first use converts it
        for name, size in product(DATASETS, (1_000, 10_000)):
            file = self.work / f"{name}-{size}.jsonl"
            ours, (accuracy, peer) = self._predict(file), self._probe("peer", file)
            self.report.add(
                f"dman predict, {size:,} {name} pairs",
                pairs_per_second=size / ours.seconds,
                peer=size / peer.seconds,
                ratio=peer.seconds / ours.seconds,
                peer_accuracy=accuracy,
                peak_gb=ours.peak_gb,
            )

    def latency(self) -> None:
        for name, hypotheses in product(DATASETS, (1, 100)):
            inputs = (self.work / f"{name}-10000.jsonl", hypotheses)
            time, run = self._probe("calls", *inputs, _MODEL.value)
            self.report.add(
                f"A {name} premise and {hypotheses} hypotheses, loaded",
                milliseconds=time,
                peer=self._probe("peer_calls", *inputs)[0],
                peak_gb=run.peak_gb,
            )
        run = self._predict(
            "--premise", "A dog runs in a park.", "--hypothesis", "A dog is outside."
        )
        self._against_import("One pair, cold start", run)

    def preparation(self) -> None:
        """Each from an empty cache."""
        jobs = {
            "Tagging 20,000 pairs and dev": ("train", "--dataset", "snli", "--limit", 20_000),
            "Extracting 5,000 marker pairs": ("pretrain", "--limit", 5_000),
        }
        for stage, arguments in jobs.items():
            with tempfile.TemporaryDirectory(dir=self.work) as cache:
                command = self._command(*arguments, "--set", "word_vectors=random")
                run = measure(*command, until="Pairs:", env={"DMAN_CACHE": cache})
            self.report.add(stage, seconds=run.seconds, busy=run.busy, peak_gb=run.peak_gb)

    def restart(self) -> None:
        command = self._command("train", "--dataset", "snli")
        measure(*command, until="Pairs:")
        self._against_import(
            "A second dman train, to its first step", measure(*command, until=FIRST_STEP)
        )

    def _command(self, *arguments: object, out: str = "run") -> list[object]:
        settings = [f"--set={setting}" for setting in self.settings]
        return [
            *DMAN,
            arguments[0],
            *settings,
            *arguments[1:],
            "--restart",
            "--out",
            self.work / out,
        ]

    def _race(self, stage: str, *arguments: object) -> None:
        """The second epoch, since the first builds the graph."""
        run = measure(*self._command(*arguments, "--set", "epochs=2 dmp_epochs=2"))
        last = json.loads((self.work / "run/metrics.jsonl").read_text().splitlines()[-1])
        stock, _ = self._probe("stock_training", arguments[-1], *self.settings)
        self._compare(stage, last["pairs_per_second"], stock, run)

    def _predict(self, *arguments: object) -> Measured:
        return measure(*DMAN, "predict", "--model", _MODEL.value, *arguments)

    def _probe(self, *arguments: object) -> tuple[float, Measured]:
        run = measure(sys.executable, "-m", "experiments.speed.probes", *arguments)
        return float(run.last_line), run

    def _compare(self, stage: str, rate: float, stock: float, run: Measured) -> None:
        self.report.add(
            stage, pairs_per_second=rate, stock=stock, ratio=rate / stock, peak_gb=run.peak_gb
        )

    def _against_import(self, stage: str, run: Measured) -> None:
        bare = measure(sys.executable, "-c", "import tensorflow").seconds
        self.report.add(stage, seconds=run.seconds, import_seconds=bare, peak_gb=run.peak_gb)


def main(_: list[str]) -> None:
    if unknown := set(_STAGES.value) - set(STAGES):
        raise app.UsageError(f"unknown stages: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as work:
        try:
            benchmark = Benchmark(Path(work))
        except InputError as error:
            sys.exit(str(error))
        for stage in _STAGES.value * _ROUNDS.value:
            getattr(benchmark, stage)()
    benchmark.report.print(_JSON.value)


if __name__ == "__main__":
    app.run(main)

"""Time and memory on generated inputs as large as the real job's. It needs 15 GB of disk.

    python -m experiments.full_scale [--scales=0.2,1] [--json]

The text is random words with SNLI's and BookCorpus's lengths. It is tagged by `spacy:blank`, so the
times leave out a real tagger's, which `make bench` gives.
"""

import json
import tempfile
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from absl import app, flags

from data_prep.markers.rules import MARKERS
from data_prep.readers.labels import LABELS
from experiments.paper.study import DMAN
from experiments.speed.measure import FIRST_STEP, measure
from experiments.speed.report import Report

GLOVE_WORDS, MARKER_PAIRS, NLI_PAIRS, PREDICTED_PAIRS = 2_200_000, 6_500_000, 550_000, 1_000_000
_SCALES = flags.DEFINE_list("scales", ["0.2", "1"], "shares of the real job's size")
_JSON = flags.DEFINE_bool("json", False, "print JSON, not a table")


def sentences(words: np.ndarray, mean_length: int, seed: int) -> Iterator[str]:
    """Endless sentences, with word frequencies after Zipf."""
    random = np.random.default_rng(seed)
    while True:
        ends = np.cumsum(2 + random.poisson(mean_length - 2, 10_000)).tolist()
        tokens = words[(random.zipf(1.2, ends[-1]) - 1) % len(words)].tolist()
        yield from (" ".join(tokens[a:b]) for a, b in zip([0, *ends], ends, strict=False))


def write_inputs(folder: Path, scale: float) -> None:
    def write(name: str, lines: Iterator[str], count: float) -> None:
        with open(folder / name, "w") as file:
            file.writelines(line + "\n" for line in islice(lines, int(count)))

    def nli_rows(seed: int) -> Iterator[str]:
        hypotheses = sentences(words[:40_000], 8, seed + 1)
        for premise in sentences(words[:40_000], 14, seed):
            for label in LABELS:
                yield json.dumps(
                    {"premise": premise, "hypothesis": next(hypotheses), "label": label}
                )

    words = np.array([f"w{number}" for number in range(int(GLOVE_WORDS * scale))], object)
    vectors = np.random.default_rng(0).normal(0, 0.4, (1_000, 300))
    numbers = cycle(" ".join(f"{value:.5f}" for value in vector) for vector in vectors)
    write("vectors.txt", (f"{word} {next(numbers)}" for word in words), len(words))
    clauses = sentences(words[: len(words) // 4], 12, 0)
    markers = (f"{next(clauses)}\t{next(clauses)}\t{marker}" for marker in cycle(MARKERS))
    write("markers.tsv", markers, MARKER_PAIRS * scale)
    write("train.jsonl", nli_rows(1), NLI_PAIRS * scale)
    write("dev.jsonl", nli_rows(3), 10_000 * scale)
    write("raw.jsonl", nli_rows(5), PREDICTED_PAIRS * scale)


def run_scale(folder: Path, scale: float, report: Report) -> None:
    write_inputs(folder, scale)
    vectors = f"word_vectors={folder / 'vectors.txt'}"
    shared = ["--annotator", "spacy:blank", "--set", vectors, "--restart"]
    train = ["train", "--dataset", folder, "--encoder", "random", *shared, "--out", folder / "run"]
    pretrain = ["pretrain", "--corpus", folder / "markers.tsv", *shared, "--out", folder / "dmp"]
    # A narrow model keeps a million predictions to minutes; memory for the stream is the same.
    narrow = [*train, "--limit", 360, "--set", "epochs=1 hidden=8 char_filters=8"]
    stages = [
        ("Word vectors and NLI pairs, to the first step", train, FIRST_STEP),
        ("The same, cached", train, FIRST_STEP),
        ("Marker pairs, to the first step", pretrain, FIRST_STEP),
        ("", narrow, ""),
        ("dman predict", ["predict", "--model", folder / "run", folder / "raw.jsonl"], ""),
    ]
    for stage, arguments, until in stages:
        run = measure(*DMAN, *arguments, until=until, env={"DMAN_CACHE": str(folder / "cache")})
        if stage:
            report.add(f"{stage}, at {scale:g}", seconds=run.seconds, peak_gb=run.peak_gb)


def main(_: list[str]) -> None:
    report = Report()
    for scale in _SCALES.value:
        with tempfile.TemporaryDirectory() as work:
            run_scale(Path(work), float(scale), report)
    report.print(_JSON.value)


if __name__ == "__main__":
    app.run(main)

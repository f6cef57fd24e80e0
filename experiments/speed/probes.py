"""Timings that are taken inside Python. The benchmark runs each in a process of its own.

python -m experiments.speed.probes NAME ARGUMENT...     # prints one number
"""

import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from data_prep.batches import in_batches
from data_prep.processes import cores
from data_prep.readers.files import InputFile
from data_prep.readers.nli import read_labelled_pairs, read_pairs
from dman_tf import Config, tensorflow_setup
from dman_tf.data.marker_job import MarkerJob
from dman_tf.data.nli_job import NliJob
from dman_tf.data.splits import Data

PEER = "cross-encoder/nli-MiniLM2-L6-H768"


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def stock_training(source: str, *settings: str) -> float:
    """Pairs a second, on ready batches: the very batches that `dman` trains on."""
    import tensorflow as tf

    from dman_tf.models.tracing import batch_signature

    data = _prepared(source, settings)
    batcher, model = data.batcher("train"), _stock_model(data)
    batches = [
        (batcher.inputs(rows), batcher.targets(rows)) for rows in data.epoch_rows(batcher, 0)
    ]
    model(batches[0][0])
    step = tf.function(model.learn_from, input_signature=batch_signature(batcher))
    return _rate(lambda batch: step(*batch), batches, len(batcher.pairs))


def stock_prediction(source: str, *settings: str) -> float:
    from dman_tf.models.tracing import traced

    data = _prepared(source, settings)
    batcher, model = data.batcher("train"), _stock_model(data)
    rows = np.lexsort(batcher.pairs.lengths().T[::-1])
    batches = [batcher.inputs(part) for part in in_batches(rows, 120)]
    model(batches[0])
    return _rate(traced(model), batches, len(rows))


def prediction(source: str, *settings: str) -> float:
    """Pairs a second on tagged pairs, batching included, with the command line's threads."""
    data = _prepared(source, settings)
    tensorflow_setup.fit_to_process()
    tensorflow_setup.before_import()
    from dman_tf import build_dman
    from dman_tf.models.tracing import traced

    batcher = data.batcher("train")
    run = traced(build_dman(data.config, data.vocabulary))
    return _rate(lambda rows: run(batcher.inputs(rows)), batcher.scoring_rows(), len(batcher.pairs))


def fit(source: str, *settings: str) -> float:
    """Pairs a second through Keras's `fit`, with TensorFlow's default threads."""
    from dman_tf import build_dman

    data = _prepared(source, settings)
    model, dataset = build_dman(data.config, data.vocabulary), data.dataset("train")
    model.fit(dataset.take(3), verbose=0, shuffle=False)
    return len(data.splits["train"]) / seconds(lambda: model.fit(dataset, verbose=0, shuffle=False))


def calls(file: str, hypotheses: str, run: str) -> float:
    """The median milliseconds for a new premise and its hypotheses, through `load(run)`."""
    from dman_tf import load

    with load(run) as model:
        return _median_call(model.predict, file, int(hypotheses))


def matmul_limit() -> float:
    """GFLOPS on large float32 products."""
    import tensorflow as tf

    matrix = tf.random.normal([3000, 3000])
    return 2 * 3000**3 / 1e9 / min(seconds(lambda: (matrix @ matrix).numpy()) for _ in range(8))


def peer(file: str) -> float:
    """The accuracy of the int8 transformer that an engineer would use. Timed from outside."""
    from dman_tf.teaching.teacher import Teacher

    pairs = read_labelled_pairs(InputFile(Path(file)))
    found = Teacher(PEER).probabilities([(pair.premise, pair.hypothesis) for pair in pairs])
    return float(np.mean(found.argmax(1) == [pair.label for pair in pairs]))


def peer_calls(file: str, hypotheses: str) -> float:
    """As `calls`. One pair alone gets every core."""
    from dman_tf.teaching.teacher import Teacher

    model = Teacher(PEER, threads=cores() if hypotheses == "1" else 1)
    return _median_call(model.probabilities, file, int(hypotheses))


def _median_call(predict: Callable[[Any], object], file: str, hypotheses: int) -> float:
    pairs = list(read_pairs(InputFile(Path(file))))
    starts = range(0, 900, 3 if hypotheses == 1 else 45)
    calls = ([(pairs[n].premise, p.hypothesis) for p in pairs[n : n + hypotheses]] for n in starts)
    return 1000 * median(seconds(partial(predict, call)) for call in calls)


def _prepared(source: str, settings: Sequence[str]) -> Data:
    job = MarkerJob if source.endswith(".tsv") else NliJob
    return job(Config().with_settings(settings), source).prepare()


def _stock_model(data: Data) -> Any:
    from dman_tf.models.pair_model import TableSizes
    from experiments.speed.stock_keras import StockDMAN, StockDMP

    kind = StockDMAN if data.splits["train"].is_tagged else StockDMP
    return kind(data.config, TableSizes.of(data.config, data.vocabulary))


def _rate(step: Callable[[Any], object], batches: Sequence[Any], pairs: int) -> float:
    for batch in batches[:2]:
        step(batch)
    return pairs / seconds(lambda: [step(batch) for batch in batches])


if __name__ == "__main__":
    print(globals()[sys.argv[1]](*sys.argv[2:]))

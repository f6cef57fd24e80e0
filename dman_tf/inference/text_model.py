"""What the two predictors share: a model that is built late, and works from any thread or fork."""

import gc
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor
from functools import cache, cached_property
from itertools import islice
from typing import Any, Self

import numpy as np

from data_prep.annotators.names import PLAIN
from data_prep.annotators.pool import AnnotatorPool
from data_prep.batches import Batcher, Mapper
from data_prep.pairset import PairSet
from data_prep.processes import Worker, cores
from data_prep.progress import progress
from data_prep.readers.nli import Pair, read_pairs
from data_prep.readers.records import as_source
from dman_tf import tensorflow_setup
from dman_tf.inference.decisions import check_share, with_threshold
from dman_tf.runs.folder import Run

Prediction = dict[str, Any]  # {"label": ..., "probabilities": {label: ...}}
_CHUNK_PAIRS = 2_000  # tagged, sorted by length and scored together
_CHUNK_CHARACTERS = 1_000_000
_GRAPH_TOKENS = 5_000  # in a batch, padded; the graph gains from more than TensorFlow does
_FEW = 16  # pairs that are not worth a thread


class TextModel:
    """Labels raw pairs. Its processes end with `close`, or with Python."""

    def __init__(
        self, run: Run, annotator: str, kernel: str = "auto", precision: str = "auto"
    ) -> None:
        self._run = run
        self._opening = (type(self), run.folder.resolve(), (annotator, kernel, precision))
        self.config = run.config.replace(kernel=kernel, precision=precision)
        self.labels = tuple(run.facts["labels"])
        self.eager_calls = 10  # tracing a graph costs what it saves on about this many batches
        self._pool = AnnotatorPool(annotator, use_gpu=False)  # the GPU is TensorFlow's
        self._lock = threading.RLock()
        self._traces: dict[str, Callable[..., Any]] = {}
        self._stand_ins: dict[int, Worker] = {}  # by the process that each serves

    @cached_property
    def model(self) -> Any:
        """The Keras model. It is built on first use, while the annotator starts."""
        tensorflow_setup.before_import()
        from dman_tf.runs.restoring import restore

        return restore(self._run, self.config.kernel, self.config.precision)

    def predict(
        self, pairs: Any, threshold: float | None = None, **reading: Any
    ) -> list[Prediction]:
        """A prediction for each pair, in order.

        `pairs` is a file, a DataFrame, a Hugging Face `Dataset`, dicts, or tuples of two sentences.
        `reading` is `encoding=` and `columns=`, as for `train`. With a `threshold`, a pair gets the
        first label, such as entailment, only if that has at least this probability.
        """
        check_share("threshold", threshold)
        checked = list(read_pairs(as_source(pairs, "pairs", ("premise", "hypothesis"), **reading)))
        return [with_threshold(each, threshold) for each in self._safely("_predictions", checked)]

    def stream(self, pairs: Iterable[Pair]) -> Iterator[tuple[Pair, Prediction]]:
        """Predict in constant memory. One chunk is scored while the next is read."""
        threads, waiting = ThreadPoolExecutor(cores()), deque[tuple[list[Pair], Any]]()

        def oldest() -> Iterator[tuple[Pair, Prediction]]:
            chunk, scores = waiting.popleft()
            return zip(chunk, as_predictions(self.labels, scores()), strict=True)

        try:
            for chunk, prepared in self._prepared(in_chunks(pairs)):
                waiting.append((chunk, self._scoring(prepared, threads)))
                if len(waiting) > 1:
                    yield from oldest()
            if waiting:
                yield from oldest()
        finally:
            threads.shutdown(cancel_futures=True)

    def probabilities(self, pairs: PairSet) -> np.ndarray:
        """[pairs, labels], for pairs that are already tokenised and tagged."""
        with ThreadPoolExecutor(cores()) as threads:
            return self._scoring(pairs, threads)()

    def close(self) -> None:
        self._pool.close()
        self._traces.clear()
        vars(self).pop("_graph", None)
        # A model is full of cycles, and Python cannot see how large its tables are.
        if tensorflow_setup.is_usable() and vars(self).pop("model", None) is not None:
            gc.collect()
        while self._stand_ins:
            self._stand_ins.popitem()[1].close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _prepared(self, chunks: Iterator[list[Pair]]) -> Iterator[tuple[list[Pair], PairSet]]:
        raise NotImplementedError

    def _batcher(self, pairs: PairSet) -> Batcher:
        return Batcher(pairs, self._run.vocabulary, self.config.word_characters)

    def _scoring(self, pairs: PairSet, threads: Executor) -> Callable[[], np.ndarray]:
        if self._graph is None:  # TensorFlow has threads of its own
            return self._batcher(pairs).begin(self._traced("__call__"), map)
        mapper: Mapper = threads.map if len(pairs) > _FEW else map
        return self._batcher(pairs).begin(self._graph, mapper, _GRAPH_TOKENS)

    @cached_property
    def _graph(self) -> Callable[..., Any] | None:
        """The run's graph, unless a tagger, or a kernel or precision, was asked for."""
        is_free = self._pool.name == PLAIN and self.config.kernel == self.config.precision == "auto"
        if not (graph := is_free and self._run.read_graph()):
            return None
        from dman_tf.graphs.runtime import Graph

        return Graph(graph, self._run.vocabulary.word_vectors)

    def _predictions(self, pairs: list[Pair], shows_progress: bool = False) -> list[Prediction]:
        answers: Iterable[tuple[Pair, Prediction]] = self.stream(pairs)
        if shows_progress:
            answers = progress(answers, "Predicting", "pairs", total=len(pairs))
        return [prediction for _, prediction in answers]

    def _traced(self, method: str) -> Callable[..., Any]:
        """One of the model's methods, traced."""
        if method not in self._traces:
            function = getattr(self.model, method)
            from dman_tf.models.tracing import traced

            self._traces[method] = traced(function, self.eager_calls)
        return self._traces[method]

    def _safely(self, method: str, *arguments: Any, needs_keras: bool = False) -> Any:
        """Where a fork has left TensorFlow unusable, the call goes to a fresh process."""
        if self._graph and not needs_keras:
            return getattr(self, method)(*arguments)  # nothing here minds a thread or a fork
        if tensorflow_setup.is_usable():
            with self._lock:
                return getattr(self, method)(*arguments)
        here = os.getpid()
        stand_in = self._stand_ins.get(here) or self._stand_ins.setdefault(here, Worker({}))
        try:
            return stand_in.submit(_call, self._opening, method, arguments).result()
        except BrokenExecutor:
            self._stand_ins.pop(here, None)
            raise OSError("the model's process died, perhaps for lack of memory") from None


def as_predictions(labels: Sequence[str], probabilities: np.ndarray) -> Iterator[Prediction]:
    for best, row in zip(probabilities.argmax(1).tolist(), probabilities.tolist(), strict=True):
        yield {"label": labels[best], "probabilities": dict(zip(labels, row, strict=True))}


def in_chunks(pairs: Iterable[Pair]) -> Iterator[list[Pair]]:
    source = iter(pairs)
    while True:
        chunk, characters = [], 0
        for pair in islice(source, _CHUNK_PAIRS):
            chunk.append(pair)
            if (characters := characters + len(pair.premise + pair.hypothesis)) > _CHUNK_CHARACTERS:
                break
        if not chunk:
            return
        yield chunk


def _call(opening: tuple, method: str, arguments: tuple) -> Any:
    return getattr(_opened(*opening), method)(*arguments)


@cache
def _opened(kind: type[TextModel], folder: Any, settings: tuple[str, str, str]) -> TextModel:
    tensorflow_setup.fit_to_process()
    return kind(Run.open(folder), *settings)

"""A trained model, from raw sentence pairs to labels."""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from data_prep.annotators.pool import AnnotatorPool, tag
from data_prep.batches import Batcher
from data_prep.nli import Pair, pairs_from_rows
from data_prep.pairset import distinct_sentences, tagged_pairset
from dman_tf.runs import Run

if TYPE_CHECKING:
    from dman_tf.dman import DMAN

Prediction = dict[str, Any]  # {"label": ..., "probabilities": {label: ...}}
_CHUNK_PAIRS = 2_000  # tagged, sorted by length and scored together


class Predictor:
    """`model` is the Keras model. The annotator's processes end with `close`, or with Python."""

    def __init__(
        self,
        run: Run,
        annotator: str | None = None,
        before_model: Callable[[], None] = lambda: None,
        kernel: str = "auto",
        precision: str = "auto",
    ) -> None:
        self.config = run.config.replace(kernel=kernel, precision=precision)
        self.labels = self.config.labels
        trained_with = run.facts["annotator"]
        # The GPU, if there is one, is TensorFlow's.
        self._pool = AnnotatorPool(annotator or trained_with["name"], use_gpu=False)
        if self._pool.version != trained_with["version"]:
            warnings.warn(
                f"{run.folder} was trained on the tags of {trained_with['version']}, and this is "
                f"{self._pool.version}; tags, and so some answers, may differ",
                stacklevel=3,
            )
        self._run, self._before_model = run, before_model
        self._vocabulary = run.vocabulary()
        self._traced: Callable[..., Any] | None = None

    @cached_property
    def model(self) -> "DMAN":
        """Built on first use, so that TensorFlow and the annotator start up side by side."""
        self._before_model()
        from dman_tf.dman import restore_dman

        return restore_dman(self._run, self.config, self._vocabulary)

    def predict(self, pairs: Iterable[Sequence[str]]) -> list[Prediction]:
        """A prediction for each (premise, hypothesis), in order."""
        checked = list(pairs_from_rows(pairs, None, "pairs"))
        return [prediction for _, prediction in self.stream(checked)]

    def stream(
        self, pairs: Iterable[Pair], trace: bool = True
    ) -> Iterator[tuple[Pair, Prediction]]:
        """Predict in constant memory. A few pairs are done sooner without `trace`."""
        chunks: deque[list[Pair]] = deque()
        source = iter(pairs)

        def jobs() -> Iterator[list[str]]:
            while chunk := list(islice(source, _CHUNK_PAIRS)):
                chunks.append(chunk)
                yield distinct_sentences(chunk)

        for tagged in self._pool.map(tag, jobs(), meanwhile=lambda: self.model):
            chunk = chunks.popleft()
            pairset = tagged_pairset(chunk, tagged, 0)
            batcher = Batcher(pairset, self._vocabulary, self.config.word_characters)
            probabilities = np.empty((len(chunk), len(self.labels)), np.float32)
            for rows in batcher.scoring_rows():
                inputs = batcher.inputs(rows)
                probabilities[rows] = (self._function(inputs) if trace else self.model)(inputs)
            yield from zip(chunk, map(self._prediction, probabilities), strict=True)

    def close(self) -> None:
        self._pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _function(self, example: dict[str, np.ndarray]) -> Callable[..., Any]:
        if self._traced is None:
            from dman_tf.signatures import traced

            self._traced = traced(self.model, example)
        return self._traced

    def _prediction(self, probabilities: np.ndarray) -> Prediction:
        return {
            "label": self.labels[probabilities.argmax()],
            "probabilities": dict(zip(self.labels, probabilities.tolist(), strict=True)),
        }


def load(
    run: str | Path, annotator: str | None = None, kernel: str = "auto", precision: str = "auto"
) -> Predictor:
    """Open a run folder. `kernel=` and `precision=` override what suits this machine."""
    predictor = Predictor(
        Run.open(Path(run), "dman"), annotator, kernel=kernel, precision=precision
    )
    predictor.predict([("Warm", "up")])  # a fault shows now, and the first real call is quick
    return predictor

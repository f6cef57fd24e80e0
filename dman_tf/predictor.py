"""A trained model, from raw sentence pairs to labels."""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from data_prep.annotators.pool import AnnotatorPool, tag
from data_prep.batches import Batcher
from data_prep.errors import InputError
from data_prep.nli import Pair, pairs_from_rows
from data_prep.pairset import PairSet, distinct_sentences, tagged_pairset
from dman_tf.runs import Run

if TYPE_CHECKING:
    from dman_tf.dman import DMAN
    from dman_tf.ensemble import Ensemble

Prediction = dict[str, Any]  # {"label": ..., "probabilities": {label: ...}}
_CHUNK_PAIRS = 2_000  # tagged, sorted by length and scored together
_CHUNK_CHARACTERS = 1_000_000


class Explanation(NamedTuple):
    premise: Sequence[str]  # tokens
    hypothesis: Sequence[str]
    similarity: np.ndarray  # A of Eq. 6: [premise, hypothesis]
    premise_weights: np.ndarray  # of Eq. 11
    hypothesis_weights: np.ndarray
    prediction: Prediction


class TextModel:
    """Labels raw pairs. Its annotator's processes end with `close`, or with Python."""

    _pool: AnnotatorPool

    def predict(self, pairs: Iterable[Sequence[str]]) -> list[Prediction]:
        """A prediction for each pair of sentences, in order."""
        checked = list(pairs_from_rows(pairs, None, "pairs"))
        return [prediction for _, prediction in self.stream(checked)]

    def stream(self, pairs: Iterable[Pair]) -> Iterator[tuple[Pair, Prediction]]:
        raise NotImplementedError

    def close(self) -> None:
        self._pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Predictor(TextModel):
    """For (premise, hypothesis). `model` is the Keras model."""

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
        # The GPU, if there is one, is TensorFlow's.
        self._pool = AnnotatorPool(annotator or _own_annotator(run), use_gpu=False)
        if self._pool.version != (trained_with := run.facts["annotator"]["version"]):
            warnings.warn(
                f"{run.folder} was trained on the tags of {trained_with}, and this is "
                f"{self._pool.version}; tags, and so some answers, may differ",
                stacklevel=3,
            )
        self._run, self._before_model = run, before_model
        self._vocabulary = run.vocabulary()

    @cached_property
    def model(self) -> "DMAN | Ensemble":
        """Built on first use, so that TensorFlow and the annotator start up side by side."""
        self._before_model()
        from dman_tf.ensemble import restore_model

        return restore_model(self._run, self.config, self._vocabulary)

    def stream(
        self, pairs: Iterable[Pair], trace: bool = True
    ) -> Iterator[tuple[Pair, Prediction]]:
        """Predict in constant memory. A few pairs are done sooner without `trace`."""
        for chunk, pairset in self._tagged(pairs):
            answers = (as_prediction(self.labels, p) for p in self.probabilities(pairset, trace))
            yield from zip(chunk, answers, strict=True)

    def probabilities(self, pairs: PairSet, trace: bool = True) -> np.ndarray:
        """[pairs, labels], for pairs that are already tagged."""
        batcher, model = self._batcher(pairs), self._graph if trace else self.model
        return batcher.map(lambda rows: model(batcher.inputs(rows)))

    def explain(self, premise: str, hypothesis: str) -> Explanation:
        """What the attention saw in one pair. An ensemble gives its members' mean."""
        [(_, pairset)] = self._tagged(pairs_from_rows([(premise, hypothesis)], None, "pairs"))
        parts = self.model.explain(self._batcher(pairset).inputs(np.arange(1)))
        prediction = as_prediction(self.labels, self.probabilities(pairset, trace=False)[0])
        first, second = (pairset.words(sentence) for sentence in pairset.sentences[0])
        similarity, over_first, over_second = (part.numpy() for part in parts)
        return Explanation(first, second, similarity, over_first, over_second, prediction)

    @cached_property
    def _graph(self) -> Callable[..., Any]:
        model = self.model
        from dman_tf.signatures import traced

        return traced(model)

    def _batcher(self, pairs: PairSet) -> Batcher:
        return Batcher(pairs, self._vocabulary, self.config.word_characters)

    def _tagged(self, pairs: Iterable[Pair]) -> Iterator[tuple[list[Pair], PairSet]]:
        chunks: deque[list[Pair]] = deque()

        def jobs() -> Iterator[list[str]]:
            for chunk in in_chunks(pairs):
                chunks.append(chunk)
                yield distinct_sentences(chunk)

        for tagged in self._pool.map(tag, jobs(), meanwhile=lambda: self.model):
            chunk = chunks.popleft()
            yield chunk, tagged_pairset(chunk, tagged, len(self.labels))


def load(
    run: str | Path, annotator: str | None = None, kernel: str = "auto", precision: str = "auto"
) -> Predictor:
    """Open a run folder. `kernel=` and `precision=` override what suits this machine."""
    predictor = Predictor(
        Run.open(Path(run), "dman"), annotator, kernel=kernel, precision=precision
    )
    predictor.predict([("Warm", "up")])  # a fault shows now, and the first real call is quick
    return predictor


def as_prediction(labels: Sequence[str], probabilities: np.ndarray) -> Prediction:
    return {
        "label": labels[int(probabilities.argmax())],
        "probabilities": dict(zip(labels, probabilities.tolist(), strict=True)),
    }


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


def _own_annotator(run: Run) -> str:
    """A spaCy folder can call code, so one that came with the model is opened only on request."""
    name = run.facts["annotator"]["name"]
    place = Path(name.removeprefix("spacy:"))
    if place.is_dir() and place.resolve().is_relative_to(run.folder.resolve()):
        raise InputError(f"{run.folder} holds its own annotator; if you trust it, name it: {name}")
    return name

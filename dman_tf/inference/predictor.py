"""A trained NLI model, from raw sentence pairs to labels, scores and explanations."""

import os
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from data_prep.annotators.pool import tag
from data_prep.errors import InputError
from data_prep.pairset import PairSet, distinct_sentences, tagged_pairset
from data_prep.readers.labels import TWO_WAY
from data_prep.readers.nli import Pair, labels_of, read_labelled_pairs
from data_prep.readers.records import as_source
from data_prep.text import clean_sentence
from dman_tf.inference import decisions, evaluation
from dman_tf.inference.text_model import Prediction, TextModel, as_predictions
from dman_tf.runs.folder import Run


class Explanation(NamedTuple):
    premise: Sequence[str]  # tokens
    hypothesis: Sequence[str]
    similarity: np.ndarray  # A of Eq. 6: [premise, hypothesis]
    premise_weights: np.ndarray  # of Eq. 11
    hypothesis_weights: np.ndarray
    prediction: Prediction


class Predictor(TextModel):
    """For (premise, hypothesis). `model` is the Keras model."""

    def __init__(
        self, run: Run, annotator: str | None = None, kernel: str = "auto", precision: str = "auto"
    ) -> None:
        super().__init__(run, annotator or _own_annotator(run), kernel, precision)
        if self._pool.version != (trained_with := run.facts["annotator"]["version"]):
            warnings.warn(
                f"{run.folder} was trained on the tags of {trained_with}, and this is "
                f"{self._pool.version}; tags, and so some answers, may differ",
                stacklevel=3,
            )

    def evaluate(
        self,
        pairs: Any,
        two_way: bool = False,
        numbered_labels: Sequence[str] = (),
        vote_lists: str = "auto",
        mistakes: int = 0,
        wanted_precision: float | None = None,
        against: "Predictor | None" = None,
        **reading: Any,
    ) -> dict[str, Any]:
        """The report of `dman evaluate --json`.

        Args:
            pairs: a file, a DataFrame, a Hugging Face `Dataset`, dicts, or tuples, with labels.
            two_way: score entailment against the rest.
            numbered_labels, vote_lists: how these pairs are read, as in `Config`.
            mistakes: list this many, the most confident first.
            wanted_precision: find the threshold at which the first label has this precision.
            against: another model, on which the report gives this one's gain.
            reading: `encoding=` and `columns=`, as for `train`.
        """
        decisions.check_share("wanted precision", wanted_precision)
        c = self.config.replace(numbered_labels=numbered_labels, vote_lists=vote_lists)
        source = as_source(pairs, "pairs", **reading)
        labels = TWO_WAY if two_way else labels_of(source, self.labels, c.numbered_labels)
        labelled = read_labelled_pairs(source, labels, c.numbered_labels, c.vote_lists)
        answers = self._answers(labelled, labels)
        report = evaluation.report(labels, answers)
        if wanted_precision is not None:
            report["threshold"] = decisions.threshold_for(wanted_precision, labels[0], answers)
        if mistakes > 0:
            report["mistakes"] = decisions.mistakes(mistakes, labels, answers)
        if against:
            theirs = against._answers(labelled, labels)
            report["against"] = evaluation.report(labels, theirs)
            report["comparison"] = decisions.comparison(labels, theirs, answers)
        return report

    def explain(self, premise: str, hypothesis: str) -> Explanation:
        """What the attention saw in one pair. An ensemble gives its members' mean."""
        if self.config.only_encoder or self._run.facts.get("own_layers", {}).keys() - {"head"}:
            raise InputError(
                "only a model with the built-in attention and pooling can be explained"
            )
        pair = Pair(clean_sentence(premise, "premise"), clean_sentence(hypothesis, "hypothesis"))
        return self._safely("_explanation", pair, needs_keras=True)

    def _answers(self, pairs: list[Pair], labels: Sequence[str]) -> list[decisions.Answer]:
        """In the pairs' own `labels`."""
        if labels not in (self.labels, TWO_WAY):
            raise InputError(
                f"{self._run.folder} gives {', '.join(self.labels)}, and the other model does not; "
                "to compare them as entailment against the rest, add --two-way"
            )
        answers = zip(pairs, self._safely("_predictions", pairs, True), strict=True)
        return list(
            answers if labels == self.labels else evaluation.in_two_ways(self.labels, answers)
        )

    def _explanation(self, pair: Pair) -> Explanation:
        [(_, pairs)] = self._prepared(iter([[pair]]))
        seen = self._traced("intermediates")(self._batcher(pairs).inputs(np.arange(1)))
        first, second = map(pairs.words, pairs.sentences[0])
        a, p, u = (seen[name][0].numpy() for name in ("A", "premise_weights", "hypothesis_weights"))
        [prediction] = as_predictions(self.labels, self.probabilities(pairs))
        return Explanation(first, second, a, p, u, prediction)

    def _prepared(self, chunks: Iterator[list[Pair]]) -> Iterator[tuple[list[Pair], PairSet]]:
        waiting: deque[list[Pair]] = deque()

        def jobs() -> Iterator[list[str]]:
            for chunk in chunks:
                waiting.append(chunk)
                yield distinct_sentences(chunk)

        for tagged in self._pool.map(tag, jobs(), meanwhile=lambda: self.model):
            chunk = waiting.popleft()
            yield chunk, tagged_pairset(chunk, tagged, len(self.labels))


def load(
    run: str | os.PathLike | None = None,
    annotator: str | None = None,
    kernel: str = "auto",
    precision: str = "auto",
) -> Predictor:
    """Open a trained model, to `predict`, `evaluate` or `explain` with it.

        with load() as model:
            model.predict([("A dog is running.", "An animal is moving.")])

    Args:
        run: the folder that `train` or `save` left. By default, the built-in model.
        annotator: by default, the one that the model was trained with.
        kernel: how TensorFlow runs LSTMs: "packed" suits a CPU and "padded" a GPU.
        precision: of the large matrix products: "float32" or "bfloat16". If this and `kernel` are
            left as they are, a `plain` model runs on ONNX Runtime, usually in int8.
    """
    predictor = Predictor(Run.named(run, "dman"), annotator, kernel, precision)
    predictor.eager_calls = 0
    predictor.predict([("Warm", "up")])  # a fault shows now, and the first real call is quick
    return predictor


def _own_annotator(run: Run) -> str:
    """A spaCy folder can call code, so one that came with the model is opened only on request."""
    name = run.facts["annotator"]["name"]
    place = Path(name.removeprefix("spacy:"))
    if place.is_dir() and place.resolve().is_relative_to(run.folder.resolve()):
        raise InputError(f"{run.folder} holds its own annotator; if you trust it, name it: {name}")
    return name

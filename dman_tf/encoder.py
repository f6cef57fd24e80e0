"""The pre-trained encoder on its own: markers between clauses, and sentence vectors."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from data_prep.annotators.names import BLANK
from data_prep.annotators.pool import AnnotatorPool
from data_prep.batches import Batcher
from data_prep.errors import InputError
from data_prep.markers.corpus import tokenise_pairs
from data_prep.markers.rules import MARKERS, MarkerPair
from data_prep.nli import Pair, pairs_from_rows
from dman_tf.predictor import Prediction, TextModel, as_prediction, in_chunks
from dman_tf.runs import Run


class Encoder(TextModel):
    """Predicts the marker in "S1 marker S2". `model` is the Keras DMP."""

    def __init__(self, run: Run) -> None:
        from dman_tf.dmp import DMP
        from dman_tf.signatures import traced

        self._vocabulary, self._pool = run.vocabulary(), AnnotatorPool(BLANK)
        config = run.config.replace(kernel="auto", precision="auto")
        self.model = DMP.restore(run, config, self._vocabulary)
        self._markers = traced(self.model)
        self._vectors = traced(lambda inputs: self.model.sentence_vectors(inputs)[0])

    def stream(self, pairs: Iterable[Pair]) -> Iterator[tuple[Pair, Prediction]]:
        for chunk in in_chunks(pairs):
            clauses = [(_as_sentence(p.premise), _as_sentence(p.hypothesis)) for p in chunk]
            answers = (as_prediction(MARKERS, p) for p in self._run(self._markers, clauses))
            yield from zip(chunk, answers, strict=True)

    def embed(self, sentences: Iterable[str]) -> np.ndarray:
        """r of Eq. 3: [sentences, 4 * hidden]."""
        if isinstance(sentences, str):
            raise InputError("expected a list of sentences")
        pairs = pairs_from_rows(((text, "") for text in sentences), None, "sentences")
        parts = [self._run(self._vectors, [(p.premise, "") for p in c]) for c in in_chunks(pairs)]
        return np.concatenate([np.empty((0, 4 * self.model.config.hidden), np.float32), *parts])

    def _run(self, graph: Callable[..., Any], pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        unlabelled = (MarkerPair(*pair, MARKERS[0]) for pair in pairs)
        batcher = Batcher(tokenise_pairs(unlabelled, self._pool), self._vocabulary, 0)
        return batcher.map(lambda rows: graph(batcher.inputs(rows)))


def load_encoder(run: str | Path) -> Encoder:
    """Open the folder that pre-training left."""
    return Encoder(Run.open(Path(run), "dmp"))


def _as_sentence(clause: str) -> str:
    """The form that every clause had in pre-training."""
    clause = clause.rstrip(",;: ")
    return clause[:1].upper() + clause[1:] + ("" if clause.endswith(tuple(".!?")) else ".")

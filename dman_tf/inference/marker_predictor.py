"""The pre-trained encoder on its own: markers between clauses, and sentence vectors."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from data_prep.annotators.names import BLANK
from data_prep.errors import InputError
from data_prep.markers.corpus import tokenise_pairs
from data_prep.markers.rules import MARKERS, MarkerPair
from data_prep.pairset import PairSet
from data_prep.readers.in_memory import InMemory
from data_prep.readers.nli import Pair, read_pairs
from dman_tf.inference.text_model import TextModel, in_chunks
from dman_tf.runs.folder import Run


class MarkerPredictor(TextModel):
    """Predicts the marker in "S1 marker S2". `model` is the Keras DMP."""

    def embed(self, sentences: Iterable[str]) -> np.ndarray:
        """r of Eq. 3: [sentences, 4 * hidden]."""
        if isinstance(sentences, str) or hasattr(sentences, "columns"):
            raise InputError("expected a list of sentences")
        pairs = read_pairs(InMemory(((text, "") for text in sentences), "sentences"))
        return self._safely("_vectors", list(pairs))

    def _vectors(self, pairs: list[Pair]) -> np.ndarray:
        graph = self._traced("sentence_vectors")
        chunks = (self._tokenised((p.premise, "") for p in chunk) for chunk in in_chunks(pairs))
        parts = [self._batcher(c).map_inputs(lambda inputs: graph(inputs)[0]) for c in chunks]
        return np.concatenate([np.empty((0, 4 * self.config.hidden), np.float32), *parts])

    def _prepared(self, chunks: Iterator[list[Pair]]) -> Iterator[tuple[list[Pair], PairSet]]:
        for chunk in chunks:
            clauses = ((_as_sentence(p.premise), _as_sentence(p.hypothesis)) for p in chunk)
            yield chunk, self._tokenised(clauses)

    def _tokenised(self, clauses: Iterable[tuple[str, str]]) -> PairSet:
        return tokenise_pairs((MarkerPair(*pair, MARKERS[0]) for pair in clauses), self._pool)


def load_encoder(run: str | os.PathLike) -> MarkerPredictor:
    """Open the folder that pre-training left."""
    return MarkerPredictor(Run.open(Path(run), "dmp"), BLANK)


def _as_sentence(clause: str) -> str:
    """The form that every clause had in pre-training."""
    clause = clause.rstrip(",;: ")
    return clause[:1].upper() + clause[1:] + ("" if clause.endswith(tuple(".!?")) else ".")

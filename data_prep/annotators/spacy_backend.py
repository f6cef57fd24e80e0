"""spaCy as an annotator, and its rule-based tokeniser on its own."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import spacy
from thinc.api import NumpyOps, set_current_ops

from data_prep.annotators.interface import NO_ENTITY, Parsed, Tagged
from data_prep.annotators.plain import untagged
from data_prep.errors import InputError

_BATCH = 128


@cache
def _tokenizer() -> Any:
    return spacy.blank("en").tokenizer


def tokenize(text: str) -> list[str]:
    return [token.text for token in _tokenizer()(text)]


class SpacyBackend:
    def __init__(self, pipeline: str) -> None:
        set_current_ops(NumpyOps(use_blis=False))  # NumPy's BLAS tags about 45% faster
        self._name = pipeline
        self._loaded: dict[tuple[str, ...], Any] = {}

    def tag(self, texts: Sequence[str]) -> list[Tagged]:
        if self._name == "blank":
            return [untagged(tokenize(text)) for text in texts]
        nlp = self._pipeline(needs=("tagger", "lemmatizer", "ner"), skips=("parser", "senter"))
        return [
            Tagged(
                [token.text for token in doc],
                [token.lemma_ or token.lower_ for token in doc],
                [token.tag_ for token in doc],
                [token.ent_type_ or NO_ENTITY for token in doc],
            )
            for doc in nlp.pipe(texts, batch_size=_BATCH)
        ]

    def parse(self, texts: Sequence[str]) -> list[Parsed]:
        nlp = self._pipeline(
            needs=("tagger", "parser"), skips=("ner", "lemmatizer", "attribute_ruler", "senter")
        )
        docs = [nlp.make_doc(text) for text in texts]
        for doc in docs:
            for token in doc[1:]:
                token.is_sent_start = False
        return [
            Parsed(
                [token.text for token in doc],
                [token.tag_ for token in doc],
                [-1 if token.head.i == token.i else token.head.i for token in doc],
                [token.dep_ for token in doc],
            )
            for doc in nlp.pipe(docs, batch_size=_BATCH)
        ]

    def _pipeline(self, needs: tuple[str, ...], skips: tuple[str, ...]) -> Any:
        if needs not in self._loaded:
            nlp = spacy.load(self._name, exclude=skips)
            if lacking := [part for part in needs if part not in nlp.pipe_names]:
                raise InputError(f"the spaCy pipeline {self._name} has no {' or '.join(lacking)}")
            self._loaded[needs] = nlp
        return self._loaded[needs]

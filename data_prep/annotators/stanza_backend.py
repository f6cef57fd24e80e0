"""Stanza as an annotator. It loads PyTorch, so only annotator processes import this module."""

from collections.abc import Sequence
from typing import Any

import stanza

from data_prep.annotators.interface import NO_ENTITY, Parsed, Tagged
from data_prep.errors import InputError


class StanzaBackend:
    def __init__(self, package: str) -> None:
        self._package = package
        self._loaded: dict[str, Any] = {}

    def tag(self, texts: Sequence[str]) -> list[Tagged]:
        return [
            Tagged(
                [word.text for word in words],
                [word.lemma or word.text.lower() for word in words],
                [word.xpos for word in words],
                [word.parent.ner.partition("-")[2] or NO_ENTITY for word in words],
            )
            for words in self._run("tokenize,pos,lemma,ner", texts)
        ]

    def parse(self, texts: Sequence[str]) -> list[Parsed]:
        return [
            Parsed(
                [word.text for word in words],
                [word.xpos for word in words],
                [word.head - 1 for word in words],
                [word.deprel for word in words],
            )
            for words in self._run("tokenize,pos,lemma,depparse", texts)
        ]

    def _run(self, processors: str, texts: Sequence[str]) -> list[list[Any]]:
        if processors not in self._loaded:
            self._loaded[processors] = _pipeline(self._package, processors)
        documents = self._loaded[processors].bulk_process(list(texts)) if texts else []
        return [list(document.iter_words()) for document in documents]


def _pipeline(package: str, processors: str) -> Any:
    try:
        return stanza.Pipeline(
            "en",
            package=package,
            processors=processors,
            tokenize_no_ssplit=True,
            # Goes to the network only for files that are missing.
            download_method=stanza.DownloadMethod.REUSE_RESOURCES,
            logging_level="ERROR",
        )
    except (OSError, ValueError) as error:
        raise InputError(
            f"Stanza's English package {package} could not be loaded or downloaded "
            f"({type(error).__name__}); point STANZA_RESOURCES_DIR at a copy, or train with "
            "ANNOTATOR=spacy"
        ) from None

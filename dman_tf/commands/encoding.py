"""`dman marker` and `dman embed`."""

import json
from argparse import Namespace
from collections import deque
from collections.abc import Iterator
from itertools import islice

from data_prep.errors import InputError
from data_prep.readers.files import InputFile
from data_prep.text import clean_sentence
from dman_tf.commands.answering import given_pairs
from dman_tf.commands.output import print_answers
from dman_tf.inference.marker_predictor import load_encoder


def marker(arguments: Namespace) -> None:
    with load_encoder(arguments.model) as encoder:
        pairs, *_ = given_pairs(arguments, "first", "second")
        print_answers(encoder.stream(pairs), encoder.labels)


def embed(arguments: Namespace) -> None:
    with load_encoder(arguments.model) as encoder:
        file = InputFile.given(arguments.file, encoding=arguments.encoding)
        deque(_sentences(file), 0)  # a bad row shows before any output
        sentences = _sentences(file)
        while chunk := list(islice(sentences, 1_000)):
            for text, vector in zip(chunk, encoder.embed(chunk), strict=True):
                print(json.dumps({"sentence": text, "vector": vector.tolist()}))


def _sentences(file: InputFile) -> Iterator[str]:
    for row, line in file.lines():
        try:
            yield clean_sentence(line, "sentence")
        except InputError as error:
            raise file.error(row, error) from None

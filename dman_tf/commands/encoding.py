"""`dman marker` and `dman embed`."""

import json
from argparse import Namespace
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from data_prep.errors import InputError
from data_prep.files import TextFile
from data_prep.markers.rules import MARKERS
from data_prep.text import clean_sentence
from dman_tf.commands.answering import given_pairs
from dman_tf.commands.output import print_answers
from dman_tf.encoder import Encoder
from dman_tf.runs import Run
from dman_tf.runtime import start_tensorflow


def marker(arguments: Namespace) -> None:
    run = Run.open(Path(arguments.model), "dmp")
    pairs, _ = given_pairs(arguments, "first", "second")
    start_tensorflow()
    with Encoder(run) as encoder:
        print_answers(encoder.stream(pairs), MARKERS)


def embed(arguments: Namespace) -> None:
    run = Run.open(Path(arguments.model), "dmp")
    file = TextFile.given(arguments.file, encoding=arguments.encoding)
    deque(_sentences(file), 0)  # a bad row shows before any output
    start_tensorflow()
    with Encoder(run) as encoder:
        sentences = _sentences(file)
        while chunk := list(islice(sentences, 1_000)):
            for text, vector in zip(chunk, encoder.embed(chunk), strict=True):
                print(json.dumps({"sentence": text, "vector": vector.tolist()}))


def _sentences(file: TextFile) -> Iterator[str]:
    for row, line in file.lines():
        try:
            yield clean_sentence(line, "sentence")
        except InputError as error:
            raise file.error(row, error) from None

"""`dman evaluate`, `dman predict` and `dman explain`."""

import json
from argparse import Namespace
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from data_prep.errors import InputError
from data_prep.progress import progress
from data_prep.readers.nli import Pair, read_pairs
from data_prep.readers.records import as_source
from data_prep.text import clean_sentence
from dman_tf.commands.arguments import reading
from dman_tf.commands.output import print_answers, print_scores
from dman_tf.config import parse_settings
from dman_tf.inference.predictor import Predictor
from dman_tf.runs.folder import Run

_HARDWARE, _READING = ("kernel", "precision"), ("numbered_labels", "vote_lists")
_HELD_BYTES = 30_000_000  # roughly; a larger file is read a second time


def evaluate(arguments: Namespace) -> None:
    given = {key: value for key, value in parse_settings(arguments.set).items() if key in _READING}
    with _predictor(arguments) as predictor:
        report = predictor.evaluate(
            arguments.file, arguments.two_way, **given, **reading(arguments)
        )
    if arguments.json:
        print(json.dumps(report))
    else:
        print_scores(report)


def predict(arguments: Namespace) -> None:
    with _predictor(arguments) as predictor:
        pairs, total = given_pairs(arguments, "premise", "hypothesis", arguments.format == "kaggle")
        answers = predictor.stream(pairs)
        shown = progress(answers, "Predicting", "pairs", total=total, disable=total == 1)
        print_answers(shown, predictor.labels, arguments.format)


def explain(arguments: Namespace) -> None:
    from dman_tf.inference.drawing import explanation_figure  # Matplotlib is slow to import
    from dman_tf.plotting import save_figure

    with _predictor(arguments) as predictor:
        explanation = predictor.explain(arguments.premise, arguments.hypothesis)
    save_figure(explanation_figure(explanation), Path(arguments.out))
    print(json.dumps(explanation.prediction))


def given_pairs(
    arguments: Namespace, first: str, second: str, needs_ids: bool = False
) -> tuple[Iterable[Pair], int]:
    """The pair in two flags, or the rows of FILE, and their number."""
    if arguments.file is None:
        one, other = (clean_sentence(vars(arguments)[role], role) for role in (first, second))
        read = partial(iter, [Pair(one, other)])
    else:
        read = partial(read_pairs, as_source(arguments.file, "pairs", **reading(arguments)))
    held: list[Pair] = []
    total = size = 0
    for total, pair in enumerate(read(), 1):  # a bad row shows before any output
        if needs_ids and pair.id in (None, ""):
            raise InputError(f"pair {total} has no id, and Kaggle needs one; see --id-column")
        if (size := size + 300 + len(pair.premise) + len(pair.hypothesis)) < _HELD_BYTES:
            held.append(pair)
    return (held if len(held) == total else read()), total


def _predictor(arguments: Namespace) -> Predictor:
    run, given = Run.open(Path(arguments.model), "dman"), parse_settings(arguments.set)
    if any(
        given[key] != getattr(run.config, key) for key in given.keys() - {*_HARDWARE, *_READING}
    ):
        raise InputError(f"for a trained model, --set takes only {', '.join(_HARDWARE + _READING)}")
    return Predictor(run, arguments.annotator, *(given.get(key, "auto") for key in _HARDWARE))

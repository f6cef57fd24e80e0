"""`dman evaluate`, `dman predict` and `dman explain`."""

import json
from argparse import Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path

from absl import logging

from data_prep.errors import InputError
from data_prep.files import TextFile
from data_prep.labels import TWO_WAY
from data_prep.nli import Pair, labels_of, read_labelled_pairs, read_pairs
from data_prep.progress import progress
from data_prep.text import clean_sentence
from dman_tf.commands.arguments import reading
from dman_tf.commands.output import print_answers, print_scores
from dman_tf.config import Config
from dman_tf.evaluation import Answers, in_two_ways, score
from dman_tf.predictor import Prediction, Predictor
from dman_tf.runs import Run
from dman_tf.runtime import start_tensorflow

_AFTER_TRAINING = ("kernel", "precision", "numbered_labels")
_FEW_PAIRS = 100  # up to here, tracing a graph costs more than it saves


def evaluate(arguments: Namespace) -> None:
    run, config = _open_model(arguments)
    file, numbered = TextFile.given(arguments.file, **reading(arguments)), config.numbered_labels
    labels = TWO_WAY if arguments.two_way else labels_of(file, config.labels, numbered)
    pairs = read_labelled_pairs(file, labels, numbered)
    answers: Answers = _answers(run, config, arguments, pairs, len(pairs))
    if labels != config.labels:
        logging.info("Scoring entailment against the rest")
        answers = in_two_ways(config.labels, answers)
    report = score(labels, answers)
    if arguments.json:
        print(json.dumps(report))
    else:
        print_scores(report)


def predict(arguments: Namespace) -> None:
    run, config = _open_model(arguments)
    needs_ids = arguments.format == "kaggle"
    pairs, total = given_pairs(arguments, "premise", "hypothesis", needs_ids)
    print_answers(_answers(run, config, arguments, pairs, total), config.labels, arguments.format)


def explain(arguments: Namespace) -> None:
    from dman_tf.plots import explanation_figure, save_figure

    texts = [clean_sentence(vars(arguments)[role], role) for role in ("premise", "hypothesis")]
    with _predictor(*_open_model(arguments), arguments) as predictor:
        explanation = predictor.explain(*texts)
    save_figure(explanation_figure(explanation), Path(arguments.out))
    print(json.dumps(explanation.prediction))


def given_pairs(
    arguments: Namespace, first: str, second: str, needs_ids: bool = False
) -> tuple[Iterable[Pair], int]:
    """The pair in two flags, or the rows of FILE, and their number."""
    pairs: Iterable[Pair]
    if arguments.file is None:
        one, other = (clean_sentence(vars(arguments)[role], role) for role in (first, second))
        first_pass = pairs = [Pair(one, other)]
    else:
        file = TextFile.given(arguments.file, **reading(arguments))
        first_pass, pairs = read_pairs(file), read_pairs(file)  # type: ignore[assignment]
    total = 0
    for total, pair in enumerate(first_pass, 1):  # a bad row shows before any output
        if needs_ids and pair.id in (None, ""):
            raise InputError(f"pair {total} has no id, and Kaggle needs one; see --id-column")
    return pairs, total


def _open_model(arguments: Namespace) -> tuple[Run, Config]:
    run = Run.open(Path(arguments.model), "dman")
    base = run.config.replace(kernel="auto", precision="auto")
    config = base.with_settings(arguments.set)
    if config.replace(**{key: getattr(base, key) for key in _AFTER_TRAINING}) != base:
        raise InputError(f"for a trained model, --set takes only {', '.join(_AFTER_TRAINING)}")
    return run, config


def _predictor(run: Run, config: Config, arguments: Namespace) -> Predictor:
    return Predictor(run, arguments.annotator, start_tensorflow, config.kernel, config.precision)


def _answers(
    run: Run, config: Config, arguments: Namespace, pairs: Iterable[Pair], total: int
) -> Iterator[tuple[Pair, Prediction]]:
    with _predictor(run, config, arguments) as predictor:
        answers = predictor.stream(pairs, trace=total > _FEW_PAIRS)
        yield from progress(answers, "Predicting", "pairs", total=total, disable=total == 1)

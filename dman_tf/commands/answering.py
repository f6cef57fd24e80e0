"""`dman evaluate`, `dman predict` and `dman explain`."""

import json
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from data_prep.errors import InputError
from data_prep.progress import progress
from data_prep.readers.nli import Pair, read_pairs
from data_prep.readers.records import as_source
from data_prep.text import clean_sentence
from dman_tf.commands.arguments import reading
from dman_tf.commands.output import kept_cells, print_answers
from dman_tf.config import BUILTIN, parse_settings
from dman_tf.inference.decisions import check_share, with_threshold
from dman_tf.inference.predictor import Predictor
from dman_tf.runs.folder import Run

_HARDWARE, _READING = ("kernel", "precision"), ("numbered_labels", "vote_lists")
_HELD_BYTES = 30_000_000  # roughly; a larger file is read a second time


def evaluate(arguments: Namespace) -> None:
    given = {key: value for key, value in parse_settings(arguments.set).items() if key in _READING}
    *earlier, last = arguments.model or [None]
    with ExitStack() as stack:
        first = stack.enter_context(_predictor(arguments, earlier[0])) if earlier else None
        report = stack.enter_context(_predictor(arguments, last)).evaluate(
            arguments.file,
            arguments.two_way,
            mistakes=arguments.mistakes,
            wanted_precision=arguments.wanted_precision,
            against=first,
            **given,
            **reading(arguments),
        )
    if arguments.json:
        print(json.dumps(report))
    else:
        from dman_tf.commands.tables import print_report  # `predict` need not wait for Rich

        print_report(report, arguments.model or [BUILTIN])


def predict(arguments: Namespace) -> None:
    check_share("threshold", threshold := arguments.threshold)
    with _predictor(arguments, arguments.model) as predictor:
        pairs, total, columns = given_pairs(arguments, "premise", "hypothesis")
        answers = ((pair, with_threshold(a, threshold)) for pair, a in predictor.stream(pairs))
        shown = progress(answers, "Predicting", "pairs", total=total, disable=total == 1)
        print_answers(shown, predictor.labels, arguments.format, columns)


def explain(arguments: Namespace) -> None:
    from dman_tf.inference.drawing import explanation_figure  # Matplotlib is slow to import
    from dman_tf.plotting import save_figure

    with _predictor(arguments, arguments.model) as predictor:
        explanation = predictor.explain(arguments.premise, arguments.hypothesis)
    save_figure(explanation_figure(explanation), Path(arguments.out))
    print(json.dumps(explanation.prediction))


def given_pairs(
    arguments: Namespace, first: str, second: str
) -> tuple[Iterable[Pair], int, list[str]]:
    """The pair in two flags or the rows of FILE, their number, and any columns to keep."""
    needs_ids = vars(arguments).get("format") == "kaggle"
    keeps = vars(arguments).get("keep_columns", False)
    read: Callable[[], Iterator[Pair]]
    if arguments.file is None:
        cells = tuple((role, vars(arguments)[role]) for role in (first, second))
        one, other = (clean_sentence(text, role) for role, text in cells)
        read = partial(iter, [Pair(one, other, cells=cells if keeps else ())])
    else:
        read = partial(read_pairs, as_source(arguments.file, "pairs", **reading(arguments)), keeps)
    held: list[Pair] = []
    columns: dict[str, None] = {}
    total = size = 0
    for total, pair in enumerate(read(), 1):  # a bad row shows before any output
        if needs_ids and pair.id in (None, ""):
            raise InputError(f"pair {total} has no id, and Kaggle needs one; see --id-column")
        size += 300 + len(pair.premise) + len(pair.hypothesis)
        if keeps:
            columns |= dict.fromkeys(kept_cells(pair))
        elif size < _HELD_BYTES:
            held.append(pair)
    return (held if len(held) == total else read()), total, list(columns)


def _predictor(arguments: Namespace, model: str | None) -> Predictor:
    run, given = Run.named(model, "dman"), parse_settings(arguments.set)
    if any(
        given[key] != getattr(run.config, key) for key in given.keys() - {*_HARDWARE, *_READING}
    ):
        raise InputError(f"for a trained model, --set takes only {', '.join(_HARDWARE + _READING)}")
    return Predictor(run, arguments.annotator, *(given.get(key, "auto") for key in _HARDWARE))

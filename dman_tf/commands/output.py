"""Results as the commands print them. Users' text is never markup, a formula or an escape code."""

import csv
import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from dman_tf.inference.evaluation import Answers


def print_answers(answers: Answers, labels: Sequence[str], style: str = "jsonl") -> None:
    if style == "jsonl":
        for pair, prediction in answers:
            known = {"id": pair.id, "row": pair.row}.items()
            print(json.dumps(prediction | {k: v for k, v in known if v not in (None, "")}))
        return
    writer = csv.writer(sys.stdout, lineterminator="\n")
    header = ["id", "label", *(f"probability_{label}" for label in labels), "row"]
    header = ["pairID", "gold_label"] if style == "kaggle" else header
    writer.writerow(header)
    for pair, prediction in answers:
        cells = [_inert(pair.id), _inert(prediction["label"])]
        writer.writerow([*cells, *prediction["probabilities"].values(), pair.row][: len(header)])


def print_scores(report: dict[str, Any]) -> None:
    print(f"Accuracy {report['accuracy']:.2%} on {report['pairs']:,} pairs")
    if merged := report.get("two_way"):
        print(
            f"Accuracy {merged['accuracy']:.2%} as entailment against the rest: no pair is a "
            "contradiction, so neutral may mean not entailed"
        )
    print(f"Expected calibration error {report['calibration_error']:.4f}")
    if report["vote_divergence"] is not None:
        print(f"KL divergence from the annotators' votes {report['vote_divergence']:.4f}")
    print("For each gold label, how often each label was given:")
    print_table(
        ("Gold label", "Pairs", "Accuracy", *report["labels"]),
        [
            (*_cells(label, scores), *map("{:,}".format, report["confusion"][label].values()))
            for label, scores in report["labels"].items()
        ],
    )
    for title, key in (("Genre", "genres"), ("Words in premise", "premise_words")):
        if rows := [_cells(name, s) for name, s in report[key].items() if s["pairs"]]:
            print_table((title, "Pairs", "Accuracy"), rows)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(show_header=any(header))
    for name in header:
        table.add_column(_plain(name), overflow="fold")
    for row in rows:
        table.add_row(*map(_plain, row))
    Console().print(table)


def _cells(name: str, scores: dict[str, Any]) -> tuple[str, str, str]:
    return name, f"{scores['pairs']:,}", f"{scores['accuracy']:.2%}" if scores["pairs"] else "-"


def _plain(text: str) -> Text:
    return Text(text if text.isprintable() else repr(text))


def _inert(value: object) -> str:
    """A spreadsheet would run text that starts with one of these. A plain number is safe."""
    text = "" if value is None else str(value).replace("\r", " ")
    is_formula = re.match(r"\s*[=+\-@]", text) and not re.fullmatch(r"-?\d+(\.\d+)?", text)
    return f"'{text}" if is_formula else text

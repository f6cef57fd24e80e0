"""Predictions as the commands print them. Users' text is never a spreadsheet's formula."""

import csv
import json
import re
import sys
from collections.abc import Sequence
from typing import Any

from data_prep.readers.nli import Pair
from dman_tf.inference.evaluation import Answers

_OUR_COLUMNS = re.compile("id|row|label|probabilities|probability_.*", re.IGNORECASE)


def print_answers(
    answers: Answers, labels: Sequence[str], style: str = "jsonl", columns: Sequence[str] = ()
) -> None:
    """The `columns` of the input come first."""
    if style == "jsonl":
        for pair, prediction in answers:
            known = {"id": pair.id, "row": pair.row}.items()
            line = kept_cells(pair) | prediction | {k: v for k, v in known if v not in (None, "")}
            print(json.dumps(line, default=str) if pair.cells else json.dumps(line))
        return
    writer = csv.writer(sys.stdout, lineterminator="\n")
    header = ["id", "label", *(f"probability_{label}" for label in labels), "row"]
    header = ["pairID", "gold_label"] if style == "kaggle" else [*map(_inert, columns), *header]
    writer.writerow(header)
    for pair, prediction in answers:
        cells = map(_inert, [*map(kept_cells(pair).get, columns), pair.id, prediction["label"]])
        writer.writerow([*cells, *prediction["probabilities"].values(), pair.row][: len(header)])


def kept_cells(pair: Pair) -> dict[str, Any]:
    """The input's row. A name that is ours, or is repeated, gets `input_` in front."""
    cells: dict[str, Any] = {}
    for name, value in pair.cells:
        while name in cells or _OUR_COLUMNS.fullmatch(name):
            name = f"input_{name}"
        cells[name] = value
    return cells


def _inert(value: object) -> str:
    """A spreadsheet would run text that starts with one of these. A plain number is safe."""
    text = "" if value is None else str(value).replace("\r", " ")
    is_formula = re.match(r"\s*[=+\-@]", text) and not re.fullmatch(r"-?\d+(\.\d+)?", text)
    return f"'{text}" if is_formula else text

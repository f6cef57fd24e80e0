"""Accuracy by label and genre, and the confusion matrix."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from rich.console import Console
from rich.markup import escape
from rich.table import Table

from data_prep.nli import Pair


def score(labels: Sequence[str], answers: Iterable[tuple[Pair, dict[str, Any]]]) -> dict[str, Any]:
    """`confusion[gold][predicted]` counts pairs."""
    by_genre: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((len(labels),) * 2, int))
    for pair, prediction in answers:
        by_genre[pair.genre][pair.label, labels.index(prediction["label"])] += 1
    confusion = np.sum(list(by_genre.values()), 0)
    return {
        **_accuracy(confusion.trace(), confusion.sum()),
        "labels": {
            label: _accuracy(confusion[n, n], confusion[n].sum()) for n, label in enumerate(labels)
        },
        "genres": {
            genre: _accuracy(counts.trace(), counts.sum())
            for genre, counts in sorted(by_genre.items())
            if genre
        },
        "confusion": {
            gold: dict(zip(labels, counts, strict=True))
            for gold, counts in zip(labels, confusion.tolist(), strict=True)
        },
    }


def print_tables(report: dict[str, Any]) -> None:
    print(f"Accuracy {report['accuracy']:.2%} on {report['pairs']:,} pairs")
    labels = Table(
        "Gold label", "Pairs", "Accuracy", *(f"as {_plain(n)}" for n in report["labels"])
    )
    for label, scores in report["labels"].items():
        labels.add_row(
            *_cells(label, scores), *map("{:,}".format, report["confusion"][label].values())
        )
    genres = Table("Genre", "Pairs", "Accuracy")
    for genre, scores in report["genres"].items():
        genres.add_row(*_cells(genre, scores))
    Console(emoji=False).print(*(table for table in (labels, genres) if table.row_count))


def _accuracy(right: int, pairs: int) -> dict[str, Any]:
    return {"pairs": int(pairs), "accuracy": float(right / pairs) if pairs else None}


def _cells(name: str, scores: dict[str, Any]) -> tuple[str, str, str]:
    accuracy = f"{scores['accuracy']:.2%}" if scores["pairs"] else "-"
    return _plain(name), f"{scores['pairs']:,}", accuracy


def _plain(text: str) -> str:
    """Users' text is never markup or a terminal's escape code."""
    return escape(text if text.isprintable() else repr(text))

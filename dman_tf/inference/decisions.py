"""What it takes to decide on a model: a threshold, its mistakes, and whether another is better."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from data_prep.errors import InputError
from data_prep.readers.nli import Pair

Answer = tuple[Pair, dict[str, Any]]


def check_share(name: str, value: float | None) -> None:
    if value is not None and not 0 <= value <= 1:
        raise InputError(f"the {name} lies between 0 and 1, and cannot be {value}")


def with_threshold(prediction: dict[str, Any], threshold: float | None) -> dict[str, Any]:
    """The first label if its probability reaches `threshold`, and else the likeliest other."""
    if threshold is None:
        return prediction
    first, *others = probabilities = prediction["probabilities"]
    label = first if probabilities[first] >= threshold else max(others, key=probabilities.get)
    return prediction | {"label": label}


def threshold_for(precision: float, label: str, answers: Sequence[Answer]) -> dict[str, Any]:
    """The lowest threshold at which the first label, `label`, has that precision."""
    scores = np.array([prediction["probabilities"][label] for _, prediction in answers])
    order = np.argsort(-scores, stable=True)
    scores, hits = scores[order], np.cumsum([answers[n][0].label == 0 for n in order])
    reached = hits / np.arange(1, len(hits) + 1)
    ends_a_tie = np.append(scores[1:] < scores[:-1], True)
    found = {"label": label, "wanted_precision": precision, "threshold": None}
    if not len(places := np.flatnonzero(ends_a_tie & (reached >= precision) & (hits > 0))):
        return found
    last = places[-1]
    return found | {
        # Half way to the next score, so that rounding moves no pair across it.
        "threshold": float(scores[last] + np.append(scores, 0)[last + 1]) / 2,
        "precision": float(reached[last]),
        "recall": float(hits[last] / hits[-1]),
        "accepted": int(last + 1),
    }


def mistakes(count: int, labels: Sequence[str], answers: Sequence[Answer]) -> list[dict[str, Any]]:
    """The most confident first."""
    wrong = [
        {
            "row": pair.row,
            "id": pair.id,
            "premise": pair.premise,
            "hypothesis": pair.hypothesis,
            "gold_label": gold,
            "label": prediction["label"],
            "probability": prediction["probabilities"][prediction["label"]],
        }
        for pair, prediction in answers
        if (gold := labels[pair.label or 0]) != prediction["label"]
    ]
    return sorted(wrong, key=lambda mistake: -mistake["probability"])[:count]


def gain_and_error(better: np.ndarray, other: np.ndarray) -> tuple[float, float]:
    """Of [seeds, pairs] that say which are right: the gain in accuracy, and its standard error.

    The variance is that of the paired differences over pairs, plus that of each side over seeds.
    """
    differences = better.mean(0) - other.mean(0)
    variance = differences.var(ddof=1) / len(differences) if len(differences) > 1 else 1.0
    variance += sum(s.mean(1).var(ddof=1) / len(s) for s in (better, other) if len(s) > 1)
    return float(differences.mean()), max(float(np.sqrt(variance)), 1e-11)


def interval(gain: float, error: float) -> tuple[float, float]:
    """A normal one, at 95%."""
    return gain - 1.96 * error, gain + 1.96 * error


def comparison(labels: Sequence[str], *models: Sequence[Answer]) -> dict[str, Any]:
    """How much the second of two models gains on the first."""
    first, second = (
        np.array([[labels[pair.label or 0] == given["label"] for pair, given in answers]], float)
        for answers in models
    )
    gain, error = gain_and_error(second, first)
    return {
        "gain": gain,
        "interval": list(interval(gain, error)),
        "only_first_right": int(np.sum(first > second)),
        "only_second_right": int(np.sum(second > first)),
    }

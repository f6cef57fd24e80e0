"""Accuracy by label, genre and length, calibration, and agreement with the annotators' votes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from data_prep.errors import InputError
from data_prep.readers.labels import LABELS, TWO_WAY, as_two_way
from data_prep.readers.nli import Pair

Answers = Iterable[tuple[Pair, dict[str, Any]]]
_BINS = 15
_LENGTHS = {"0-9": 0, "10-19": 10, "20-39": 20, "40+": 40}  # words in the premise


def report(labels: Sequence[str], answers: Answers) -> dict[str, Any]:
    answers = list(answers)
    scores = score(labels, answers)
    if labels == LABELS and not scores["labels"]["contradiction"]["pairs"]:
        # In some sets, such as MED and MoNLI, `neutral` then stands for all that is not entailed.
        merged = (
            (
                replace(
                    pair, label=int(pair.label != 0), votes=(pair.votes[0], sum(pair.votes[1:]))
                ),
                answer,
            )
            for pair, answer in answers
        )
        scores["two_way"] = score(TWO_WAY, in_two_ways(labels, merged))
    return scores


def score(labels: Sequence[str], answers: Answers) -> dict[str, Any]:
    """`confusion[gold][predicted]` counts pairs."""
    pairs, predictions = zip(*answers, strict=True)
    gold = np.array([pair.label for pair in pairs])
    chosen = np.array([labels.index(prediction["label"]) for prediction in predictions])
    probabilities = np.array([[p["probabilities"][label] for label in labels] for p in predictions])
    is_right, words = gold == chosen, [len(pair.premise.split()) for pair in pairs]

    def by(names: Sequence[str], groups: np.ndarray) -> dict[str, Any]:
        return {name: _accuracy(is_right[groups == n]) for n, name in enumerate(names) if name}

    genres, genre_numbers = np.unique(np.array([p.genre for p in pairs], object), False, True)
    by_label = by(labels, gold)
    for number, scores in enumerate(by_label.values()):
        scores |= _precision_and_recall(gold == number, chosen == number)
    return {
        **_accuracy(is_right),
        "calibration_error": calibration_error(probabilities[range(len(gold)), chosen], is_right),
        "vote_divergence": _divergence(np.array([pair.votes for pair in pairs]), probabilities),
        "labels": by_label,
        "genres": by(genres.tolist(), genre_numbers),
        "premise_words": by(list(_LENGTHS), np.digitize(words, list(_LENGTHS.values())) - 1),
        "confusion": {
            label: {given: int(np.sum(chosen[gold == n] == m)) for m, given in enumerate(labels)}
            for n, label in enumerate(labels)
        },
    }


def in_two_ways(labels: Sequence[str], answers: Answers) -> Iterator[tuple[Pair, dict[str, Any]]]:
    """As HANS prescribes: the likeliest label is found first, and then put in its class."""
    classes = {label: TWO_WAY[n] for label in labels if (n := as_two_way(label)) is not None}
    if len(classes) < len(labels):
        raise InputError(f"the labels {', '.join(labels)} are not entailment and its opposites")
    for pair, prediction in answers:
        sums = dict.fromkeys(TWO_WAY, 0.0)
        for label, probability in prediction["probabilities"].items():
            sums[classes[label]] += probability
        yield pair, {"label": classes[prediction["label"]], "probabilities": sums}


def calibration_error(confidence: np.ndarray, is_right: np.ndarray) -> float:
    """The expected gap between confidence and accuracy, over 15 bins of equal width."""
    bins = np.minimum(confidence * _BINS, _BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, is_right - confidence)).sum() / len(bins))


def _accuracy(is_right: np.ndarray) -> dict[str, Any]:
    return {"pairs": len(is_right), "accuracy": float(is_right.mean()) if len(is_right) else None}


def _precision_and_recall(is_gold: np.ndarray, is_chosen: np.ndarray) -> dict[str, float | None]:
    hits, gold, chosen = (int(each.sum()) for each in (is_gold & is_chosen, is_gold, is_chosen))
    totals = {"precision": chosen, "recall": gold, "f1": (gold + chosen) / 2}
    return {name: hits / total if total else None for name, total in totals.items()}


def _divergence(votes: np.ndarray, probabilities: np.ndarray) -> float | None:
    """The mean of KL(votes || model) in nats. None unless some pair's votes are divided."""
    if np.all(votes.max(1) == 1):
        return None
    ratios = np.maximum(votes, 1e-12) / np.maximum(probabilities, 1e-12)
    return float(np.sum(votes * np.log(ratios), 1).mean())

"""The temperature, and the figures that `evaluate` reports."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import entropy

from data_prep.readers.labels import LABELS, TWO_WAY
from data_prep.readers.nli import Pair
from dman_tf import build_dmp
from dman_tf.inference.evaluation import calibration_error, in_two_ways, report, score
from dman_tf.inference.text_model import as_predictions
from dman_tf.models.calibration import fit_temperature
from tests.dman_tf.tiny import padded, random_pairs, scrambled


@pytest.mark.parametrize("temperature", [0.5, 1, 4])
def test_the_temperature_that_drew_the_labels_is_found(temperature):
    random = np.random.default_rng(0)
    logits = random.normal(0, 2 * temperature, (30_000, 3))
    labels = (logits / temperature + random.gumbel(size=logits.shape)).argmax(1)
    found = fit_temperature(logits, labels)
    assert found == pytest.approx(temperature, rel=0.03)
    assert calibration_error(softmax(logits / found, 1).max(1), logits.argmax(1) == labels) < 0.01


def test_a_few_pairs_with_no_error_do_not_make_a_model_certain():
    logits = 5 * np.eye(3)
    assert softmax(logits / fit_temperature(logits, np.arange(3)), 1).max() == pytest.approx(
        4 / 6, 1e-3
    )


def test_calibration_error_by_hand():
    confidence, is_right = np.array([1.0, 0.95, 0.5, 0.5]), np.array([True, False, True, True])
    assert calibration_error(confidence, is_right) == pytest.approx(0.5 * 0.475 + 0.5 * 0.5)


def test_fit_calibrates_on_its_validation_dataset():
    model = scrambled(build=build_dmp)
    inputs, labels = padded(random_pairs(16), model.SIDES), np.arange(16) % 8
    dataset = tf.data.Dataset.from_tensors((inputs, labels))
    model.fit(dataset, validation_data=dataset, verbose=0, shuffle=False)
    logits = model.logits(inputs, False).numpy()
    assert_allclose(model(inputs), softmax(logits / fit_temperature(logits, labels), 1), atol=1e-4)
    assert abs(model.temperature.numpy() - 1) > 0.1


def test_scores_by_length_votes_and_two_ways():
    given = np.array([[0.4, 0.3, 0.3], [0.1, 0.2, 0.7]])
    votes = [(0.6, 0.4, 0), (0, 1, 0)]
    pairs = [Pair("word " * 9, "b", 0, votes[0]), Pair("word " * 10, "b", 1, votes[1])]
    answers = [
        (pair, next(as_predictions(LABELS, p[None]))) for pair, p in zip(pairs, given, strict=True)
    ]
    scores = score(LABELS, answers)
    assert scores["vote_divergence"] == pytest.approx(entropy(votes, given, axis=1).mean())
    assert [group["accuracy"] for group in scores["premise_words"].values()] == [1, 0, None, None]
    assert score(LABELS, answers[1:])["vote_divergence"] is None

    two_way = [(Pair("a", "b", n, (1 - n, n)), answer) for n, (_, answer) in enumerate(answers)]
    scores = score(TWO_WAY, in_two_ways(LABELS, two_way))
    assert (scores["accuracy"], scores["calibration_error"]) == pytest.approx((1, (0.6 + 0.1) / 2))


def test_a_set_with_no_contradiction_is_scored_both_ways():
    given = np.array([[0.8, 0.1, 0.1], [0.1, 0.2, 0.7]])
    pairs = [Pair("a", "b", 0, (1, 0, 0)), Pair("a", "c", 1, (0, 1, 0))]
    answers = [
        (pair, next(as_predictions(LABELS, p[None]))) for pair, p in zip(pairs, given, strict=True)
    ]
    scores = report(LABELS, answers)
    assert (scores["accuracy"], scores["two_way"]["accuracy"]) == (0.5, 1)
    assert "two_way" not in report(LABELS, [(Pair("a", "b", 2, (0, 0, 1)), answers[0][1])])

"""The models against an independent statement of the paper."""

from typing import get_args

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from dman_tf import InputError, build_dmp
from dman_tf.config import Attention, Similarity
from tests.dman_tf import oracle
from tests.dman_tf.tiny import (
    STEADY,
    gradients,
    padded,
    random_pairs,
    random_targets,
    scrambled,
    weights_of,
)

ATTENTIONS = [
    {"similarity": similarity, "attention": attention}
    for similarity in get_args(Similarity)
    for attention in get_args(Attention)
]
VARIANTS = [
    *ATTENTIONS,
    {"kernel": "padded"},
    {"encoder": "none"},
    {"only_encoder": True},
    {"use_chars": False},
    {"use_pos": False},
    {"use_ner": False},
    {"use_match": False},
    {"use_pos": False, "use_ner": False, "use_match": False},
]


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_dman_follows_equations_5_to_12(variant):
    model, pairs = scrambled(STEADY.replace(**variant)), random_pairs(6)
    expected = [oracle.dman(weights_of(model), model.config, *pair) for pair in pairs]
    assert_allclose(model(padded(pairs)), expected, atol=2e-6)


@pytest.mark.parametrize("kernel", ["packed", "padded"])
def test_dmp_follows_equations_1_to_4(kernel):
    model, pairs = scrambled(STEADY.replace(kernel=kernel), build_dmp), random_pairs(6)
    expected = [oracle.dmp(weights_of(model), *pair) for pair in pairs]
    assert_allclose(model(padded(pairs, model.SIDES)), expected, atol=2e-6)


@pytest.mark.parametrize("ce_weight", [0, 0.2, 1])
def test_loss_follows_equations_13_to_16(ce_weight):
    model, pairs = scrambled(STEADY.replace(ce_weight=ce_weight)), random_pairs(6)
    targets, annotations = random_targets(6)
    distributions = [oracle.dman(weights_of(model), model.config, *pair) for pair in pairs]
    expected = oracle.objective(distributions, targets["label"], annotations, ce_weight)
    assert_allclose(model.test_step((padded(pairs), targets))["loss"], expected, atol=2e-6)


def test_a_gold_label_alone_is_one_vote():
    model, inputs, labels = scrambled(), padded(random_pairs(3)), np.array([2, 0, 1])
    gold = model(inputs).numpy()[range(3), labels]
    losses = model.pair_losses(model.logits(inputs, False), labels, False)
    assert_allclose(losses, -0.2 * np.log(gold) - 0.8 * gold, atol=1e-6)


@pytest.mark.parametrize("variant", ATTENTIONS, ids=str)
def test_gradients_agree_with_finite_differences_of_the_oracle(variant):
    model, pairs = scrambled(STEADY.replace(**variant)), random_pairs(4)
    random = np.random.default_rng(1)
    targets, annotations = random_targets(4)
    weights = weights_of(model)

    def loss(name, change):
        moved = weights | {name: weights[name] + change}
        distributions = [oracle.dman(moved, model.config, *pair) for pair in pairs]
        return oracle.objective(distributions, targets["label"], annotations, 0.2)

    for name, gradient in gradients(model, padded(pairs), targets).items():
        direction = random.normal(size=gradient.shape)
        slope = (loss(name, 1e-6 * direction) - loss(name, -1e-6 * direction)) / 2e-6
        assert_allclose(np.sum(gradient * direction), slope, rtol=1e-3, atol=1e-6, err_msg=name)


@pytest.mark.parametrize(("seed", "longest"), [(0, 1), (1, 2), (2, 12)])
def test_the_packed_kernel_agrees_with_autodiff_of_the_stock_layers(seed, longest):
    inputs, (targets, _) = padded(random_pairs(5, seed, longest)), random_targets(5)
    packed, stock = (scrambled(STEADY.replace(kernel=kernel)) for kernel in ("packed", "padded"))
    assert_allclose(packed(inputs), stock(inputs), atol=2e-6)
    expected = gradients(stock, inputs, targets)
    traced = tf.function(lambda x: gradients(packed, x, targets), autograph=False)
    for name, gradient in traced(inputs).items():
        assert_allclose(gradient, expected[name], rtol=1e-3, atol=2e-6, err_msg=name)


@pytest.mark.parametrize("kernel", ["packed", "padded"])
def test_bfloat16_products_differ_only_by_rounding(kernel):
    inputs, (targets, _) = padded(random_pairs(5)), random_targets(5)
    exact, rounded = scrambled(), scrambled(STEADY.replace(precision="bfloat16", kernel=kernel))
    assert {weight.dtype for weight in rounded.trainable_weights} == {"float32"}
    assert 0 < np.abs(exact(inputs) - rounded(inputs)).max() < 0.02
    a, b = (
        np.concatenate([np.ravel(g) for g in gradients(model, inputs, targets).values()])
        for model in (exact, rounded)
    )
    assert np.linalg.norm(a - b) < 0.05 * np.linalg.norm(a)


@pytest.mark.parametrize("variant", ATTENTIONS, ids=str)
@pytest.mark.parametrize("seed", range(2))
def test_a_result_depends_on_neither_batch_nor_padding(variant, seed):
    model, pairs = scrambled(STEADY.replace(**variant)), random_pairs(5, seed, 10)
    alone = np.concatenate([model(padded([pair])) for pair in pairs])
    assert_allclose(model(padded(pairs, extra=3)), alone, atol=2e-6)
    assert_allclose(model(padded(pairs[::-1])), alone[::-1], atol=2e-6)


@pytest.mark.parametrize("words", [[0, 0, 0], [0, 3, 4], [3, 0, 4]])
def test_padding_elsewhere_than_on_the_right_is_refused(words):
    inputs = {"first_words": np.array([words]), "second_words": np.array([[2]])}
    with pytest.raises(tf.errors.InvalidArgumentError, match="on the right"):
        scrambled(build=build_dmp)(inputs)


def test_one_hot_targets_are_refused():
    with pytest.raises(InputError, match="label numbers"):
        scrambled().test_step((padded(random_pairs(3)), np.eye(3)))


@pytest.mark.parametrize("attention", get_args(Attention))
def test_a_long_pair_is_padded_apart_and_changes_no_result(attention, monkeypatch):
    model, shapes = scrambled(STEADY.replace(attention=attention)), []
    pairs = random_pairs(3, 0, 3) + random_pairs(1, 0, 40) + random_pairs(2, 1, 3)
    similarities = model.attention.similarities
    monkeypatch.setattr(
        model.attention,
        "similarities",
        lambda p, *rest: shapes.append(p.shape[:2]) or similarities(p, *rest),
    )
    expected = [oracle.dman(weights_of(model), model.config, *pair) for pair in pairs]
    assert_allclose(model(padded(pairs)), expected, atol=2e-6)
    assert shapes == [(5, 3), (1, len(pairs[3][0]["words"]))]


def test_cross_entropy_against_the_votes_is_least_where_the_model_matches_them():
    model = scrambled(STEADY.replace(ce_target="votes", ce_weight=1))
    votes = np.array([[0.5, 0.3, 0.2]] * 2, np.float32)
    logits = tf.Variable(np.log([votes[0], [0.8, 0.1, 0.1]]), dtype=tf.float32)
    with tf.GradientTape() as tape:
        losses = model.pair_losses(logits * 1, {"label": [0, 0], "votes": votes}, True)
    assert_allclose(losses, -(votes * logits.numpy()).sum(1), rtol=1e-5)
    assert_allclose(tape.gradient(losses, logits), [[0, 0, 0], [0.3, -0.2, -0.1]], atol=1e-6)

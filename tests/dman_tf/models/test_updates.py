"""The reward's estimators, dropout and the optimisers."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

from dman_tf import build_dman
from dman_tf.layers.dropout import DecayingDropout
from dman_tf.models import objective, optimizers
from tests.dman_tf.tiny import (
    STEADY,
    TINY,
    gradients,
    padded,
    random_pairs,
    random_targets,
    scrambled,
    weights_of,
)


def test_the_sampled_estimator_has_the_exact_mean_and_mean_gradient():
    logits, votes, draws = tf.constant([[0.3, -0.5, 1.0]]), tf.constant([[0.6, 0.4, 0.0]]), 200_000
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(logits)
        rewards = objective.sampled_reward(tf.tile(logits, [draws, 1]), votes, tf.constant([1, 2]))
        sampled, exact = tf.reduce_mean(rewards), objective.expected_reward(logits, votes)[0]
    assert_allclose(np.unique(rewards), [0, 0.4, 0.6])
    assert_allclose(sampled, exact, atol=2e-3)
    assert_allclose(tape.gradient(sampled, logits), tape.gradient(exact, logits), atol=2e-3)


@pytest.mark.parametrize(
    ("step", "floor", "keep"),
    [(0, 0, 0.9), (4_999, 0, 0.9), (5_000, 0, 0.873), (100_000, 0, 0.48941), (100_000, 0.7, 0.7)],
)
def test_dropout_decays_with_the_step_inside_one_trace(step, floor, keep):
    layer, clock = DecayingDropout(0.9, 0.97, 5_000, floor), tf.Variable(0, dtype=tf.int64)
    drop = tf.function(lambda: layer(tf.ones([500, 401]), step=clock.value(), training=True))
    drop()
    clock.assign(step)
    values = drop().numpy()
    assert_allclose(np.mean(values > 0), keep, atol=4e-3)
    assert_allclose(values.max(), 1 / keep, rtol=1e-4)


def test_masks_follow_from_the_seed_the_step_and_the_site():
    def mask(seed=0, step=0, site="a"):
        layer = DecayingDropout(0.5, name="dropout", seed=seed)
        return layer(tf.ones([200]), step=tf.constant(step), site=site, training=True).numpy()

    assert_array_equal(mask(), mask())
    for other in (mask(seed=1), mask(step=1), mask(site="b")):
        assert 0.3 < np.mean(other == mask()) < 0.7


def test_the_papers_dropout_acts_only_before_the_last_layer():
    model, inputs = (
        scrambled(STEADY.replace(keep=0.5, dropout_at="output")),
        padded(random_pairs(4)),
    )
    seen = [{}, {}]
    logits = [model.logits(inputs, bool(training), seen[training]) for training in range(2)]
    for name in ("r_p", "p_m", "u_m"):
        assert_array_equal(seen[0][name], seen[1][name])
    assert np.abs(logits[0] - logits[1]).max() > 1e-3


def test_the_papers_first_weights_favour_the_comparing_parts_of_equation_9():
    ours, glorot = (
        build_dman(TINY.replace(first_weights=kind)) for kind in ("comparing", "glorot")
    )
    gains = (ours.local.kernel.numpy() / glorot.local.kernel.numpy()).reshape(4, -1)
    assert_allclose(gains, np.broadcast_to([[0.2], [0.2], [1], [3.4]], gains.shape), 1e-5)


def test_training_repeats_under_one_seed_and_differs_under_another():
    batch = (padded(random_pairs(5)), random_targets(5)[0])

    def trained(seed):
        model = scrambled(TINY.replace(seed=seed))
        model.glove.table.assign(scrambled().glove.table)
        for _ in range(2):
            model.train_step(batch)
        return weights_of(model)["modeling/forward/lstm_cell/kernel"]

    assert_array_equal(trained(0), trained(0))
    assert not np.array_equal(trained(0), trained(1))


def test_the_train_step_is_clipped_adadelta_on_dense_gradients():
    """Tags and characters repeat in the batch, and GloVe must stay as it is."""
    model = scrambled(STEADY.replace(clip_norm=0.05, epsilon=1e-6))
    expected = weights_of(model)
    squares, steps = dict.fromkeys(expected, 0), dict.fromkeys(expected, 0)
    for seed in range(3):
        batch = (padded(random_pairs(5, seed)), random_targets(5, seed)[0])
        grads = {name: grad.numpy() for name, grad in gradients(model, *batch).items()}
        norm = np.sqrt(sum(np.sum(grad**2) for grad in grads.values()))
        assert norm > 0.05
        for name, grad in grads.items():
            grad = grad * 0.05 / norm
            squares[name] = 0.95 * squares[name] + 0.05 * grad**2
            change = np.sqrt(steps[name] + 1e-6) / np.sqrt(squares[name] + 1e-6) * grad
            steps[name] = 0.95 * steps[name] + 0.05 * change**2
            expected[name] = expected[name] - 0.6 * change
        model.train_step(batch)
    for name, value in weights_of(model).items():
        assert_allclose(value, 3 if name == "step" else expected[name], atol=1e-6, err_msg=name)


@pytest.mark.parametrize(("averaging", "power"), [(1.0, 0), (0.5, 1)])
def test_the_average_weighs_each_step_by_a_power_of_its_number(averaging, power):
    optimizer, weight = optimizers.Adam(0.1, averaging=averaging), keras.Variable(np.ones(3, "f4"))
    random, path = np.random.default_rng(0), []
    for _ in range(6):
        optimizer.apply([tf.constant(random.normal(size=3), tf.float32)], [weight])
        path.append(weight.numpy())
    optimizer.finalize_variable_values([weight])
    assert_allclose(weight, np.average(path, 0, np.arange(1, 7) ** power), rtol=1e-5)


@pytest.mark.parametrize("name", ["Adadelta", "Adam", "SGD"])
def test_each_optimiser_matches_its_keras_namesake(name):
    results = []
    for module in (optimizers, keras.optimizers):
        optimizer = getattr(module, name)(0.1, global_clipnorm=1.0)
        weight, random = keras.Variable(np.ones(7, np.float32)), np.random.default_rng(0)
        for _ in range(5):
            optimizer.apply([tf.constant(random.normal(size=7), tf.float32)], [weight])
        results.append(weight.numpy() - 1)
    assert_allclose(*results, rtol=1e-3, atol=1e-7)

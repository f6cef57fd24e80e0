"""The objective of Eq. 13-16. Each function gives a value for each pair."""

import tensorflow as tf


def cross_entropy(logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    """Eq. 13."""
    return tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)


def vote_entropy(logits: tf.Tensor, votes: tf.Tensor) -> tf.Tensor:
    """Eq. 13 against the votes. Unlike the reward, it is least where the model matches them."""
    return tf.nn.softmax_cross_entropy_with_logits(votes, logits)


def expected_reward(logits: tf.Tensor, votes: tf.Tensor) -> tf.Tensor:
    """The expectation in Eq. 14, in closed form. `votes` holds Eq. 15 for each label."""
    return tf.reduce_sum(tf.nn.softmax(logits) * votes, 1)


def sampled_reward(logits: tf.Tensor, votes: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """REINFORCE: the reward R of a sampled label, with the gradient of R * log pi(label)."""
    chosen = tf.random.stateless_categorical(logits, 1, seed)[:, 0]
    log_policy = -cross_entropy(logits, chosen)
    reward = tf.reduce_sum(tf.one_hot(chosen, logits.shape[1]) * votes, 1)
    return reward * tf.exp(log_policy - tf.stop_gradient(log_policy))


def mixed_loss(entropy: tf.Tensor, reward: tf.Tensor, ce_weight: float) -> tf.Tensor:
    """Eq. 16."""
    return ce_weight * entropy - (1 - ce_weight) * reward

"""Tiny models with random weights, and random batches for them."""

import numpy as np
import tensorflow as tf

from dman_tf import Config, build_dman

TINY = Config(
    **{"word_vectors": "random", "encoder": "random", "precision": "float32", "common_words": 10},
    **{"hidden": 4, "word_dim": 6, "char_dim": 3, "char_filters": 5, "pos_dim": 3, "ner_dim": 2},
    **{"reward": "sampled", "dropout_at": "every_layer", "averaging": 0, "clip_norm": 1},
)
STEADY = TINY.replace(keep=1, keep_decay=1, dmp_dropout=0, reward="exact")  # nothing is drawn


def scrambled(config=STEADY, build=build_dman, seed=0):
    """Biases and all are far from their start, so that no term hides behind a zero."""
    model, random = build(config), np.random.default_rng(seed)
    for weight in model.trainable_weights:
        weight.assign(random.normal(0, 0.4, weight.shape))
    return model


def weights_of(model):
    weights = model.stored_weights() | {"glove/table": model.glove.table}
    return {name: weight.numpy().astype(np.float64) for name, weight in weights.items()}


def random_pairs(count, seed=0, longest=7):
    random = np.random.default_rng(seed)
    spellings = random.integers(0, 30, (24, 16))

    def sentence():
        forms = random.integers(2, 24, random.integers(1, longest + 1))
        return {
            "words": forms // 2,  # two spellings share each id, as "Dog" and "dog" do
            "characters": spellings[forms],
            "pos": random.integers(1, 9, len(forms)),
            "ner": random.integers(1, 5, len(forms)),
            "match": random.integers(0, 2, (len(forms), 3)).astype(np.float32),
        }

    return [(sentence(), sentence()) for _ in range(count)]


def padded(pairs, sides=("premise", "hypothesis"), extra=0):
    batch = {}
    for side, sentences in zip(sides, zip(*pairs, strict=True), strict=True):
        width = max(len(sentence["words"]) for sentence in sentences) + extra
        for feature, example in sentences[0].items():
            array = np.zeros((len(pairs), width, *example.shape[1:]), example.dtype)
            for row, sentence in zip(array, sentences, strict=True):
                row[: len(sentence[feature])] = sentence[feature]
            batch[f"{side}_{feature}"] = array
    return batch


def random_targets(count, seed=0):
    """(targets, each pair's five annotations)"""
    annotations = np.random.default_rng(seed).integers(0, 3, (count, 5))
    votes = np.eye(3, dtype=np.float32)[annotations].mean(1)
    return {"label": annotations[:, 0], "votes": votes}, annotations.tolist()


def gradients(model, inputs, targets):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(model.pair_losses(model.logits(inputs, True), targets, True))
    trained = {name: weight for name, weight in model.stored_weights().items() if weight.trainable}
    return {name: tf.convert_to_tensor(g) for name, g in tape.gradient(loss, trained).items()}

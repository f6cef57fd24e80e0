"""The baseline: both models as one would write them from stock Keras layers, on padded batches."""

from typing import Any

import keras
import tensorflow as tf
from keras import layers, ops

from data_prep.batches import MARKER_SIDES, NLI_SIDES
from data_prep.markers.rules import MARKERS
from dman_tf.config import Config
from dman_tf.models.classifier import gold_labels
from dman_tf.models.pair_model import Inputs, TableSizes


def _bilstm(units: int) -> keras.Layer:
    return layers.Bidirectional(layers.LSTM(units, return_sequences=True, return_state=True))


class StockDMP(keras.Model):
    def __init__(self, config: Config, sizes: TableSizes, classes: int = len(MARKERS)) -> None:
        super().__init__()
        self.glove = layers.Embedding(sizes.words, config.word_dim, trainable=False)
        self.encoder, self.classifier = _bilstm(config.hidden), layers.Dense(classes)
        self.dropout = layers.Dropout(config.dmp_dropout)
        self.optimizer = keras.optimizers.SGD(0.1, global_clipnorm=config.dmp_clip_norm)

    def sentence(self, vectors: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
        states, last, _, first, _ = self.encoder(vectors, mask=mask)
        pooled = ops.max(ops.where(mask[:, :, None], states, -1.0), 1)
        return ops.concatenate([pooled, last, first], 1)

    def call(self, inputs: Inputs, training: bool = False) -> tf.Tensor:
        words = [inputs[f"{side}_words"] for side in MARKER_SIDES]
        r1, r2 = (self.sentence(self.glove(ids), ids != 0) for ids in words)
        r = ops.concatenate([r1, r2, r1 + r2, r1 * r2], 1)
        return self.classifier(self.dropout(r, training=training))

    def pair_losses(self, logits: tf.Tensor, targets: Any) -> tf.Tensor:
        return ops.sparse_categorical_crossentropy(gold_labels(targets), logits, from_logits=True)

    def learn_from(self, inputs: Inputs, targets: Any) -> None:
        with tf.GradientTape() as tape:
            loss = ops.mean(self.pair_losses(self(inputs, training=True), targets))
        self.optimizer.apply(tape.gradient(loss, self.trainable_weights), self.trainable_weights)


class StockDMAN(StockDMP):
    def __init__(self, config: Config, sizes: TableSizes) -> None:
        super().__init__(config, sizes, len(config.labels))
        self.ce_weight = config.ce_weight
        self.characters = layers.Embedding(sizes.characters, config.char_dim)
        self.convolution = layers.Conv2D(config.char_filters, (1, config.char_width))
        self.pos = layers.Embedding(sizes.pos, config.pos_dim)
        self.ner = layers.Embedding(sizes.ner, config.ner_dim)
        self.encoding, self.modeling = _bilstm(config.hidden), _bilstm(config.hidden)
        self.v_pu = self.add_weight((2 * config.hidden,), "random_normal")
        self.v_p, self.v_u, self.v_r, self.v2, self.v3 = (layers.Dense(1) for _ in range(5))
        self.local = layers.Dense(config.hidden, "relu")
        self.dropout = layers.Dropout(1 - config.keep)
        self.optimizer = keras.optimizers.Adadelta(0.6, config.rho, config.epsilon)

    def call(self, inputs: Inputs, training: bool = False) -> tf.Tensor:
        def drop(*parts: tf.Tensor) -> tf.Tensor:
            return self.dropout(ops.concatenate(parts, -1), training=training)

        def encode(side: str) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
            words, characters, pos, ner, match = (
                inputs[f"{side}_{name}"] for name in ("words", "characters", "pos", "ner", "match")
            )
            mask, glove = words != 0, self.glove(words)
            spelling = ops.relu(ops.max(self.convolution(self.characters(characters)), 2))
            features = drop(glove, spelling, self.pos(pos), self.ner(ner), match)
            return self.encoding(features, mask=mask)[0], self.sentence(drop(glove), mask), mask

        def summarise(x: tf.Tensor, y: tf.Tensor, mask: tf.Tensor, v: keras.Layer) -> tf.Tensor:
            states = self.modeling(drop(self.local(drop(x, y, x - y, x * y))), mask=mask)[0]
            return ops.sum(states * ops.softmax(ops.where(mask[:, :, None], v(states), -1e9), 1), 1)

        (p, r_p, p_mask), (u, r_h, u_mask) = map(encode, NLI_SIDES)
        a = tf.matmul(p * self.v_pu, u, transpose_b=True) + self.v_p(p) + self.v_u(u)[:, None, :, 0]
        a += self.v_r(ops.concatenate([r_p, r_h], 1))[:, :, None]
        p_m = summarise(p, a @ u, p_mask, self.v2)
        u_m = summarise(u, tf.matmul(a, p, transpose_a=True), u_mask, self.v3)
        return self.classifier(drop(p_m, u_m, p_m * u_m, r_p * r_h))

    def pair_losses(self, logits: tf.Tensor, targets: Any) -> tf.Tensor:
        reward = ops.sum(ops.softmax(logits) * targets["votes"], 1)
        return self.ce_weight * super().pair_losses(logits, targets) - (1 - self.ce_weight) * reward

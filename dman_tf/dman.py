"""The Discourse Marker Augmented Network (Section 4)."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from data_prep.batches import NLI_SIDES
from data_prep.errors import InputError
from data_prep.vocabulary import Vocabulary
from dman_tf import objective
from dman_tf.config import NO_ENCODER, Config
from dman_tf.layers.attention import AttentionPooling, LocalInference, SimilarityAttention
from dman_tf.layers.bilstm import BiLSTM, SentenceEncoder
from dman_tf.layers.dropout import DecayingDropout, step_seed
from dman_tf.layers.embeddings import CharCNN, Lookup
from dman_tf.layers.linear import Linear
from dman_tf.layers.packing import Packing
from dman_tf.optimizers import nli_optimizer
from dman_tf.pair_model import Inputs, PairModel, TableSizes, gold_labels
from dman_tf.transfer import starting_run, take_weights


@keras.saving.register_keras_serializable("dman_tf")
class DMAN(PairModel):
    """Eq. 5-12, trained on Eq. 16.

    Inputs, for SIDE in premise and hypothesis, right-padded with zeros: `SIDE_words`, `SIDE_pos`
    and `SIDE_ner` [batch, length]; `SIDE_characters` [batch, length, 16]; `SIDE_match` [batch,
    length, 3].
    """

    KIND, SIDES = "dman", NLI_SIDES

    def __init__(
        self, config: Config, sizes: TableSizes, name: str = "dman", **options: Any
    ) -> None:
        super().__init__(config, sizes, name=name, **options)
        c, hardware = config, self.hardware

        def named(name: str) -> dict[str, Any]:
            return {"name": name, "seed": c.training_seed}

        self.encoder = self.chars = self.pos = self.ner = None
        if c.encoder != NO_ENCODER:
            self.encoder = SentenceEncoder(c.hidden, hardware, **named("encoder"))
        if not c.only_encoder:
            if c.use_chars:
                shape = (sizes.characters, c.char_dim, c.char_filters, c.char_width)
                self.chars = CharCNN(*shape, **named("char_cnn"))
            if c.use_pos:
                self.pos = Lookup(sizes.pos, c.pos_dim, name="pos")
            if c.use_ner:
                self.ner = Lookup(sizes.ner, c.ner_dim, name="ner")
            self.encoding = BiLSTM(c.hidden, hardware, **named("encoding"))
            self.attention = SimilarityAttention(c.similarity, c.attention, **named("attention"))
            self.local = LocalInference(c.hidden, hardware.precision, **named("local_inference"))
            self.modeling = BiLSTM(c.hidden, hardware, **named("modeling"))
            self.pooling = AttentionPooling(**named("pooling"))
        schedule = (c.keep, c.keep_decay, c.keep_decay_steps, c.keep_floor)
        self.dropout = DecayingDropout(*schedule, **named("dropout"))
        self.classifier = Linear(len(c.labels), **named("classifier"))
        self.build()

    def build(self, input_shape: object = None) -> None:
        super().build()
        c = self.config
        for layer in filter(None, (self.encoder, self.chars, self.pos, self.ner)):
            layer.build((None, c.word_dim))
        self.classifier.build((None, (4 if c.only_encoder else 10) * c.hidden))
        if not c.only_encoder:
            features = c.use_chars * c.char_filters + c.use_pos * c.pos_dim + c.use_ner * c.ner_dim
            self.encoding.build((None, c.word_dim + features + c.use_match * 3))
            self.modeling.build((None, c.hidden))
            for layer in (self.attention, self.local, self.pooling):
                layer.build((None, 2 * c.hidden))

    def logits(self, inputs: Inputs, training: bool, seen: dict | None = None) -> tf.Tensor:
        """`seen` is filled with what `explain` needs."""
        sides, drop = partial(self.sides, inputs), partial(self.drop, training=training)
        packing = Packing.of(sides("words"), sides("characters") if self.chars else None)
        glove = self.glove(packing.by_word(sides("words")))  # [words, 300]

        if self.encoder:
            r_p, r_h = self.encoder(packing, drop(glove, "encoder"))  # Eq. 3: [batch, 1200]
        else:
            r_p = r_h = tf.zeros([packing.sentence_count // 2, 4 * self.config.hidden])
        if self.config.only_encoder:
            return self.classifier(drop(r_p * r_h, "output"))

        by_word = [drop(glove, "glove")]
        if self.chars:
            by_word.append(drop(self.chars(packing.by_word(sides("characters"))), "characters"))
        tags = [
            table(packing.by_token(sides(table.name))) for table in (self.pos, self.ner) if table
        ]
        if self.config.use_match:
            tags.append(tf.cast(packing.by_token(sides("match")), tf.float32))
        by_token = [drop(tf.concat(tags, 1), "tags")] if tags else []

        # Premises and hypotheses travel together: x holds both p and u.
        x = drop(self.encoding(packing, by_word, by_token), "encoding")  # Eq. 5: [tokens, 600]
        attended = self.attention(packing, x, r_p, r_h)  # Eq. 6-8: [tokens, 600]
        local = drop(self.local(x, attended), "local")  # Eq. 9: [tokens, 300]
        modeled = self.modeling(packing, by_token=[local])  # Eq. 10: [tokens, 600]
        p_m, u_m = self.pooling(packing, modeled)  # Eq. 11: [batch, 600]
        features = tf.concat([p_m, u_m, p_m * u_m, r_p * r_h], 1)  # [batch, 3000]
        if seen is not None:
            seen.update(packing=packing, x=x, r=(r_p, r_h), modeled=modeled)
        return self.classifier(drop(features, "output"))  # Eq. 12

    def explain(self, inputs: Inputs) -> list[tf.Tensor]:
        """For a batch of one pair: A of Eq. 6 [n, m], and the weights of Eq. 11, [n] and [m]."""
        if self.config.only_encoder:
            raise InputError("a model with only_encoder has no attention to show")
        seen: dict[str, Any] = {}
        self.logits(inputs, False, seen)
        packing = seen["packing"]
        rows = [packing.rows[side, : packing.lengths[side]] for side in range(2)]
        p, u = (tf.gather(seen["x"], own)[None] for own in rows)
        shares = self.pooling.shares(packing, seen["modeled"])[:, 0]
        similarities = self.attention.similarities(p, u, *seen["r"])[0]
        return [similarities, *(tf.gather(shares, own) for own in rows)]

    def pair_losses(self, logits: tf.Tensor, targets: Any, training: bool) -> tf.Tensor:
        labels = gold_labels(targets)
        if isinstance(targets, Mapping) and "votes" in targets:
            votes = tf.cast(targets["votes"], tf.float32)
            votes /= tf.reduce_sum(votes, 1, keepdims=True)  # Eq. 15, from counts or shares
        else:
            votes = tf.one_hot(labels, logits.shape[1])
        if training and self.config.reward == "sampled":
            reward = objective.sampled_reward(
                logits, votes, step_seed(self.config.training_seed, self.step)
            )
        else:
            reward = objective.expected_reward(logits, votes)
        entropy = objective.cross_entropy(logits, labels)
        return objective.mixed_loss(entropy, reward, self.config.ce_weight)


def build_dman(config: Config, vocabulary: Vocabulary | None = None) -> DMAN:
    """A compiled model, holding the weights that `config.encoder` or `config.init` names.

    Without a vocabulary and a choice of encoder it can be inspected, but not trained.
    """
    model = DMAN.sized_for(config, vocabulary)
    has_vectors = model.start_from(vocabulary)
    if run := starting_run(config):
        if has_vectors:
            run.check_vectors(vocabulary.origin if vocabulary else "")
        take_weights(run, model, vocabulary)
    model.is_ready.assign(int(has_vectors and bool(config.encoder)))
    model.compile_with(nli_optimizer(config))
    return model

"""The Discourse Marker Augmented Network (Section 4)."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from data_prep.batches import NLI_SIDES
from data_prep.errors import InputError
from dman_tf.config import NO_ENCODER, Config
from dman_tf.layers.attention import AttentionPooling, LocalInference, SimilarityAttention
from dman_tf.layers.bilstm import BiLSTM, SentenceEncoder
from dman_tf.layers.dropout import DecayingDropout, step_seed
from dman_tf.layers.embeddings import CharCNN, Lookup
from dman_tf.layers.linear import Linear
from dman_tf.layers.own import OwnAttention, OwnHead, OwnLayer, OwnPooling, description
from dman_tf.layers.packing import Packing
from dman_tf.models import objective
from dman_tf.models.classifier import gold_labels
from dman_tf.models.pair_model import Inputs, PairModel, TableSizes

# AdaDelta moves weights so slowly that their start matters. Eq. 9 starts by reading the difference
# and the product of its inputs, and the last layers start large enough to pass a gradient back.
_COMPARING_GAINS = {"local_inference": (0.2, 0.2, 1, 3.4), "pooling": (4,), "classifier": (3,)}


@keras.saving.register_keras_serializable("dman_tf")
class DMAN(PairModel):
    """Eq. 5-12, trained on Eq. 16.

    Inputs, for SIDE in premise and hypothesis, right-padded with zeros: `SIDE_words`, `SIDE_pos`
    and `SIDE_ner` [batch, length]; `SIDE_characters` [batch, length, 16]; `SIDE_match` [batch,
    length, 3].
    """

    KIND, SIDES = "dman", NLI_SIDES

    def __init__(
        self,
        config: Config,
        sizes: TableSizes,
        name: str = "dman",
        own_layers: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(config, sizes, name=name, **options)
        c, hardware, own = config, self.hardware, dict(own_layers or {})
        places = ("head",) if c.only_encoder else ("attention", "pooling", "head")
        if unknown := own.keys() - places:
            raise InputError(f"a layer can replace this model's {', '.join(places)}, not {unknown}")
        gains = _COMPARING_GAINS if c.first_weights == "comparing" else {}

        def named(name: str) -> dict[str, Any]:
            return {"name": name, "seed": c.training_seed, "gains": gains.get(name, (1,))}

        self.encoder = self.chars = self.pos = self.ner = None
        if c.encoder != NO_ENCODER:
            self.encoder = SentenceEncoder(c.hidden, hardware, **named("encoder"))
        if not c.only_encoder:
            if c.use_chars:
                shape = (sizes.characters, c.char_dim, c.char_filters, c.char_width)
                self.chars = CharCNN(*shape, **named("char_cnn"))
            if c.use_pos and not c.is_plain:
                self.pos = Lookup(sizes.pos, c.pos_dim, name="pos")
            if c.use_ner and not c.is_plain:
                self.ner = Lookup(sizes.ner, c.ner_dim, name="ner")
            self.encoding = BiLSTM(c.hidden, hardware, **named("encoding"))
            self.attention = (
                OwnAttention(own["attention"], name="attention")
                if "attention" in own
                else SimilarityAttention(c.similarity, c.attention, **named("attention"))
            )
            self.local = LocalInference(c.hidden, hardware.precision, **named("local_inference"))
            self.modeling = BiLSTM(c.hidden, hardware, **named("modeling"))
            self.pooling = (
                OwnPooling(own["pooling"], name="pooling")
                if "pooling" in own
                else AttentionPooling(**named("pooling"))
            )
        schedule = (c.keep, c.keep_decay, c.keep_decay_steps, c.keep_floor)
        self.dropout = DecayingDropout(*schedule, **named("dropout"))
        self.classifier = (
            OwnHead(own["head"], len(c.labels), name="classifier")
            if "head" in own
            else Linear(len(c.labels), **named("classifier"))
        )
        self.build()

    def build(self, input_shape: object = None) -> None:
        super().build()
        c = self.config
        for layer in filter(None, (self.encoder, self.chars, self.pos, self.ner)):
            layer.build((None, c.word_dim))
        if not c.only_encoder:
            layers = filter(None, (self.chars, self.pos, self.ner))
            features = sum(layer.output_shape[-1] for layer in layers)
            self.encoding.build((None, c.word_dim + features + c.use_match * 3))
            self.modeling.build((None, c.hidden))
            for layer in (self.attention, self.local, self.pooling):
                layer.build((None, 2 * c.hidden))
        pooled = 0 if c.only_encoder else self.pooling.output_shape[-1]
        self.classifier.build((None, 3 * pooled + 4 * c.hidden))
        if self.encoder:
            self.encoder.trainable = not c.freeze_encoder

    def logits(self, inputs: Inputs, training: bool, seen: dict | None = None) -> tf.Tensor:
        """`seen` is filled with what `intermediates` needs."""
        sides, drop = partial(self.sides, inputs), self.dropper(training)
        packing = Packing.of(sides("words"), sides("characters") if self.chars else None)
        glove = self.glove(packing.by_word(sides("words")))  # [words, 300]

        if self.encoder:
            r_p, r_h = self.encoder(packing, drop(glove, "encoder"))  # Eq. 3: [batch, 1200]
        else:
            r_p = r_h = tf.zeros([packing.sentence_count // 2, 4 * self.config.hidden])
        if seen is not None:
            seen.update(r_p=r_p, r_h=r_h)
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
            seen.update(packing=packing, x=x, modeled=modeled, p_m=p_m, u_m=u_m)
        return self.classifier(drop(features, "output"))  # Eq. 12

    def intermediates(self, inputs: Inputs) -> dict[str, tf.Tensor]:
        """Values inside the network, by the paper's names, with zeros for padding.

        `r_p` and `r_h` are Eq. 3, `p` and `u` Eq. 5, and `A` Eq. 6. `premise_weights` and
        `hypothesis_weights` are the softmax of Eq. 11, and `p_m` and `u_m` its results. A part
        that the model lacks, or has a user's layer for, gives no inner values.
        """
        seen: dict[str, Any] = {}
        self.logits(inputs, False, seen)
        if self.config.only_encoder:
            return seen
        packing, x, modeled = map(seen.pop, ("packing", "x", "modeled"))
        p, u = seen["p"], seen["u"] = packing.split(packing.unpack(x))
        if isinstance(self.attention, SimilarityAttention):
            p_mask, u_mask = packing.split(packing.mask)
            a = self.attention.similarities(p, u, seen["r_p"], seen["r_h"])
            seen["A"] = tf.where(p_mask[:, :, None] & u_mask[:, None], a, 0)
        if isinstance(self.pooling, AttentionPooling):
            shares = packing.unpack(self.pooling.shares(packing, modeled))[..., 0]
            seen["premise_weights"], seen["hypothesis_weights"] = packing.split(shares)
        return seen

    def stored_facts(self) -> dict[str, Any]:
        own = {
            part.PLACE: description(part.layer)
            for part in self.layers
            if isinstance(part, OwnLayer)
        }
        return {"own_layers": own} if own else {}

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
        if self.config.ce_target == "votes":
            entropy = objective.vote_entropy(logits, votes)
        else:
            entropy = objective.cross_entropy(logits, labels)
        return objective.mixed_loss(entropy, reward, self.config.ce_weight)

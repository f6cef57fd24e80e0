"""A SavedModel that holds the vocabulary too, so that a server takes tokens and tags as text."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf

from data_prep.atomic import replacing
from data_prep.batches import NLI_SIDES
from data_prep.vocabulary import PADDING, RESERVED, UNKNOWN, Vocabulary
from dman_tf.runs.building import restore
from dman_tf.runs.folder import Run

_FIELDS = ("tokens", "lemmas", "pos", "ner")


def export(run: Run, folder: Path) -> None:
    vocabulary = run.vocabulary
    # These run on any server, with a GPU or without.
    model = restore(run, kernel="packed", precision="float32")
    module = tf.Module()
    module.weights = [weight.value for weight in model.weights]
    module.features = _Features(vocabulary, run.config.word_characters)

    def serve(**texts: tf.Tensor) -> dict[str, tf.Tensor]:
        probabilities = model(module.features(texts))
        label = tf.gather(tf.constant(model.labels), tf.argmax(probabilities, 1))
        return {"label": label, "probabilities": probabilities}

    names = [f"{side}_{field}" for side in NLI_SIDES for field in _FIELDS]
    specs = {name: tf.TensorSpec([None, None], tf.string, name) for name in names}
    signature = tf.function(serve, autograph=False).get_concrete_function(**specs)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    with replacing(folder) as partial:
        try:
            tf.saved_model.save(module, str(partial), signature, options)
        except tf.errors.OpError as error:
            raise OSError(error.message) from error


class _Features(tf.Module):
    """What `Batcher.inputs` does, in graph operations. Rows are padded with empty strings."""

    def __init__(self, vocabulary: Vocabulary, word_characters: int) -> None:
        super().__init__()
        self.word_characters = word_characters
        self.is_blank = vocabulary.pos == [""]  # its annotator gave no tags and no lemmas
        self.tables = {name: _table(getattr(vocabulary, name)) for name in ("words", "pos", "ner")}
        self.tables["characters"] = _table(list(map(ord, vocabulary.characters)), tf.int64)

    def __call__(self, texts: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        inputs: dict[str, tf.Tensor] = {}
        forms, masks = [], []
        for side in NLI_SIDES:
            tokens, lemmas, pos, ner = (texts[f"{side}_{field}"] for field in _FIELDS)
            if self.is_blank:
                lemmas, pos, ner = tokens, tf.zeros_like(tokens), tf.zeros_like(tokens)
            lower = tf.strings.lower(tokens, "utf-8")
            # An empty sentence is read as one blank token.
            mask = tf.not_equal(tokens, "") | tf.equal(tf.range(tf.shape(tokens)[1]), 0)
            exact, folded = self.tables["words"][tokens], self.tables["words"][lower]
            ids = {
                "words": tf.where(tf.equal(exact, UNKNOWN), folded, exact),
                "pos": self.tables["pos"][pos],
                "ner": self.tables["ner"][ner],
            }
            inputs |= {f"{side}_{name}": tf.where(mask, ids[name], PADDING) for name in ids}
            points = tf.cast(tf.strings.unicode_decode(tokens, "UTF-8"), tf.int64)
            spelled = tf.ragged.map_flat_values(self.tables["characters"].lookup, points)
            shape = [None, None, self.word_characters]
            inputs[f"{side}_characters"] = spelled.to_tensor(PADDING, shape=shape)
            forms.append(tf.stack([tokens, lower, tf.strings.lower(lemmas, "utf-8")], -1))
            masks.append(mask)
        same = tf.equal(forms[0][:, :, None], forms[1][:, None])
        same &= (masks[0][:, :, None] & masks[1][:, None])[..., None]
        for side, axis in zip(NLI_SIDES, (2, 1), strict=True):
            inputs[f"{side}_match"] = tf.cast(tf.reduce_any(same, axis), tf.float32)
        return inputs


def _table(entries: Sequence[Any], kind: tf.DType = tf.string) -> tf.lookup.StaticHashTable:
    ids = tf.range(RESERVED, RESERVED + len(entries))
    start = tf.lookup.KeyValueTensorInitializer(tf.constant(entries, kind), ids)
    return tf.lookup.StaticHashTable(start, UNKNOWN)

"""From text to a model's inputs inside a graph, as an annotator and `Batcher` do outside it."""

import unicodedata
from collections.abc import Mapping, Sequence
from itertools import count

import tensorflow as tf

from data_prep.annotators import plain
from data_prep.batches import NLI_SIDES
from data_prep.text import plain_typography
from data_prep.vocabulary import PADDING, RESERVED, UNKNOWN, Vocabulary
from dman_tf.graphs.strings import Replacer, Table, distinct, find

Tensors = dict[str, tf.Tensor]
TEXT_SPECS = {side: tf.TensorSpec([None], tf.string, side) for side in NLI_SIDES}
TOKEN_SPECS = {
    name: tf.TensorSpec([None, None], tf.string, name)
    for side in NLI_SIDES
    for name in (f"{side}_{field}" for field in ("tokens", "lemmas", "pos", "ner"))
}
_CHARACTER = "(?s:.)"
_CODE_POINTS = 0x30000  # none beyond has a case or a decomposition


class Features(tf.Module):
    def __init__(self, vocabulary: Vocabulary, word_characters: int) -> None:
        super().__init__()
        self.word_characters = word_characters
        self.is_tagged = any(vocabulary.pos)  # or its annotator gave no tags and no lemmas
        self.words, self.pos, self.ner = map(
            _table, (vocabulary.words, vocabulary.pos, vocabulary.ner)
        )
        self.characters = _table(vocabulary.characters, {"": PADDING})
        characters = list(map(chr, range(_CODE_POINTS)))
        self.lower = Replacer({c: c.lower() for c in characters if c.lower() != c}, _CHARACTER)
        forms = dict.fromkeys(f for c in characters for f in (c, unicodedata.normalize("NFD", c)))
        tidied = {old: new for old in forms if (new := plain_typography(old)) != old}
        self.tidy = Replacer(tidied, _CHARACTER + r"[\pM\x{1160}-\x{11FF}]*")  # marks and jamo
        self.spaced = Replacer(plain.SPACINGS)

    def of_texts(self, texts: Mapping[str, tf.Tensor]) -> Tensors:
        """For `TEXT_SPECS`, cut as the `plain` annotator cuts them."""
        tidied = (self.spaced(self.tidy(texts[side])) for side in NLI_SIDES)
        tokens = (find(side, plain.TOKEN) for side in tidied)
        return self.of_tokens({f"{s}_tokens": t for s, t in zip(NLI_SIDES, tokens, strict=True)})

    def of_tokens(self, given: Mapping[str, tf.Tensor]) -> Tensors:
        """For `TOKEN_SPECS`. Rows are padded with empty strings."""
        fields = ("tokens", "lemmas") if self.is_tagged else ("tokens",)
        arrays = {name: given[name] for name in given if name.endswith(fields)}
        flat = [tf.constant([""]), *(tf.reshape(array, [-1]) for array in arrays.values())]
        strings, numbers = distinct(tf.concat(flat, 0))  # so padding is number 0
        _, *parts = tf.split(numbers, tf.stack(list(map(tf.size, flat))), num=len(flat))
        numbered = {
            n: tf.reshape(p, tf.shape(arrays[n])) for n, p in zip(arrays, parts, strict=True)
        }

        lower = self.lower(strings)
        exact, folded = self.words(strings), distinct(lower)[1]
        ids, spellings = (
            tf.where(tf.equal(exact, UNKNOWN), self.words(lower), exact),
            self._spelled(strings),
        )
        inputs: Tensors = {}
        forms, masks = [], []
        for side in NLI_SIDES:
            tokens = numbered[f"{side}_tokens"]
            # An empty sentence is read as one blank token.
            mask = (tokens > 0) | tf.equal(tf.range(tf.shape(tokens)[1]), 0)
            looked_up = {"words": tf.gather(ids, tokens)}
            for name, table in (("pos", self.pos), ("ner", self.ner)):
                # With no tags, the table's one entry is the empty tag.
                looked_up[name] = table(given[f"{side}_{name}"]) if self.is_tagged else RESERVED
            inputs |= {f"{side}_{n}": tf.where(mask, v, PADDING) for n, v in looked_up.items()}
            inputs[f"{side}_characters"] = tf.gather(spellings, tokens)
            lemmas = numbered.get(f"{side}_lemmas", tokens)
            forms.append(tf.stack([tokens, *(tf.gather(folded, f) for f in (tokens, lemmas))], -1))
            masks.append(mask)
        same = tf.equal(forms[0][:, :, None], forms[1][:, None])
        same &= (masks[0][:, :, None] & masks[1][:, None])[..., None]
        for side, axis in zip(NLI_SIDES, (2, 1), strict=True):
            inputs[f"{side}_match"] = tf.cast(tf.reduce_any(same, axis), tf.float32)
        return inputs

    def _spelled(self, strings: tf.Tensor) -> tf.Tensor:
        width = self.word_characters
        starts = find(strings, f"^{_CHARACTER}{{1,{width}}}")[:, 0]
        padded = tf.pad(self.characters(find(starts, _CHARACTER)), [[0, 0], [0, width]])
        return tf.ensure_shape(padded[:, :width], [None, width])


def _table(entries: Sequence[str], others: Mapping[str, int] | None = None) -> Table:
    ids = dict(zip(entries, count(RESERVED)))
    return Table({"": UNKNOWN, **ids, **(others or {})}, UNKNOWN)

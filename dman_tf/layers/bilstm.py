"""The BiLSTM of Eq. 1, 5 and 10, and the sentence encoder of Eq. 1-3."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from dman_tf.layers.base import Layer, product
from dman_tf.layers.hardware import Hardware
from dman_tf.layers.packing import Packing, distinct_rows, take
from dman_tf.layers.placeholders import is_converting, placeholder
from dman_tf.layers.recurrence import lstm_states


class BiLSTM(Layer):
    """Two stock Keras LSTMs hold the weights, and either of two kernels runs them.

    `packed` computes no padding, for a CPU. `padded` calls the stock layers: cuDNN on a GPU.
    """

    def __init__(self, units: int, hardware: Hardware, **options: Any) -> None:
        super().__init__(**options)
        self.units, self.hardware = units, hardware
        self.output_shape = (None, None, 2 * units)
        self.forward, self.backward = self._lstm("forward"), self._lstm("backward")

    def build(self, input_shape: tuple[None, int]) -> None:
        for lstm in (self.forward, self.backward):
            lstm.build((None, *input_shape))

    def call(
        self,
        packing: Packing,
        by_word: Sequence[tf.Tensor] = (),
        by_token: Sequence[tf.Tensor] = (),
    ) -> tf.Tensor:
        """[tokens, 2 * units].

        A token's input is its word's row of each `by_word` matrix, then its own row of each
        `by_token` one. They come apart so that a word is projected once however often it occurs,
        and so that frozen vectors get no gradient.
        """
        if is_converting():
            forward, backward = self._for_onnx(packing, by_word, by_token)
        else:
            run = self._packed if self.hardware.kernel == "packed" else self._padded
            forward = run(self.forward, packing, packing.word, by_word, by_token)
            mirrored = list(map(packing.mirrored, by_token))
            backward = run(self.backward, packing, packing.mirrored_word, by_word, mirrored)
        return tf.concat([forward, packing.mirrored(backward)], 1)

    def _packed(
        self,
        lstm: keras.layers.LSTM,
        packing: Packing,
        word: tf.Tensor,
        by_word: Sequence[tf.Tensor],
        by_token: Sequence[tf.Tensor],
    ) -> tf.Tensor:
        precision, parts = self.hardware.precision, [*by_word, *by_token]
        kernels = tf.split(lstm.cell.kernel, [part.shape[1] for part in parts])
        terms = [product(*factors, precision) for factors in zip(parts, kernels, strict=True)]
        terms[0] = tf.nn.bias_add(terms[0], lstm.cell.bias)
        if by_word:
            terms[: len(by_word)] = [take(tf.add_n(terms[: len(by_word)]), word)]
        projected = tf.add_n(terms)
        return lstm_states(projected, lstm.cell.recurrent_kernel, packing.step_starts, precision)

    def _for_onnx(
        self, packing: Packing, by_word: Sequence[tf.Tensor], by_token: Sequence[tf.Tensor]
    ) -> list[tf.Tensor]:
        """Each direction's states, in the order of its own reading."""
        rows, parts = tf.range(tf.size(packing.word)), [*by_word, *by_token]
        if by_word and by_token:  # a word comes with few sets of tags, so project each set once
            firsts, rows = distinct_rows(
                tf.concat([tf.cast(packing.word[:, None], tf.float32), *by_token], 1)
            )
            words = tf.gather(packing.word, firsts)
            parts = [
                *(tf.gather(p, words) for p in by_word),
                *(tf.gather(p, firsts) for p in by_token),
            ]
        elif by_word:
            rows = packing.word
        x, states = tf.concat(parts, 1), tf.TensorSpec([None, self.units])
        sizes = tf.cast(packing.step_starts[1:] - packing.step_starts[:-1], tf.int64)

        def run(cell: keras.layers.LSTMCell, order: tf.Tensor) -> tf.Tensor:
            source = [product(x, cell.kernel, "float32")] if by_word else [x, cell.kernel]
            inputs = [cell.recurrent_kernel, sizes, *source, cell.bias, order]
            return placeholder("WordLSTM" if by_word else "TokenLSTM", inputs, states)

        return [run(self.forward.cell, rows), run(self.backward.cell, packing.mirrored(rows))]

    def _padded(
        self,
        lstm: keras.layers.LSTM,
        packing: Packing,
        word: tf.Tensor,
        by_word: Sequence[tf.Tensor],
        by_token: Sequence[tf.Tensor],
    ) -> tf.Tensor:
        inputs = tf.concat([*(take(part, word) for part in by_word), *by_token], 1)
        states = lstm(packing.unpack(inputs), mask=packing.mask)
        return packing.pack(tf.cast(states, tf.float32))

    def _lstm(self, name: str) -> keras.layers.LSTM:
        is_mixed = self.hardware == Hardware("padded", "bfloat16")
        lstm = keras.layers.LSTM(
            self.units,
            kernel_initializer=keras.initializers.GlorotUniform(self.seed_for(name)),
            recurrent_initializer=keras.initializers.Orthogonal(
                seed=self.seed_for(f"{name} state")
            ),
            return_sequences=True,
            seed=0,  # unused; without one, Keras would draw from Python's global generator
            dtype="mixed_bfloat16" if is_mixed else "float32",
            name=name,
        )
        lstm.supports_masking = True  # it does, but Keras warns otherwise
        return lstm


class SentenceEncoder(Layer):
    """Eq. 1-3: the part that is pre-trained on markers and then moves into DMAN."""

    def __init__(self, units: int, hardware: Hardware, **options: Any) -> None:
        super().__init__(**options)
        self.bilstm = BiLSTM(units, hardware, name="bilstm", seed=self.seed)
        self.output_shape = (None, 4 * units)

    def build(self, input_shape: tuple[None, int]) -> None:
        self.bilstm.build(input_shape)

    def call(self, packing: Packing, glove: tf.Tensor) -> list[tf.Tensor]:
        """[words, width] to r for the first and second sentences, each [batch, 4 * units]."""
        if not is_converting():
            return tf.split(self._vectors(packing, glove), 2)
        # Pairs to predict often share a sentence, as those in a shuffled batch seldom do.
        sentences = packing.padded_words()
        firsts, numbers = distinct_rows(sentences)
        distinct = tf.gather(sentences, firsts)
        once = Packing.of([distinct])
        vectors = self._vectors(once, tf.gather(glove, once.by_word([distinct]) - 1))
        return tf.split(tf.gather(vectors, numbers), 2)

    def _vectors(self, packing: Packing, glove: tf.Tensor) -> tf.Tensor:
        states = self.bilstm(packing, by_word=[glove])  # Eq. 1
        last, first = tf.split(take(states, packing.end_rows), 2)
        units = self.bilstm.units
        return tf.concat([packing.maxima(states), last[:, :units], first[:, units:]], 1)  # Eq. 2-3

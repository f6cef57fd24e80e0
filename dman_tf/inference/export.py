"""Models for a server. They hold the vocabulary too, so they take text and not ids."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import tensorflow as tf

from data_prep.atomic import replacing
from data_prep.errors import InputError
from data_prep.vocabulary import INT8_STEP, packed
from dman_tf.graphs.conversion import convert, finish
from dman_tf.graphs.features import TEXT_SPECS, TOKEN_SPECS, Features
from dman_tf.graphs.runtime import WORD_VECTORS
from dman_tf.runs.folder import Run
from dman_tf.runs.restoring import portable


def export_saved_model(run: Run, folder: Path) -> None:
    model, module = portable(run), tf.Module()
    module.weights = [weight.value for weight in model.weights]
    module.features = features = Features(run.vocabulary, run.config.word_characters)

    def signature(inputs_of: Callable[[Any], Any], specs: dict[str, tf.TensorSpec]) -> Any:
        def serve(**texts: tf.Tensor) -> dict[str, tf.Tensor]:
            probabilities = model(inputs_of(texts))
            label = tf.gather(tf.constant(model.labels), tf.argmax(probabilities, 1))
            return {"label": label, "probabilities": probabilities}

        return tf.function(serve, autograph=False).get_concrete_function(**specs)

    signatures = {"serving_default": signature(features.of_tokens, TOKEN_SPECS)}
    if run.config.is_plain:
        signatures["raw_text"] = signature(features.of_texts, TEXT_SPECS)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    with replacing(folder) as partial:
        try:
            tf.saved_model.save(module, str(partial), signatures, options)
        except tf.errors.OpError as error:
            raise OSError(error.message) from error


def export_onnx(run: Run, folder: Path, precision: str) -> None:
    features = Features(run.vocabulary, run.config.word_characters)
    given = (
        (TEXT_SPECS, features.of_texts)
        if run.config.is_plain
        else (TOKEN_SPECS, features.of_tokens)
    )
    model = onnx.load_from_string(finish(convert(portable(run), *given), precision))
    vectors = packed(run.vocabulary.word_vectors)
    if model.ByteSize() + vectors.nbytes > onnx.checker.MAXIMUM_PROTOBUF:
        raise InputError("an ONNX file holds 2 GB at most; train with fewer common_words")
    model.graph.input.remove(next(each for each in model.graph.input if each.name == WORD_VECTORS))
    _add_table(model.graph, vectors)
    onnx.helper.set_model_props(model, {"labels": json.dumps(run.config.labels)})
    with replacing(folder) as partial:
        partial.mkdir()
        onnx.save(model, partial / "model.onnx")


def _add_table(graph: onnx.GraphProto, vectors: np.ndarray) -> None:
    """A table in int8 stays so in the file. ONNX Runtime widens it once, as it loads."""
    constants = {WORD_VECTORS: vectors}
    if vectors.dtype == np.int8:
        constants = {"word_steps": vectors, "word_step": np.array(INT8_STEP, np.float32)}
        node = onnx.helper.make_node
        graph.node.insert(
            0, node("Cast", ["word_steps"], ["wide_steps"], to=onnx.TensorProto.FLOAT)
        )
        graph.node.insert(1, node("Mul", ["wide_steps", "word_step"], [WORD_VECTORS]))
    graph.initializer.extend(onnx.numpy_helper.from_array(v, name) for name, v in constants.items())

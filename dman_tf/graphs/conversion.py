"""A model's own forward pass as an ONNX graph. No network is written here, only kernels."""

import logging
import tempfile
from collections.abc import Callable, Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import keras
import onnx
import onnx.inliner
import tensorflow as tf
import tf2onnx

from data_prep.errors import InputError
from dman_tf.graphs.runtime import WORD_VECTORS, onnxruntime, session_options
from dman_tf.layers.placeholders import Call, converting
from dman_tf.models.keras_private import forgetting_gradients
from dman_tf.models.pair_model import Inputs, PairModel

_OURS, _OUTPUT = "dman", "probabilities"
_OPSETS = {"": 20, "com.microsoft": 1, "ai.onnx.ml": 4, _OURS: 1}
_IR_VERSION = 9  # that of opset 20
_REPLACED: dict[str, Call] = {
    "InvertPermutation": ("InvertPermutation", {}),
    "UnsortedSegmentSum": ("ScatterSegments", {"reduction": "add", "start": 0.0}),
    "UnsortedSegmentMax": ("ScatterSegments", {"reduction": "max", "start": -(2.0**31)}),
}
logging.getLogger("tf2onnx").setLevel(logging.CRITICAL)  # it reports on every placeholder


def convert(
    model: PairModel, specs: Mapping[str, tf.TensorSpec], features: Callable[[Any], Inputs] = dict
) -> onnx.ModelProto:
    """`model(features(inputs))`, with the word vectors as one more input. It needs `finish`."""
    specs = {**specs, WORD_VECTORS: tf.TensorSpec(model.glove.table.shape)}

    def forward(*given: tf.Tensor) -> tf.Tensor:
        inputs = dict(zip(specs, given, strict=True))
        with keras.StatelessScope([(model.glove.table, inputs.pop(WORD_VECTORS))]):
            return model(features(inputs))

    named = (tf.TensorSpec(spec.shape, spec.dtype, name) for name, spec in specs.items())
    with converting() as calls, forgetting_gradients(), tf.device("/device:CPU:0"):
        traced = tf.function(forward, autograph=False).get_concrete_function(*named)
    try:
        converted = _as_onnx(traced, calls)
    except ValueError as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"this model cannot be converted to ONNX: {reason}") from error
    del converted.opset_import[:]
    converted.opset_import.extend(onnx.helper.make_opsetid(*opset) for opset in _OPSETS.items())
    converted.ir_version = _IR_VERSION
    return converted


def finish(converted: onnx.ModelProto, precision: str) -> bytes:
    """Put in the kernels of "int8" or "float32", and work out all that is constant."""
    model = onnx.ModelProto()
    model.CopyFrom(converted)
    for file in ("network.onnxtxt", "text.onnxtxt"):
        text = resources.files(__package__).joinpath(file).read_text()
        _, *kernels = text.replace(f"_{precision} (", " (").split("\n\n")
        model.functions.extend(map(onnx.parser.parse_function, kernels))
    options = session_options()
    # Later levels would tie the file to this processor.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(path := Path(folder, "model.onnx"))
        inlined = onnx.inliner.inline_local_functions(model).SerializeToString()
        onnxruntime.InferenceSession(inlined, options, ["CPUExecutionProvider"])
        finished = onnx.load(path)
    del finished.opset_import[:]  # it has gained every domain that ONNX Runtime knows
    finished.opset_import.extend(each for each in model.opset_import if each.domain != _OURS)
    return finished.SerializeToString()


def _as_onnx(traced: Any, calls: list[Call]) -> onnx.ModelProto:
    """tf2onnx's optimisers are left out: they take most of its time, and `finish` optimises."""

    def use_kernel(_: Any, node: Any, *__: Any) -> None:
        kernel, attributes = _REPLACED.get(node.type) or calls[int(node.get_attr_str("token"))]
        node.type, node.domain = kernel, _OURS
        node.attr.clear()
        for name, value in attributes.items():
            node.set_attr(name, value)

    inputs = [tensor.name for tensor in traced.inputs if tensor.dtype != tf.resource]
    outputs = [traced.outputs[0].name]
    frozen = tf2onnx.tf_loader.from_function(traced, inputs, outputs)
    with tf.Graph().as_default() as graph:
        tf.graph_util.import_graph_def(frozen, name="")
    model = tf2onnx.tfonnx.process_tf_graph(
        graph,
        opset=18,
        custom_op_handlers={name: (use_kernel, []) for name in ("PyFunc", *_REPLACED)},
        extra_opset=[onnx.helper.make_opsetid(_OURS, 1)],
        input_names=inputs,
        output_names=outputs,
        tensors_to_rename={name: name.removesuffix(":0") for name in inputs}
        | {outputs[0]: _OUTPUT},
    ).make_model("DMAN")
    reshapes = {node.name for node in frozen.node if node.op == "Reshape"}
    for node in model.graph.node:
        if node.name in reshapes and node.op_type == "Reshape":  # or 0 would mean "as before"
            node.attribute.append(onnx.helper.make_attribute("allowzero", 1))
    return model

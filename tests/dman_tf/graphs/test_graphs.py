"""ONNX graphs against the Keras models that they were converted from."""

import json
import random
import shutil
import sys
import unicodedata
import zlib

import numpy as np
import pytest
from numpy.testing import assert_allclose

from data_prep.annotators import plain
from dman_tf import build_dman, load, prepare, save
from dman_tf.graphs.conversion import convert, finish
from dman_tf.graphs.runtime import Graph, onnxruntime
from dman_tf.inference.export import export_onnx, export_saved_model
from dman_tf.models.tracing import free_signature
from dman_tf.runs.folder import Run
from dman_tf.runs.graph import Dev, add_graph
from tests.dman_tf.tiny import STEADY, padded, random_pairs, scrambled
from tests.shell import run

WORDS = """dog Dog DOG élan Élan cat don't DON'T can\u2019t cannot it's 'sent' U.S. Mrs. 3.5mm 1,200
o'clock ... -- - ( \u201c $ \\ 犬 🙂 İ 한 n t ' . supercalifragilisticexpialidocious"""
PIECES = [
    *WORDS.split(),
    *(unicodedata.normalize("NFD", word) for word in ("élan", "한")),
    *(" ", " ", " ", " ", " ", "\t", "\n", "\xa0", "\u2003", "\u200b", "\ufeff"),
]


def random_texts(count):
    draw = random.Random(0)
    texts = ["".join(draw.choices(PIECES, k=draw.randrange(14))) for _ in range(2 * count)]
    return [("", ""), (" ", "dog"), *zip(texts[::2], texts[1::2], strict=True)]


def probabilities(folder, pairs, **options):
    with load(folder, **options) as model:
        return np.array([list(answer["probabilities"].values()) for answer in model.predict(pairs)])


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    config = STEADY.replace(annotator="plain", similarity="gated", attention="softmax")
    data = prepare(config, [(*pair, "neutral") for pair in random_texts(12)])
    folder = tmp_path_factory.mktemp("graphs") / "run"
    save(scrambled(config, lambda c: build_dman(c, data.vocabulary)), data.vocabulary, folder)
    return folder, data


@pytest.mark.parametrize(
    "changes",
    [{}, {"encoder": "none", "use_chars": False, "similarity": "dot", "attention": "softmax"}],
)
def test_a_graph_computes_the_models_function_and_int8_ignores_neighbours(changes):
    model = scrambled(STEADY.replace(**changes))
    pairs = [*random_pairs(9), *random_pairs(2), *random_pairs(1, 4, longest=60)]
    inputs = padded(pairs, extra=2)
    converted = convert(model, free_signature(inputs))
    exact, rounded = (
        Graph(finish(converted, precision), model.glove.table.numpy())
        for precision in ("float32", "int8")
    )
    assert_allclose(exact(inputs), model(inputs), atol=1e-5)
    assert 0 < np.abs(rounded(inputs) - model(inputs)).max() < 0.05
    assert_allclose(
        np.concatenate([rounded(padded([p])) for p in pairs]), rounded(inputs), atol=1e-4
    )


def test_exports_read_raw_text_as_predict_does_with_nothing_of_ours(saved, tmp_path):
    pairs = random_texts(300)
    expected = probabilities(saved[0], pairs, precision="float32")
    assert len(np.unique(expected.round(4), axis=0)) > 200
    assert_allclose(probabilities(saved[0], pairs), expected, atol=1e-5)
    export_onnx(Run.open(saved[0]), tmp_path / "onnx", "float32")
    export_saved_model(Run.open(saved[0]), tmp_path / "served")
    script = """
import json, sys
sys.modules["dman_tf"] = sys.modules["data_prep"] = None
import onnxruntime
texts = dict(zip(("premise", "hypothesis"), map(list, zip(*json.load(sys.stdin)))))
session = onnxruntime.InferenceSession("onnx/model.onnx")
found = [session.run(None, texts)[0], session.run(None, {side: [""] for side in texts})[0]]
assert "tensorflow" not in sys.modules
import tensorflow as tf
model = tf.saved_model.load("served")
answer = model.signatures["raw_text"](**{side: tf.constant(texts[side]) for side in texts})
found.append(answer["probabilities"].numpy())
print(json.dumps([each.tolist() for each in found]))
"""
    result = run(sys.executable, "-c", script, input=json.dumps(pairs), cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    by_onnx, empty, served = json.loads(result.stdout)
    assert_allclose(by_onnx, expected, atol=1e-5)
    assert_allclose(empty, expected[:1], atol=1e-5)
    assert_allclose(served, expected, atol=1e-5)

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 4
    session = onnxruntime.InferenceSession(tmp_path / "onnx/model.onnx", options)
    texts = dict(
        zip(("premise", "hypothesis"), map(list, zip(*pairs * 5, strict=True)), strict=True)
    )
    assert_allclose(session.run(None, texts)[0], np.tile(expected, (5, 1)), atol=1e-5)
    assert json.loads(session.get_modelmeta().custom_metadata_map["labels"])[0] == "entailment"


@pytest.mark.parametrize(("lost", "precision"), [(0.002, "int8"), (0.0021, "float32")])
def test_int8_is_used_only_if_it_keeps_the_accuracy_on_dev(saved, tmp_path, lost, precision):
    folder = shutil.copytree(saved[0], tmp_path / "run")
    stored = Run.open(folder)
    add_graph(stored, Dev(saved[1].batcher("train"), lambda _: 0.9 - lost, 0.9))
    stored.finish({})
    assert Run.open(folder).facts["graph"]["precision"] == precision
    pairs = random_texts(20)
    gap = np.abs(probabilities(folder, pairs) - probabilities(saved[0], pairs)).max()
    assert (gap > 1e-5) == (precision == "int8")


def test_a_graph_is_never_used_with_other_weights(saved, tmp_path, caplog):
    folder = shutil.copytree(saved[0], tmp_path / "run")
    arrays = dict(np.load(folder / "weights.npz"))
    np.savez(folder / "weights.npz", **arrays | {"temperature": np.float32(1e6)})
    assert_allclose(probabilities(folder, [("a", "b")]), 1 / 3, atol=1e-4)
    assert "does not match" in caplog.text


def test_predicting_needs_no_tensorflow_and_reports_to_nobody(saved):
    script = f"""
import os, sys
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
sys.modules["tensorflow"] = sys.modules["spacy"] = None
def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
sys.addaudithook(watch)
from dman_tf import load
print(load({str(saved[0])!r}).predict([("dog", "cat")])[0]["probabilities"]["neutral"])
"""
    result = run(sys.executable, "-c", script)
    assert result.returncode == 0, result.stderr
    assert float(result.stdout) == pytest.approx(probabilities(saved[0], [("dog", "cat")])[0, 1])


def test_the_rules_of_plain_are_those_that_stored_models_were_trained_on():
    rules = json.dumps([plain.TOKEN, plain.SPACINGS]).encode()
    assert (plain.VERSION, zlib.crc32(rules)) == ("plain 1", 1048611986)

"""What is made of trained models: ensembles, fine-tuned models and exports."""

import json
import sys

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from data_prep.annotators.cached import tag_with_cache
from dman_tf import InputError, build_dman, fine_tuning, load, prepare, save
from dman_tf.graphs.runtime import onnxruntime
from dman_tf.inference.export import export_onnx, export_saved_model
from dman_tf.runs.folder import Run
from tests.dman_tf import oracle
from tests.dman_tf.tiny import STEADY, padded, random_pairs, scrambled, weights_of
from tests.shell import dman, make, run

PAIRS = [
    ("A Dog is running in London.", "The dogs ran."),
    ("Élan 🙂 supercalifragilisticexpialidocious cat", "élan Cat"),
    ("", "A fox is sleeping in the barn near a Dog."),
]


def probabilities(folder, pairs=PAIRS, precision="float32"):
    with load(folder, precision=precision) as predictor:
        return np.array([list(a["probabilities"].values()) for a in predictor.predict(pairs)])


@pytest.fixture(scope="module")
def ensemble(sample, tmp_path_factory):
    home = tmp_path_factory.mktemp("ensemble")
    settings = f"word_vectors={sample}/vectors.txt word_dim=7 hidden=4 epochs=1 precision=float32"
    settings += (
        " optimizer=adam learning_rate=0.02 batch_size=6"  # so that the members have opinions
    )
    files = (f"TRAIN={sample}/train.jsonl", f"DEV={sample}/dev.jsonl")
    options = ("CONFIG=demo", "ENCODER=none", "LIMIT=300", f"SET={settings}")
    result = make(home, "ensemble", "SEEDS=2", *files, *options)
    assert result.returncode == 0, result.stderr
    return home / json.loads(result.stdout)["run"]


@pytest.fixture(scope="module")
def members(ensemble):
    return sorted(ensemble.with_name("train-ensemble-members").glob("[0-9]"))


def test_an_ensemble_is_the_calibrated_mean_of_its_members(ensemble, members, tmp_path):
    first, second = map(probabilities, members)
    assert np.abs(first - second).max() > 1e-3
    temperature = Run.open(ensemble).facts["results"]["temperature"]
    expected = softmax(np.log(first + second) / temperature, 1)
    with load(ensemble, precision="float32") as predictor:
        answers = [list(a["probabilities"].values()) for a in predictor.predict(PAIRS)]
        assert predictor.explain(*PAIRS[0]).premise_weights.sum() == pytest.approx(1)
        predictor.model.save(tmp_path / "model.keras")
    assert_allclose(answers, expected, atol=1e-5)
    assert_allclose(probabilities(ensemble, precision="auto"), expected, atol=0.03)  # its graph
    again = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_equal(again.get_weights(), predictor.model.get_weights())


def assert_serves_alike(folder, tmp_path):
    export_saved_model(Run.open(folder), tmp_path / "served")
    inputs = {}
    for side, texts in zip(("premise", "hypothesis"), zip(*PAIRS, strict=True), strict=True):
        tagged = tag_with_cache(Run.open(folder).config.annotator, texts)
        for name, rows in zip(
            ("tokens", "lemmas", "pos", "ner"), zip(*tagged, strict=True), strict=True
        ):
            inputs[f"{side}_{name}"] = [[*row, *[""] * (14 - len(row))] for row in rows]
    if Run.open(folder).config.is_plain:  # a client that follows the manual
        inputs |= {name: [["O"] * 14] * 3 for name in inputs if name.endswith(("ner", "lemmas"))}
    script = """
import json, sys
sys.modules["dman_tf"] = sys.modules["data_prep"] = None
import tensorflow as tf
inputs = {name: tf.constant(rows) for name, rows in json.load(sys.stdin).items()}
model = tf.saved_model.load("served")
answer = model.signatures["serving_default"](**inputs)
print(json.dumps([answer["probabilities"].numpy().tolist(), answer["label"].numpy()[0].decode()]))
"""
    result = run(sys.executable, "-c", script, input=json.dumps(inputs), cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    (served, label), expected = json.loads(result.stdout), probabilities(folder)
    assert_allclose(served, expected, atol=1e-5)
    assert label == Run.open(folder).config.labels[expected[0].argmax()]
    return inputs, expected


def test_an_exported_ensemble_serves_without_this_package(ensemble, tmp_path):
    assert_serves_alike(ensemble, tmp_path)


def test_an_export_reads_tags_and_lemmas_as_the_model_does(english_spacy, tmp_path):
    config = STEADY.replace(annotator=english_spacy)
    data = prepare(config, [(*PAIRS[0], "neutral")])
    model = scrambled(config, lambda c: build_dman(c, data.vocabulary))
    save(model, data.vocabulary, tmp_path / "run")
    inputs, expected = assert_serves_alike(tmp_path / "run", tmp_path)
    export_onnx(Run.open(tmp_path / "run"), tmp_path / "onnx", "float32")
    session = onnxruntime.InferenceSession(tmp_path / "onnx/model.onnx")
    assert_allclose(session.run(None, inputs)[0], expected, atol=1e-5)


def test_fine_tuning_starts_where_the_model_was_and_gains_new_words(tmp_path):
    (tmp_path / "vectors.txt").write_text("a 1 0\ndog 0 1\nzebu 2 3\n")
    config = STEADY.replace(
        annotator="spacy:blank", word_vectors=tmp_path / "vectors.txt", common_words=0
    )
    old = prepare(config, [("a dog", "dog", "neutral")])
    model = scrambled(config, lambda c: build_dman(c, old.vocabulary))
    save(model, old.vocabulary, tmp_path / "old")

    config = fine_tuning(tmp_path / "old").replace(precision="float32")
    data = prepare(config, [("a zebu", "Zebu!", "entailment")], same=[("a dog", "dog buzz!")])
    assert data.vocabulary.words == ["a", "dog", "zebu"]
    assert_allclose(data.vocabulary.word_vectors[-1], [2, 3])
    tuned = build_dman(config, data.vocabulary)
    before = probabilities(tmp_path / "old", [("a dog", "dog buzz!")])
    assert_allclose(tuned(data.batcher("same").inputs(np.arange(1))), before, atol=1e-6)
    with pytest.raises(InputError, match="the vocabulary that prepare"):
        build_dman(config, prepare(config.replace(init=""), [("zebu", "a", "neutral")]).vocabulary)


def test_a_three_way_model_is_scored_on_and_tuned_to_two_labels(members, sample, tmp_path):
    rows = map(json.loads, (sample / "test.jsonl").read_text().splitlines())
    rows = [(r["sentence1"], r["sentence2"], r["gold_label"] == "entailment") for r in rows]
    file = tmp_path / "mine.tsv"
    file.write_text("".join(f"{p}\t{h}\t{'entails' if yes else 'neutral'}\n" for p, h, yes in rows))
    report = json.loads(dman("evaluate", "--model", members[0], file, "--json").stdout)
    says_yes = probabilities(members[0], [row[:2] for row in rows]).argmax(1) == 0
    assert report["accuracy"] == pytest.approx(np.mean(says_yes == [r[2] for r in rows]), abs=0.01)

    result = dman("train", "--init", members[0], "--train", file, "--dev", file, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert Run.open(tmp_path / "runs/mine").facts["labels"] == ["entailment", "not_entailment"]


def test_explain_gives_the_matrix_of_equation_6():
    model = scrambled(STEADY.replace(encoder="none"))
    [pair], w = random_pairs(1, 3), weights_of(model)

    def encoded(side):
        tokens = [oracle.representation(w, model.config, side, t) for t in range(len(side["pos"]))]
        return np.hstack(oracle.bilstm(w, "encoding", tokens))

    p, u = map(encoded, pair)
    expected = [[w["attention/v1"][:24] @ np.concatenate([a, b, a * b]) for b in u] for a in p]
    assert_allclose(
        model.intermediates(padded([pair, *random_pairs(1, 5, 12)]))["A"][0, : len(p), : len(u)],
        expected,
        atol=1e-5,
    )

"""The models as Keras users drive them."""

import re
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from dman_tf import Config, InputError, build_dman, build_dmp, load, prepare, prepare_markers, save
from dman_tf.layers.attention import SimilarityAttention
from dman_tf.models.keras_private import check_hooks
from dman_tf.runs.folder import Run
from tests.dman_tf.tiny import (
    STEADY,
    TINY,
    padded,
    random_pairs,
    random_targets,
    scrambled,
    weights_of,
)


def test_the_papers_model_builds_and_summarises_with_no_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, lines = build_dman(Config()), []
    model.summary(print_fn=lambda text, **_: lines.append(text))

    def bilstm(width):
        return 2 * 1200 * (width + 300 + 1)

    tables = 256 * 8 + 40 * 100 + 100 + 64 * 30 + 32 * 10
    rest = 4200 + 2400 * 300 + 300 + 2 * 600 + 3000 * 3 + 3
    assert f"Trainable params: {2 * bilstm(300) + bilstm(443) + tables + rest:,}" in "".join(lines)
    assert re.search(r"encoding \(BiLSTM\) +. \(None, None, 600\)", "".join(lines))
    assert "?" not in "".join(lines)
    optimizer = model.optimizer
    assert isinstance(optimizer, keras.optimizers.Adadelta)
    assert (float(optimizer.learning_rate), optimizer.rho, optimizer.epsilon) == pytest.approx(
        (0.6, 0.95, 1e-8)
    )


@pytest.mark.parametrize("unset", [{"word_vectors": "glove"}, {"encoder": ""}])
def test_nothing_trains_on_what_was_not_asked_for(unset, tmp_path):
    build_dman(TINY.replace(**unset)).save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    with pytest.raises(InputError, match="by name"):
        model.fit(padded(random_pairs(2)), np.array([0, 1]))


def test_fit_with_callbacks_then_load_in_a_new_process(tmp_path):
    inputs, (targets, _) = padded(random_pairs(12)), random_targets(12)
    model, path = (
        scrambled(TINY.replace(optimizer="adam", learning_rate=0.02)),
        tmp_path / "m.keras",
    )
    before = model.evaluate(inputs, targets, verbose=0, return_dict=True)
    callbacks = [keras.callbacks.ModelCheckpoint(path)]
    model.fit(inputs, targets, 5, 4, 0, callbacks, validation_data=(inputs, targets))
    after = model.evaluate(inputs, targets, verbose=0, return_dict=True)
    probabilities = model.predict(inputs, verbose=0)
    assert after["loss"] < before["loss"]
    assert after["accuracy"] == pytest.approx(np.mean(probabilities.argmax(1) == targets["label"]))

    np.savez(tmp_path / "inputs", **inputs)
    script = (
        "import dman_tf, keras, numpy as np; model = keras.saving.load_model('m.keras');"
        "inputs = dict(np.load('inputs.npz')); before = model(inputs);"
        "model.train_step((inputs, np.zeros(12, int))); np.save('out', [before, model(inputs)])"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    model.train_step((inputs, np.zeros(12, int)))  # the optimiser and the step came along too
    assert_allclose(np.load(tmp_path / "out.npy"), [probabilities, model(inputs)], atol=1e-5)


def test_keras_traces_once_for_all_sizes_and_lengths(monkeypatch):
    model, traces = scrambled(build=build_dmp), []
    logits = model.logits
    monkeypatch.setattr(model, "logits", lambda *arguments: traces.append(1) or logits(*arguments))
    for size in (2, 3, 5):
        inputs = padded(random_pairs(size, size, size), model.SIDES)
        expected = tf.nn.softmax(logits(inputs, False))
        assert_allclose(model.predict(inputs, verbose=0), expected, atol=2e-6)
    assert len(traces) == 1


def test_a_users_own_loss_and_metrics_are_honoured():
    model, inputs, labels = scrambled(), padded(random_pairs(4)), np.array([0, 1, 2, 1])
    model.compile("sgd", "sparse_categorical_crossentropy", metrics=["sparse_categorical_accuracy"])
    probabilities = model(inputs).numpy()
    logs = model.train_step((inputs, labels))
    assert_allclose(logs["loss"], -np.log(probabilities[range(4), labels]).mean(), rtol=1e-5)
    assert logs["sparse_categorical_accuracy"] == np.mean(probabilities.argmax(1) == labels)


def test_class_weights_and_regularisers_count_and_unlabelled_pairs_do_not():
    model, inputs = scrambled(STEADY.replace(only_encoder=True), seed=2), padded(random_pairs(4))
    targets = random_targets(4)[0] | {"label": np.array([0, 1, 2, 1])}
    model.classifier.kernel.regularizer = keras.regularizers.L2(0.1)
    model.optimizer.learning_rate = 0.0
    losses = model.pair_losses(model.logits(inputs, False), targets, False).numpy()
    penalty = 0.1 * np.sum(model.classifier.kernel.numpy() ** 2)
    for data in ([inputs, targets], [tf.data.Dataset.from_tensors((inputs, targets))]):
        history = model.fit(*data, class_weight={1: 5}, verbose=0, shuffle=False).history
        assert history["loss"][0] == pytest.approx(np.mean(losses * [1, 5, 1, 5]) + penalty, 1e-5)
    logs = model.evaluate(inputs, targets | {"label": np.array([0, -1, 2, -1])}, verbose=0)
    assert logs[0] == pytest.approx(losses[::2].mean() + penalty, 1e-5)


def test_a_layer_that_is_frozen_stays_as_it_is_even_between_fits():
    model = scrambled(STEADY.replace(only_encoder=True, optimizer="adam", averaging=0.1))
    batch = (padded(random_pairs(4)), np.array([0, 1, 2, 1]))
    for trainable in (True, False):
        model.encoder.trainable, before = trainable, weights_of(model)
        model.fit(*batch, verbose=0)
        changed = {n.split("/")[0] for n, w in weights_of(model).items() if (w != before[n]).any()}
        assert changed == {"step", "classifier", *["encoder"] * trainable}


def test_a_keras_without_our_hooks_is_refused():
    with pytest.raises(ImportError, match="_maybe_symbolic_build"):
        check_hooks(keras.Layer)


def test_weights_trained_on_one_kernel_load_on_the_other(tmp_path):
    packed, stock = scrambled(), build_dman(STEADY.replace(kernel="padded"))
    packed.save_weights(tmp_path / "m.weights.h5")
    stock.load_weights(tmp_path / "m.weights.h5")
    inputs = padded(random_pairs(4))
    assert_allclose(stock(inputs), packed(inputs), atol=2e-6)


def test_an_attention_made_of_unnamed_stock_layers_is_stored_whole(tmp_path, monkeypatch):
    class Projected(SimilarityAttention):
        def build(self, input_shape):
            self.query, self.key = keras.layers.Dense(3), keras.layers.Dense(3)
            self.query.build(input_shape)
            self.key.build(input_shape)

        def similarities(self, p, u, r_p, r_h):
            return tf.matmul(self.query(p), self.key(u), transpose_b=True)

    monkeypatch.setattr("dman_tf.models.dman.SimilarityAttention", Projected)
    stored, other, inputs = scrambled(), scrambled(seed=1), padded(random_pairs(4))
    run = Run(tmp_path, STEADY, {})
    run.write_weights(stored.stored_weights())
    run.read_weights(other.stored_weights())
    assert_allclose(other(inputs), stored(inputs))


def test_from_raw_pairs_to_an_encoder_to_a_run_folder(sample, tmp_path):
    config = Config.named("demo").replace(word_vectors=sample / "vectors.txt", precision="float32")
    rows = [line.split("\t") for line in (sample / "markers.tsv").read_text().splitlines()]
    markers = prepare_markers(config, rows[:2000], dev=rows[2000:])
    dmp = build_dmp(config, markers.vocabulary)
    dmp.fit(markers.dataset("train"), epochs=2, verbose=0, shuffle=False)
    assert dmp.evaluate(markers.dataset("dev"), verbose=0, return_dict=True)["accuracy"] > 0.8
    save(dmp, markers.vocabulary, tmp_path / "encoder")

    config = config.replace(encoder=tmp_path / "encoder")
    new = [
        ("A dog is running in the park.", "The animal is " + verb) for verb in ("moving.", "lying")
    ]
    data = prepare(config, sample / "train.jsonl", dev=sample / "dev.jsonl", new=new)
    model = build_dman(config, data.vocabulary)
    for ours, theirs in zip(model.encoder.weights, dmp.encoder.weights, strict=True):
        assert np.array_equal(ours, theirs)
    model.fit(data.dataset("train"), epochs=2, verbose=0, shuffle=False)
    assert not np.array_equal(model.encoder.weights[0], dmp.encoder.weights[0])
    assert model.evaluate(data.dataset("dev"), verbose=0, return_dict=True)["accuracy"] > 0.8

    save(model, data.vocabulary, tmp_path / "run")
    with load(tmp_path / "run", precision="float32") as predictor:
        answers = [list(answer["probabilities"].values()) for answer in predictor.predict(new)]
    assert_allclose(answers, model.predict(data.dataset("new"), verbose=0), atol=1e-5)


def test_importing_and_building_change_no_global_setting():
    script = """
import os, random, keras, numpy as np, tensorflow as tf
def settings():
    threads = tf.config.threading
    return (dict(os.environ), random.getstate(), np.random.get_state()[1].tolist(),
            threads.get_intra_op_parallelism_threads(), threads.get_inter_op_parallelism_threads(),
            keras.config.dtype_policy().name, tf.config.optimizer.get_experimental_options())
before = settings()
from dman_tf import Config, build_dman, load, prepare
build_dman(Config(hidden=4, common_words=5))
assert settings() == before
import sys
assert not {"torch", "spacy", "stanza"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)

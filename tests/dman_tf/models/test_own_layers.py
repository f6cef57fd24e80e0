"""A user's own attention, pooling and head."""

import json
import shutil
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from dman_tf import DMAN, InputError, build_dman, prepare, save, train
from dman_tf.runs.folder import Run
from dman_tf.runs.restoring import restore
from tests.dman_tf import oracle
from tests.dman_tf.tiny import STEADY, TINY, padded, random_pairs, scrambled, weights_of

BLANK = TINY.replace(annotator="spacy:blank")
ROWS = [("a dog runs", "a cat", "neutral"), ("a cat", "it runs far", "entailment")]


@keras.saving.register_keras_serializable("tests")
class Dot(keras.layers.Layer):
    def __init__(self, rate=0.0, **options):
        super().__init__(**options)
        self.dropout = keras.layers.Dropout(rate, seed=1)

    def call(self, p, u, p_mask, u_mask, r_p, r_h):
        a = self.dropout(tf.matmul(p, u, transpose_b=True))
        return a @ u, tf.matmul(a, p, transpose_a=True)


@keras.saving.register_keras_serializable("tests")
class Mean(keras.layers.Layer):
    def call(self, p, u, p_mask, u_mask):
        def mean(x, mask):
            return tf.reduce_sum(x, 1) / tf.reduce_sum(tf.cast(mask, "float32"), 1, keepdims=True)

        return mean(p, p_mask), mean(u, u_mask)


@keras.saving.register_keras_serializable("tests")
class Deep(keras.layers.Layer):
    def __init__(self, width, **options):
        super().__init__(**options)
        dense = [
            keras.layers.Dense(n, kernel_initializer=keras.initializers.HeNormal(n))
            for n in (width, 3)
        ]
        self.stack = keras.Sequential([dense[0], keras.layers.Dropout(0.5, seed=2), dense[1]])

    def call(self, features):
        self.add_loss(tf.constant(100.0))
        return self.stack(features)


pytestmark = pytest.mark.filterwarnings("ignore:`build..` was called on layer")


def test_own_layers_see_what_the_papers_do_and_are_told_of_training():
    own = {"attention": Dot(0.5), "pooling": Mean()}
    model, pairs = scrambled(build=lambda c: build_dman(c, layers=own)), random_pairs(5)
    uniform = dict.fromkeys(("pooling/v2", "pooling/v3"), np.zeros((8, 1)))
    config = STEADY.replace(similarity="dot")
    expected = [oracle.dman(weights_of(model) | uniform, config, *pair) for pair in pairs]
    assert_allclose(model(padded(pairs, extra=2)), expected, atol=2e-6)
    assert np.abs(model(padded(pairs), training=True) - expected).max() > 1e-4


def test_an_own_layers_loss_counts_and_it_survives_resuming_and_loading(tmp_path):
    def trained(folder, epochs):
        config = BLANK.replace(only_encoder=True, epochs=epochs, optimizer="adam")
        return train(config, ROWS, ROWS[:1], out=tmp_path / folder, layers={"head": Deep(5)})

    whole, _, resumed = trained("whole", 2), trained("cut", 1), trained("cut", 2)
    assert whole.metrics()[0]["loss"] == pytest.approx(100, abs=2)
    np.testing.assert_equal(*(run.read_arrays("checkpoint.npz")[0] for run in (whole, resumed)))
    with pytest.raises(InputError, match="other layers"):
        train(whole.config, ROWS, ROWS[:1], out=whole.folder, layers={"head": Deep(6)})

    model, inputs = restore(whole), prepare(BLANK, ROWS).batcher("train").inputs(np.arange(2))
    save(model, whole.vocabulary, tmp_path / "saved")
    model.save(tmp_path / "model.keras")
    for again in (
        restore(Run.open(tmp_path / "saved")),
        keras.saving.load_model(tmp_path / "model.keras"),
    ):
        assert_allclose(again(inputs), model(inputs), atol=1e-6)

    folder = shutil.copytree(whole.folder, tmp_path / "hostile")
    description = json.loads((folder / "run.json").read_text())
    for change, message in (
        ({"class": "os>system"}, "code is not stored"),
        ({"arguments": {"width": {"module": "os", "class_name": "system"}}}, "numbers, text"),
    ):
        layers = {"head": description["own_layers"]["head"] | change}
        (folder / "run.json").write_text(json.dumps(description | {"own_layers": layers}))
        with pytest.raises(InputError, match=message):
            restore(Run.open(folder))


def test_a_run_of_format_3_opens_with_its_own_layers():
    folder = Path(__file__).parents[1] / "format_3"
    model = restore(Run.open(folder / "own_layers"))
    expected = json.loads((folder / "expected.json").read_text())["own_layers"]
    inputs = tf.nest.map_structure(lambda a: a.clip(max=2), padded(random_pairs(2)))
    assert_allclose(model(inputs), expected, atol=1e-5)


def test_what_could_not_be_loaded_again_is_not_saved(tmp_path):
    vocabulary = prepare(BLANK, ROWS).vocabulary
    with pytest.raises(InputError, match="layers="):
        save(type("Deeper", (DMAN,), {}).of(BLANK, vocabulary), vocabulary, tmp_path / "run")
    with pytest.raises(InputError, match="register_keras_serializable"):
        save(
            build_dman(BLANK, vocabulary, {"head": keras.layers.Dense(3)}),
            vocabulary,
            tmp_path / "run",
        )
    assert not (tmp_path / "run").exists()
    with pytest.raises(InputError, match=r"head needs \[\(2, 3\)\]"):
        build_dman(BLANK, layers={"head": keras.layers.Dense(4)})

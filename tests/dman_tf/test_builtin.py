"""The model that comes with the package."""

import json
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from data_prep.readers.files import InputFile
from data_prep.readers.labels import LABELS, TWO_WAY
from data_prep.readers.nli import read_labelled_pairs
from dman_tf import DMAN, Config, fine_tuning, load, prepare, train
from dman_tf.commands.arguments import dispatch, parse_arguments
from dman_tf.graphs.runtime import onnxruntime
from dman_tf.runs.folder import BUILTIN_FOLDER, Run
from experiments.builtin.materials import SUITES
from tests.shell import ROOT, dman

DENIED = ("Phone support is not included.", "Phone support is included.")
CLAIMS = read_labelled_pairs(InputFile(SUITES["dev"]))
TEXTS = [(pair.premise, pair.hypothesis) for pair in CLAIMS]


@pytest.fixture(scope="module")
def model():
    with load() as loaded:
        yield loaded


def probabilities(predictor, pairs=TEXTS):
    return np.array([list(each["probabilities"].values()) for each in predictor.predict(pairs)])


def test_it_is_small_and_names_no_file_of_the_machine_that_made_it():
    assert sum(file.stat().st_size for file in BUILTIN_FOLDER.iterdir()) <= 20_000_000
    assert "/" not in (BUILTIN_FOLDER / "run.json").read_text()


def test_it_answers_when_no_model_is_named_and_a_users_run_keeps_its_name(tmp_path):
    pair = ("--premise", DENIED[0], "--hypothesis", DENIED[1])
    unnamed, named = (dman("predict", *m, *pair, cwd=tmp_path) for m in ([], ["--model=builtin"]))
    assert (json.loads(unnamed.stdout)["label"], unnamed.stderr) == ("contradiction", "")
    assert named.stdout == unnamed.stdout
    assert not list(tmp_path.iterdir())
    shutil.copytree(BUILTIN_FOLDER, tmp_path / "builtin")
    (tmp_path / "builtin/vocabulary.json").write_text("{}")
    assert "damaged" in dman("predict", "--model=builtin", *pair, cwd=tmp_path).stderr
    assert dman("predict", *pair, cwd=tmp_path).stdout == unnamed.stdout


@pytest.mark.parametrize("name", SUITES)
def test_the_model_card_has_its_scores_on_everyday_claims(model, name):
    card = (ROOT / "docs/builtin.md").read_text().splitlines()
    [row] = [line for line in card if line.startswith(f"| [`everyday-{name}.tsv`]")]
    report = model.evaluate(SUITES[name])
    kinds = [report["genres"][kind] for kind in ("negation", "number", "name", "opposite")]
    for cell, scores in zip(row.split("|")[-6:-1], [*kinds, report], strict=True):
        # Another processor may round a near tie the other way.
        assert float(cell) / 100 == pytest.approx(scores["accuracy"], abs=1.1 / scores["pairs"])


def test_its_graph_its_keras_model_and_its_export_agree(model, tmp_path):
    with load(precision="float32") as exact:
        assert isinstance(exact.model, DMAN) and exact.model.encoder
        assert_allclose(probabilities(model), probabilities(exact), atol=0.08)
    dispatch(parse_arguments(["dman", "export", "--format=onnx", f"--out={tmp_path / 'onnx'}"]))
    file = tmp_path / "onnx/model.onnx"
    assert file.stat().st_size < 20_000_000
    request = dict(zip(("premise", "hypothesis"), map(list, zip(*TEXTS, strict=True)), strict=True))
    [exported] = onnxruntime.InferenceSession(file).run(None, request)
    assert_allclose(exported, probabilities(model), atol=5e-3)


def test_it_is_fine_tuned_to_two_labels_with_no_download_and_starts_as_good(
    model, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    rows = [(*texts, TWO_WAY[pair.label > 0]) for texts, pair in zip(TEXTS, CLAIMS, strict=True)]
    run = train(fine_tuning("builtin").replace(epochs=1), rows[::2], rows[1::2], out="tuned")
    collapsed = model.evaluate(rows[1::2])["accuracy"]
    assert run.results["dev_accuracy_before"] == pytest.approx(collapsed, abs=0.04)
    assert [path.name for path in tmp_path.glob("[a-z]*")] == ["tuned"]
    assert (tmp_path / "tuned/word_vectors.npy").stat().st_size < 14_000_000

    # Its heirs have their own copy of the word vectors.
    monkeypatch.setattr("dman_tf.data.word_vectors.BUILTIN_FOLDER", tmp_path / "gone")
    vectors = prepare(fine_tuning(run), rows).vocabulary.word_vectors
    assert_array_equal(vectors, Run.open(BUILTIN_FOLDER).vocabulary.word_vectors)


def test_its_word_vectors_serve_a_new_model():
    config = Config(word_vectors="builtin", annotator="plain", encoder="none", common_words=10)
    new = prepare(config, [(*DENIED, label) for label in LABELS]).vocabulary
    old = Run.open(BUILTIN_FOLDER).vocabulary
    rows = [each.word_vectors[each.word_ids(["Phone", "included"])] for each in (new, old)]
    assert_array_equal(*rows)
    assert rows[0].any() and len(new.words) < 20

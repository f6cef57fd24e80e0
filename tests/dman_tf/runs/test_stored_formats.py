"""Files written in each format must open whole in every later release. Never write them again."""

import json
import shutil
from pathlib import Path

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from data_prep.annotators.names import installed_version
from dman_tf import InputError, build_dman, load, prepare, save
from dman_tf.commands.arguments import dispatch, parse_arguments
from dman_tf.runs.folder import CHECKPOINT, Run
from dman_tf.runs.restoring import restore
from dman_tf.training.history import History
from dman_tf.training.resuming import earlier_run
from tests.dman_tf.tiny import TINY, padded, random_pairs, scrambled

STORED = Path(__file__).parents[1] / "format_1"
LATER = STORED.with_name("format_2")
THIRD = STORED.with_name("format_3")
LATEST = STORED.with_name("format_4")


def expected(folder):
    return json.loads((folder / "expected.json").read_text())


@pytest.mark.filterwarnings("ignore:.*was trained on the tags of")
@pytest.mark.parametrize(
    "folder", [STORED / "run", LATER / "run", LATER / "ensemble", THIRD / "run", LATEST / "run"]
)
def test_a_run_predicts_as_it_did(folder):
    known = expected(folder.parent)
    with load(folder, precision="float32") as predictor:
        answers = [list(a["probabilities"].values()) for a in predictor.predict(known["pairs"])]
    assert_allclose(answers, known[folder.name], atol=1e-5)


def test_a_stored_graph_predicts_as_it_did(caplog):
    known = expected(LATEST)
    with load(LATEST / "run") as predictor:
        answers = [list(a["probabilities"].values()) for a in predictor.predict(known["pairs"])]
    assert_allclose(answers, known["graph"], atol=1e-3)
    assert "TensorFlow" not in caplog.text


@pytest.mark.parametrize(
    ("folder", "annotator"), [(LATER, "stanza:default"), (THIRD, "stanza"), (LATEST, "plain")]
)
def test_fast_means_the_annotator_that_it_meant_when_a_run_began(folder, annotator, monkeypatch):
    asked = []
    monkeypatch.setattr("dman_tf.training.stages.train", lambda config, **_: asked.append(config))
    command = ["dman", "train", "--dataset=snli", "--config=fast", f"--out={folder / 'run'}"]
    for flags in ([], ["--restart"]):
        dispatch(parse_arguments(command + flags))
    assert [config.annotator for config in asked] == [annotator, "plain"]


@pytest.mark.parametrize("folder", [LATER, THIRD, LATEST])
def test_a_checkpoint_with_averaged_weights_loads_whole(folder):
    run = Run.open(folder / "run")
    state = build_dman(run.config, run.vocabulary).training_state()
    assert History(**run.read_weights(state, CHECKPOINT)).step == 3
    with np.load(run.folder / CHECKPOINT) as arrays:
        assert set(arrays) == {"state", *state}


def test_an_encoder_and_a_checkpoint_load_whole():
    run = Run.open(STORED / "run", "dman")
    model = build_dman(run.config.replace(encoder=STORED / "encoder"), run.vocabulary)
    with np.load(STORED / "encoder/weights.npz") as arrays:
        assert_array_equal(
            model.encoder.weights[0], arrays["encoder/bilstm/forward/lstm_cell/kernel"]
        )
    assert run.read_weights(model.training_state(), CHECKPOINT)["step"] == 3
    assert model.optimizer.iterations.numpy() == 3
    with np.load(STORED / "run" / CHECKPOINT) as arrays:
        assert {*arrays, "temperature"} == {"state", *model.training_state()}


@pytest.mark.parametrize("folder", [STORED, LATER, THIRD, LATEST])
def test_a_keras_file_predicts_as_it_did(folder):
    model = keras.saving.load_model(folder / "model.keras")
    assert_allclose(model(padded(random_pairs(2))), expected(folder)["keras"], atol=1e-5)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("run.json", '{"format": 99}', "newer dman_tf"),
        ("run.json", "{", "damaged"),
        ("weights.npz", "PK", "damaged"),
        ("word_vectors.npy", "", "damaged"),
    ],
)
def test_a_newer_or_damaged_run_is_refused(tmp_path, name, content, message):
    shutil.copytree(STORED / "run", tmp_path / "run")
    (tmp_path / "run" / name).write_text(content)
    with pytest.raises(InputError, match=message):
        load(tmp_path / "run")


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """Two runs with the same settings and vocabulary."""
    home, config = tmp_path_factory.mktemp("twins"), TINY.replace(annotator="spacy:blank")
    vocabulary = prepare(config, [("a dog", "a cat", "neutral")]).vocabulary
    for seed in range(2):
        save(
            scrambled(config, lambda c: build_dman(c, vocabulary), seed),
            vocabulary,
            home / f"{seed}",
        )
    return home / "0", home / "1"


@pytest.mark.parametrize("name", ["weights.npz", "run.json", "word_vectors.npy"])
def test_a_file_of_another_run_is_refused(twins, tmp_path, name):
    folder = shutil.copytree(twins[0], tmp_path / "run")
    shutil.copy(twins[1] / name, folder)
    if name.endswith("npy"):
        np.save(folder / name, np.load(folder / name)[::-1].copy())
    with pytest.raises(InputError, match="damaged"):
        restore(Run.open(folder))


def test_so_far_as_can_be_told_in_an_older_format_too(tmp_path):
    folder = shutil.copytree(LATER / "run", tmp_path / "run")
    np.savez(folder / "weights.npz", **dict(np.load(LATER / "run/weights.npz")) | {"step": 7})
    with pytest.raises(InputError, match="another run"):
        restore(Run.open(folder))
    np.save(folder / "word_vectors.npy", 0 * np.load(folder / "word_vectors.npy"))
    with pytest.raises(InputError, match="zeros"):
        restore(Run.open(folder))


def test_an_older_run_keeps_the_stanza_package_that_it_had(tmp_path):
    folder = shutil.copytree(LATER / "run", tmp_path / "run")
    (folder / "run.json").write_text(
        (folder / "run.json").read_text().replace("spacy:blank", "stanza")
    )
    run = Run.open(folder)
    assert run.config.annotator == run.facts["annotator"]["name"] == "stanza:default"


def test_a_run_of_format_2_resumes_by_its_old_command_under_its_old_reading(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(LATER / "resumed", tmp_path / "home"))
    description = Path("run/run.json")
    description.write_text(
        description.read_text().replace("spacy 3.8.21", installed_version("spacy:blank"))
    )
    command = (
        "dman train --train pairs.tsv --dev pairs.tsv --annotator spacy:blank --encoder random "
        "--set word_vectors=random,hidden=4,word_dim=6,char_dim=3,char_filters=5,pos_dim=3,"
        "ner_dim=2,batch_size=2 --out run --set"
    )
    for epochs in (2, 3):  # the second time, it has been written in today's format
        dispatch(parse_arguments([*command.split(), f"epochs={epochs}"]))
    ours, _ = Run.open(Path("run")).read_arrays(CHECKPOINT)
    with np.load("after_3_epochs.npz") as theirs:
        for name in ours.keys() - {"temperature"}:
            assert_allclose(ours[name], theirs[name], atol=1e-6, err_msg=name)


def test_an_unfinished_run_of_format_1_is_taken_up_unless_settings_differ(tmp_path):
    folder = shutil.copytree(STORED / "run", tmp_path / "run")
    config = Run.open(folder).config
    assert earlier_run(folder, "dman", config, {"train file": "any"}).has_checkpoint
    with pytest.raises(InputError, match="seed was 0 and is now 1"):
        earlier_run(folder, "dman", config.replace(seed=1), {})
    with np.load(folder / CHECKPOINT) as arrays:
        assert History(**json.loads(str(arrays["state"]))).best["step"] == 1


@pytest.mark.parametrize(
    ("annotator", "message"),
    [
        ("spacy:numpy", "not installed; run: .*spacy download"),
        ("spacy:{}/tagger", "if you trust it"),
    ],
)
def test_a_run_cannot_have_code_loaded_as_its_annotator(tmp_path, annotator, message):
    folder = shutil.copytree(STORED / "run", tmp_path / "run")
    (folder / "tagger").mkdir()
    description = (folder / "run.json").read_text().replace("spacy:blank", annotator.format(folder))
    (folder / "run.json").write_text(description)
    with pytest.raises(InputError, match=message):
        load(folder)


def test_pickled_arrays_are_never_opened(tmp_path):
    folder = shutil.copytree(STORED / "run", tmp_path / "run")
    np.save(folder / "word_vectors.npy", np.array([{}], object))
    with pytest.raises(InputError, match="damaged"):
        load(folder)

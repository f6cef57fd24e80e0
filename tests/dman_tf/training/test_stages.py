"""`train`, `pretrain` and `prepare`, as they are called from Python."""

import keras
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from data_prep.readers.labels import LABELS, TWO_WAY
from dman_tf import (
    Config,
    InputError,
    build_dman,
    fine_tuning,
    load,
    prepare,
    prepare_markers,
    pretrain,
    save,
    train,
)
from dman_tf.commands.arguments import dispatch, parse_arguments
from dman_tf.runs.folder import Run

SMALL = {"hidden": 4, "limit": 100, "only_encoder": True, "epochs": 2, "dmp_epochs": 1}


@pytest.fixture(scope="module")
def config(sample):
    return Config.named("demo").replace(
        word_vectors=sample / "vectors.txt", encoder="random", **SMALL
    )


@pytest.fixture(scope="module")
def frames(sample):
    return {name: pd.read_json(sample / f"{name}.jsonl", lines=True) for name in ("train", "dev")}


def command(*words):
    dispatch(parse_arguments(["dman", *map(str, words)]))


def weights(folder):
    return Run.open(folder).read_arrays()[0]


def test_python_and_the_commands_give_the_same_weights(config, frames, sample, tmp_path):
    rows = [line.split("\t") for line in (sample / "markers.tsv").read_text().splitlines()]
    encoder, seen = pretrain(config, rows, tmp_path / "encoder"), []
    watch = keras.callbacks.LambdaCallback(on_epoch_end=lambda *call: seen.append(call))
    run = train(config.replace(encoder=encoder), **frames, out=tmp_path / "run", callbacks=[watch])
    assert [(n, logs["val_accuracy"]) for n, logs in seen] == [
        (n, entry["dev_accuracy"]) for n, entry in enumerate(run.metrics())
    ]
    assert run.results["dev"]["accuracy"] == max(logs["val_accuracy"] for _, logs in seen)

    shared = ["--config=demo", f"--set=word_vectors={config.word_vectors} hidden=4 limit=100"]
    command(
        "pretrain",
        *shared,
        "--set=epochs=1",
        f"--corpus={sample}/markers.tsv",
        "--out",
        tmp_path / "a",
    )
    shared += ["--set=only_encoder=true epochs=2", f"--encoder={tmp_path / 'a'}"]
    command("train", *shared, "--dataset", sample, "--out", tmp_path / "b")
    np.testing.assert_equal(weights(tmp_path / "b"), weights(run.folder))


def test_a_run_says_why_it_stopped_and_trains_on_when_asked(config, frames, tmp_path):
    stuck = config.replace(learning_rate=1e-12, epochs=8, patience_epochs=1)
    steps = []
    for changes in ({}, {}, {"epochs": 30}, {"epochs": 30, "patience_epochs": 2}):
        run = train(stuck.replace(**changes), **frames, out=tmp_path / "run")
        assert "has not improved" in run.results["stopped_early"]
        steps.append(run.results["steps"])
    assert steps == [6, 6, 9, 15]


def test_a_callback_can_stop_a_run(config, frames, tmp_path):
    stopping = keras.callbacks.EarlyStopping(min_delta=99)
    run = train(config.replace(epochs=9), **frames, out=tmp_path / "run", callbacks=[stopping])
    assert (run.results["steps"], "callback" in run.results["stopped_early"]) == (6, True)


def test_fine_tuning_takes_its_labels_and_their_order_from_the_new_pairs(config, tmp_path):
    numbered = config.replace(numbered_labels=TWO_WAY[::-1])
    data = prepare(numbered, [("a dog", "a cat", 0), ("a cat", "a cat", 1)])
    model = build_dman(numbered, data.vocabulary)
    assert model.labels == TWO_WAY
    save(model, data.vocabulary, tmp_path / "two")
    with load(tmp_path / "two") as two, pytest.raises(InputError, match="numbered_labels"):
        two.evaluate([("a dog", "a cat", 0)])

    again = fine_tuning(tmp_path / "two")
    for label, labels in (
        ("contradiction", LABELS),
        ("neutral", TWO_WAY),
        ("not_entailment", TWO_WAY),
    ):
        tuned = build_dman(again, prepare(again, [("a dog", "a cat", label)]).vocabulary)
        assert tuned.labels == labels
    assert_allclose(tuned.classifier.kernel, model.classifier.kernel)


def test_prepare_does_what_the_commands_do(config, sample, tmp_path, caplog):
    (tmp_path / "snli").mkdir()
    (tmp_path / "snli/snli_1.0_train.jsonl").write_text((sample / "test.jsonl").read_text())
    rows = [("a dog", "a cat", "neutral"), ("a cat", "a dog", "-"), ("a fox", "a dog")]
    data = prepare(config.replace(data=tmp_path, snli_share=0.15), rows[:2], new=rows)
    assert len(np.concatenate(data.epoch_rows(data.batcher("train"), 0))) == 1 + 15
    assert data.splits["new"].labels.tolist() == [1, -1, -1]
    assert "1 of the 3 new pairs are training pairs too" in caplog.text

    markers = pd.DataFrame({"first": "A b.", "second": "C d.", "marker": ["but", "so"] * 90})
    splits = prepare_markers(config.replace(dmp_without="but"), markers, dev=markers).splits
    assert (set(splits["train"].labels), len(splits["dev"])) == ({4}, 90)
    assert len(prepare_markers(config, markers).splits["train"]) == 100


def test_one_file_is_enough_and_fine_tuning_never_ends_worse_than_it_began(
    config, frames, tmp_path
):
    class Unfinished(keras.callbacks.Callback):
        def on_train_end(self, logs=None):
            raise KeyboardInterrupt

    able = config.replace(limit=0, epochs=1, optimizer="adam", learning_rate=0.03)
    with pytest.raises(KeyboardInterrupt):
        train(able, frames["train"], out=tmp_path / "start", callbacks=[Unfinished()])
    start = Run.open(tmp_path / "start")
    assert not start.is_finished

    misleading = frames["train"].drop(columns="annotator_labels").assign(gold_label="contradiction")
    tuning = fine_tuning(start).replace(limit=1_000, labels=LABELS)
    run = train(tuning, misleading, frames["dev"], out=tmp_path / "tuned")
    before, after = (entry["dev_accuracy"] for entry in run.metrics())
    assert run.results["dev"]["accuracy"] == run.results["dev_accuracy_before"] == before > after
    for name, array in weights(start.folder).items():
        if name.startswith(("encoder", "classifier")):
            assert_allclose(weights(run.folder)[name], array)
    with pytest.raises(InputError, match="only one of them gives tags"):
        train(tuning.replace(annotator="spacy:blank"), misleading, out=tmp_path / "tagged")


def test_balance_evens_out_the_labels_in_training_and_in_the_score(config):
    rows = [(f"a {n}", "b", LABELS[0] if n < 90 else LABELS[2]) for n in range(100)]
    data = prepare(config.replace(balance=True), rows, dev=rows)
    epoch = np.concatenate(data.epoch_rows(data.batcher("train"), 0))
    labels = data.splits["train"].labels
    assert np.bincount(labels[epoch]).tolist() == [50, 0, 50]
    assert set(np.bincount(epoch, minlength=100)[labels == 2]) == {5}
    assert data.score("dev", np.tile([1, 0, 0], (100, 1))) == 0.5

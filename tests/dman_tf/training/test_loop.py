"""The loop: scoring, stopping, the schedule, resuming, and the run folder."""

import json
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

from dman_tf import Config, InputError, build_dman
from dman_tf.data.marker_job import MarkerJob
from dman_tf.data.nli_job import NliJob
from dman_tf.runs.folder import Run
from dman_tf.training.loop import MarkerTrainer, Trainer


@pytest.fixture(scope="module")
def config(sample):
    """The smallest model that has dropout, sampling and an optimiser: 3 steps an epoch."""
    return Config.named("demo").replace(
        word_vectors=sample / "vectors.txt",
        encoder="random",
        annotator="spacy:blank",  # `plain` would end each run by converting it
        only_encoder=True,
        hidden=4,
        limit=100,
    )


@pytest.fixture(scope="module")
def data(config, sample):
    return NliJob(config, str(sample)).prepare()


@pytest.fixture(scope="module")
def pretraining(config, sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "encoder"
    data = MarkerJob(config.replace(dmp_epochs=5), str(sample / "markers.tsv")).prepare()
    scripted(MarkerTrainer, data, [0.3, 0.5, 0.4, 0.45, 0.2, 0.0]).train(folder)
    return folder


def scripted(kind, data, scores, **changes):
    """A trainer whose dev scores are given. When they run out, it is interrupted."""
    trainer = kind(
        replace(data, config=data.config.replace(**changes)), tf.distribute.get_strategy()
    )
    trainer.snapshots, remaining = [], list(scores)

    def score(logits):
        if not remaining:
            raise KeyboardInterrupt
        trainer.snapshots.append(trainer.model.classifier.kernel.numpy())
        return remaining.pop(0)

    trainer.dev_score = score
    return trainer


def logged(folder, key):
    return [json.loads(line)[key] for line in (folder / "metrics.jsonl").read_text().splitlines()]


def stored(folder):
    with np.load(folder / "weights.npz") as arrays:
        return {name: arrays[name] for name in set(arrays) - {"state"}}


def test_the_best_is_kept_and_training_stops_when_dev_stalls(data, tmp_path):
    trainer = scripted(Trainer, data, [0.4, 0.6, 0.5, 0.6, 0.1], eval_steps=2, patience_epochs=1)
    results = trainer.train(tmp_path / "run")
    assert logged(tmp_path / "run", "step") == [2, 3, 4, 6]
    assert (results["best_step"], trainer.history.best["dev_accuracy"]) == (3, 0.6)
    assert "not improved for 3 steps" in results["stopped_early"]
    assert_array_equal(stored(tmp_path / "run")["classifier/kernel"], trainer.snapshots[1])
    assert "glove/table" not in stored(tmp_path / "run")


def test_a_stopped_run_goes_on_to_the_very_same_weights(data, tmp_path):
    settings = {"epochs": 2, "eval_steps": 2}
    scripted(Trainer, data, [0.1, 0.2, 0.3, 0.4], **settings).train(tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        scripted(Trainer, data, [0.1], **settings).train(tmp_path / "cut")
    cut = Run.open(tmp_path / "cut")
    scripted(Trainer, data, [0.2, 0.3, 0.4], **settings).train(cut.folder, cut)
    assert logged(tmp_path / "cut", "loss") == logged(tmp_path / "whole", "loss")
    for name, array in stored(tmp_path / "whole").items():
        assert_array_equal(stored(tmp_path / "cut")[name], array)


def test_pretraining_goes_on_from_within_an_epoch(config, sample, tmp_path):
    config = config.replace(dmp_epochs=1, dmp_batch_size=20, eval_steps=2)
    data = MarkerJob(config, str(sample / "markers.tsv")).prepare()
    with pytest.raises(KeyboardInterrupt):
        (cut := scripted(MarkerTrainer, data, [])).train(tmp_path / "run")
    with np.load(tmp_path / "run/checkpoint.npz") as checkpoint:
        assert 0 < checkpoint["step"] == 4 < cut.steps_per_epoch
    scripted(MarkerTrainer, data, [0.5, 0.5]).train(tmp_path / "run", Run.open(tmp_path / "run"))
    assert_array_equal(stored(tmp_path / "run")["classifier/kernel"], cut.model.classifier.kernel)


def test_the_marker_rate_halves_after_each_fall(pretraining):
    assert logged(pretraining, "learning_rate") == [0.5, 0.5, 0.5, 0.25, 0.25]


def test_the_pretrained_weights_arrive(pretraining, config, data):
    model = build_dman(config.replace(encoder=pretraining, only_encoder=False), data.vocabulary)
    fresh = build_dman(config, data.vocabulary).stored_weights()
    names = [name for name in stored(pretraining) if name.startswith("encoder/")]
    assert len(names) == len(model.encoder.trainable_weights) == 6
    for name in names:
        assert_array_equal(model.stored_weights()[name], stored(pretraining)[name])
        assert not np.array_equal(fresh[name], stored(pretraining)[name])


def test_an_encoder_that_does_not_fit_is_refused(pretraining, config, data, sample):
    config = config.replace(encoder=pretraining)
    with pytest.raises(InputError, match="other word vectors"):
        NliJob(config.replace(word_vectors="random"), str(sample)).check()
    with pytest.raises(InputError, match="other word vectors"):
        build_dman(config, replace(data.vocabulary, origin="another file"))
    with pytest.raises(InputError, match="hidden=4, not 8"):
        build_dman(config.replace(hidden=8), data.vocabulary)


def test_no_folder_is_overwritten(data, tmp_path):
    model = build_dman(data.config, data.vocabulary)
    for note in ("first", "second"):
        Run.create(tmp_path / "run", model, data.vocabulary, note=note)
    assert Run.open(tmp_path / "run.1", "dman").facts["note"] == "first"
    assert Run.open(tmp_path / "run", "dman").facts["note"] == "second"
    with pytest.raises(InputError, match="not a run folder"):
        Run.create(tmp_path, model, data.vocabulary)


def test_a_dataset_gives_a_new_epoch_on_each_pass_and_dev_in_order(data):
    def labels(dataset):
        return np.concatenate([targets["label"] for _, targets in dataset])

    train, dataset = data.batcher("train"), data.dataset("train")
    for epoch in range(2):
        rows = np.concatenate(data.epoch_rows(train, epoch))
        assert_array_equal(labels(dataset), train.pairs.labels[rows])
    assert_array_equal(labels(data.dataset("dev")), data.splits["dev"].labels)


def test_each_epoch_draws_a_fresh_share_of_snli(config, sample, tmp_path):
    (tmp_path / "snli").mkdir()
    (tmp_path / "snli/snli_1.0_train.jsonl").write_text((sample / "test.jsonl").read_text())
    data = NliJob(config.replace(data=tmp_path, snli_share=0.15), str(sample)).prepare()
    epochs = [set(np.concatenate(data.epoch_rows(data.batcher("train"), n))) for n in range(2)]
    assert all(len(rows) == 115 and rows >= set(range(100)) for rows in epochs)
    assert epochs[0] != epochs[1]


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_checkpoint(data, tmp_path):
    trainer = scripted(Trainer, data, [0.5] * 9)
    trainer.end_epoch = lambda: trainer.model.glove.table.assign(
        np.nan * data.vocabulary.word_vectors
    )
    with pytest.raises(InputError, match="a loss at step 4"):
        trainer.train(tmp_path / "run")
    with np.load(tmp_path / "run/checkpoint.npz") as checkpoint:
        assert checkpoint["step"] == 3
        assert np.isfinite(checkpoint["classifier/kernel"]).all()


def test_a_crash_between_the_checkpoint_and_the_best_weights_is_mended(data, tmp_path):
    scripted(Trainer, data, [0.5], epochs=1, averaging=0.5).train(tmp_path / "run")
    best = stored(tmp_path / "run")
    (tmp_path / "run/weights.npz").unlink()
    run = Run.open(tmp_path / "run")
    scripted(Trainer, data, [], epochs=1, averaging=0.5).train(run.folder, run)
    np.testing.assert_equal(stored(run.folder), best)


def test_a_marker_that_is_left_out_is_in_no_split(config, sample):
    job = MarkerJob(config.replace(dmp_without="but", limit=0), str(sample / "markers.tsv"))
    assert all(set(pairs.labels) == set(range(1, 8)) for pairs in job.prepare().splits.values())

"""Real training processes, killed, stopped, starved of disk and started again."""

import json
import random
import resource
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

from dman_tf.runs.folder import CHECKPOINT, WEIGHTS, Run, claimed
from tests.shell import DMAN, dman

SETTINGS = "only_encoder=true hidden=4 averaging=0.2 keep_decay_steps=50 patience_epochs=9"


@pytest.fixture(scope="module")
def command(sample):
    settings = f"word_vectors={sample}/vectors.txt {SETTINGS} batch_size=12 eval_steps=100 epochs=3"
    return ["train", "--config=demo", f"--dataset={sample}", "--encoder=random", "--set", settings]


@pytest.fixture(scope="module")
def unbroken(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken") / "run"
    result = dman(*command, "--out", folder)
    assert result.returncode == 0, result.stderr
    return folder


@pytest.fixture
def copy(unbroken, tmp_path):
    return shutil.copytree(unbroken, tmp_path / "run")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def saved_step(folder):
    with np.load(folder / CHECKPOINT) as arrays:
        return int(arrays["step"])


def interrupt(command, folder, number, wait):
    """Send a signal once training has begun and `wait` has returned. Gives the exit status."""

    def as_in_a_terminal():
        for each in (signal.SIGINT, signal.SIGHUP):
            signal.signal(each, signal.SIG_DFL)

    options = {"stderr": subprocess.PIPE, "text": True, "preexec_fn": as_in_a_terminal}
    with subprocess.Popen([*DMAN, *command, "--out", folder], **options) as process:
        next(line for line in process.stderr if line.startswith("Training on"))
        wait(process)
        process.send_signal(number)
        assert "Traceback" not in process.stderr.read()
        return process.wait(60)


def assert_same_run(folder, expected):
    for name in (WEIGHTS, CHECKPOINT):
        with np.load(folder / name) as ours, np.load(expected / name) as theirs:
            for key in set(theirs) - {"state"}:
                assert_array_equal(ours[key], theirs[key], err_msg=key)
    for key in ("step", "loss", "dev_accuracy", "keep"):
        ours, theirs = ([entry[key] for entry in Run.open(f).metrics()] for f in (folder, expected))
        assert ours == theirs


def test_kills_and_signals_change_no_weight(command, unbroken, tmp_path):
    folder, chance = tmp_path / "run", random.Random(0)

    def into_a_save(process):
        while process.poll() is None and not (folder / f".{CHECKPOINT}.partial").exists():
            pass

    def past_a_scoring(process):
        next(line for line in process.stderr if "dev accuracy" in line)
        time.sleep(chance.uniform(0.02, 0.1))

    for wait in (lambda _: time.sleep(chance.random()), past_a_scoring, into_a_save):
        assert interrupt(command, folder, signal.SIGKILL, wait) == -signal.SIGKILL
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        before = saved_step(folder)
        assert interrupt(command, folder, number, lambda _: time.sleep(0.7)) == 128 + number
        assert saved_step(folder) > before
    assert dman(*command, "--out", folder).returncode == 0
    assert_same_run(folder, unbroken)

    logs = tf.data.TFRecordDataset(sorted(map(str, (folder / "tensorboard").iterdir())))
    events = [tf.compat.v1.Event.FromString(record.numpy()) for record in logs]
    losses = [(e.step, v.tensor) for e in events for v in e.summary.value if v.tag == "loss"]
    assert {step: float(tf.make_ndarray(loss)) for step, loss in losses} == pytest.approx(
        {entry["step"]: entry["loss"] for entry in Run.open(folder).metrics()}
    )
    assert (folder / "learning_curve.png").read_bytes().startswith(b"\x89PNG")


def test_a_finished_run_is_reported_and_left_alone(command, sample, copy, tmp_path):
    before, moved = contents(copy), shutil.copytree(sample, tmp_path / "moved")
    command = [f"--dataset={moved}" if "--dataset" in word else word for word in command]
    result = dman(*command, "--out", copy)
    assert json.loads(result.stdout)["steps"] == 750

    with open(moved / "dev.jsonl", "a") as dev:
        dev.write('{"premise": "a", "hypothesis": "b", "label": "neutral"}')
    result = dman(*command, "--set", "keep=0.5 epochs=2", "--out", copy)
    differences = "keep was 0.9 and is now 0.5; epochs was 3 and is now 2; the dev file changed"
    assert (result.returncode, differences in result.stderr) == (1, True)

    with claimed(copy, Run.open(copy).config):
        assert "another process is using" in dman(*command, "--out", copy).stderr
    assert contents(copy) == before


def test_a_full_disk_loses_nothing_and_epochs_may_grow(command, copy):
    def with_little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (12_000, 12_000))

    before, longer = contents(copy), [*command, "--set", "epochs=4", "--out", copy]
    result = dman(*longer, preexec_fn=with_little_room)
    assert result.stderr.splitlines()[-1].startswith("dman: cannot write")
    assert all(contents(copy)[name] == before[name] for name in (WEIGHTS, CHECKPOINT))
    assert json.loads(dman(*longer).stdout)["steps"] == 1000
    assert contents(copy)["metrics.jsonl"].startswith(before["metrics.jsonl"])

"""Several devices or workers make the update that one device makes."""

import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from dman_tf import build_dman
from dman_tf.training.loop import Trainer
from tests.dman_tf.training.replicated import job

COMMAND = [sys.executable, "-m", "tests.dman_tf.training.replicated"]


@pytest.fixture(scope="module")
def alone(sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone") / "run"
    Trainer(job(sample).prepare(), tf.distribute.get_strategy()).train(folder)
    return folder


def assert_same_run(folder, expected):
    with np.load(folder / "weights.npz") as ours, np.load(expected / "weights.npz") as theirs:
        assert theirs["step"] == 3
        for name in set(theirs) - {"state"}:
            # The temperature is found by a search, which stops within 1e-5 of the best.
            assert_allclose(
                ours[name], theirs[name], 1e-4 * (name == "temperature") + 1e-7, 2e-7, err_msg=name
            )
    ours, theirs = (json.loads((f / "metrics.jsonl").read_text()) for f in (folder, expected))
    assert ours["loss"] == pytest.approx(theirs["loss"], abs=1e-6)
    assert ours["dev_accuracy"] == theirs["dev_accuracy"]


def test_two_devices(sample, alone, tmp_path):
    subprocess.run([*COMMAND, sample, tmp_path / "run", "2"], check=True, timeout=300)
    assert_same_run(tmp_path / "run", alone)
    data, rows = job(sample).prepare(), np.arange(8)
    model, batcher = build_dman(data.config, data.vocabulary), data.batcher("train")
    model.train_step((batcher.inputs(rows), batcher.targets(rows)))
    assert_allclose(np.load(tmp_path / "run/fitted.npy"), model.classifier.kernel, atol=2e-7)


def test_two_workers_of_which_only_the_chief_writes(sample, alone, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        cluster = {"worker": [f"127.0.0.1:{free.getsockname()[1]}" for free in (a, b)]}
    workers = []
    for index in range(2):
        task = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        environment = os.environ | {"TF_CONFIG": task, "CUDA_VISIBLE_DEVICES": ""}
        workers.append(
            subprocess.Popen([*COMMAND, sample, tmp_path / f"{index}", "1"], env=environment)
        )
    try:
        assert [worker.wait(300) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    assert_same_run(tmp_path / "0", alone)
    assert not (tmp_path / "1").exists()

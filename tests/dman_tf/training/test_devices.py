"""What is checked before long work on a machine that has, or seems to have, a GPU."""

import os
import sys
from importlib import metadata

import pytest

from dman_tf import Config, InputError, train
from dman_tf.training import devices, trial_step
from tests.shell import run


@pytest.fixture
def card(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: Tesla P100 (UUID: GPU-1)'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.mark.skipif(trial_step.gpu_count() > 0, reason="needs a machine with no GPU")
def test_a_card_that_tensorflow_does_not_use_is_named_with_its_reason(card):
    script = "from dman_tf.training.devices import *; try_gpu(Config())"
    notice = run(sys.executable, "-c", script).stderr
    assert "lists Tesla P100" in notice
    assert "cuda" in notice.partition("reason:")[2].partition("The CUDA libraries")[0].lower()


def test_a_card_that_fails_stops_the_job_before_any_tagging(
    card, sample, tmp_path, empty_cache, monkeypatch
):
    monkeypatch.setattr(trial_step, "gpu_count", lambda: 1)
    assert trial_step.trial_step("padded", "auto") == 1  # the step itself is sound

    def failing(*_):
        raise RuntimeError(
            "Graph execution error:\nCUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH\n[[x]]"
        )

    monkeypatch.setattr(trial_step, "trial_step", failing)
    config = Config.named("demo").replace(word_vectors="random", encoder="none")
    with pytest.raises(InputError, match=r"P100 failed \(CUDNN_STATUS.*CUDA_VISIBLE_DEVICES"):
        train(config, dataset=sample, out=tmp_path / "run")
    assert not (tmp_path / "cache").exists()


def test_no_two_installed_wheels_own_one_library(tmp_path):
    assert not devices.clashing_wheels(metadata.distributions())
    (tmp_path / "libcudnn.so.9").touch()
    for name in ("cudnn_cu12", "cudnn_cu13"):
        (folder := tmp_path / f"{name}-9.dist-info").mkdir()
        (folder / "METADATA").write_text(f"Name: {name}\nVersion: 9\n")
        (folder / "RECORD").write_text("libcudnn.so.9,,\n")
    found = devices.clashing_wheels(metadata.distributions(path=[str(tmp_path)]))
    assert found == {"cudnn_cu12", "cudnn_cu13"}

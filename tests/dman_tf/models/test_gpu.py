"""The GPU path: what can be checked without a GPU, and what runs when there is one."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras.src.backend.tensorflow import rnn
from numpy.testing import assert_allclose

from dman_tf import build_dman
from dman_tf.layers import hardware
from dman_tf.layers.hardware import Hardware
from tests.dman_tf import oracle
from tests.dman_tf.models.placement import copies, gpu_kernel
from tests.dman_tf.tiny import (
    STEADY,
    TINY,
    gradients,
    padded,
    random_pairs,
    random_targets,
    scrambled,
    weights_of,
)

needs_gpu = pytest.mark.skipif(not hardware.gpu_count(), reason="needs a GPU")
FAST = {"similarity": "gated", "averaging": 0.1}
# The text of an assertion, and finding a batch's distinct words among a few hundred rows.
ON_HOST = {"Const", "UniqueV2"}
MOST_COPIES = 32  # between host and device in a step; each is a wait


@pytest.fixture
def as_if_on_gpu(monkeypatch):
    monkeypatch.setattr(hardware, "gpu_count", lambda: 1)
    monkeypatch.setattr(rnn, "_is_gpu_available", lambda: True)


@pytest.mark.skipif(not tf.test.is_built_with_cuda(), reason="needs TensorFlow's CUDA build")
@pytest.mark.parametrize(
    "changes", [{}, {"precision": "bfloat16", "optimizer": "adam", "attention": "softmax"}, FAST]
)
def test_the_gpu_graph_calls_cudnn_and_has_a_kernel_for_each_operation(as_if_on_gpu, changes):
    model, batch = (
        build_dman(TINY.replace(**changes)),
        (padded(random_pairs(3)), random_targets(3)[0]),
    )
    batch = tf.nest.map_structure(lambda a: a.astype("i4") if a.dtype == "i8" else a, batch)
    graph = tf.function(model.train_step, autograph=False).get_concrete_function(batch).graph
    kinds = [operation.type for operation in graph.get_operations()]
    assert kinds.count("CudnnRNNV3") == kinds.count("CudnnRNNBackpropV3") == 6
    assert not {"While", "StatelessWhile"} & set(kinds)
    assert {op.type for op in graph.get_operations() if not gpu_kernel(op)} <= ON_HOST
    assert len(copies(graph)) <= MOST_COPIES


def test_xla_stays_off_under_a_users_own_compile(as_if_on_gpu, monkeypatch):
    gpu = tf.config.PhysicalDevice("/physical_device:GPU:0", "GPU")
    model, plain = build_dman(TINY), keras.Sequential([keras.layers.Dense(1)])
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda *_: [gpu])
    for each in (model, plain):
        each.compile("adam")
    assert (model.jit_compile, plain.jit_compile) == (False, True)


@pytest.mark.parametrize(("gpus", "kernel"), [(0, "packed"), (1, "padded")])
def test_the_kernel_follows_the_machine(monkeypatch, gpus, kernel):
    monkeypatch.setattr(hardware, "gpu_count", lambda: gpus)
    assert Hardware.choose(TINY.replace(precision="auto")) == Hardware(kernel, "float32")


@needs_gpu
def test_cudnn_agrees_with_the_paper_and_the_packed_kernel():
    model, pairs, (targets, _) = scrambled(), random_pairs(6), random_targets(6)
    assert "cuDNN" in str(model.hardware)
    expected = [oracle.dman(weights_of(model), model.config, *pair) for pair in pairs]
    assert_allclose(model(padded(pairs)), expected, atol=2e-3)  # TensorFloat-32 products
    packed = gradients(scrambled(STEADY.replace(kernel="packed")), padded(pairs), targets)
    for name, gradient in gradients(model, padded(pairs), targets).items():
        assert_allclose(gradient, packed[name], atol=2e-3, err_msg=name)


@needs_gpu
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_fit_learns_on_a_gpu(precision):
    model = scrambled(STEADY.replace(precision=precision, optimizer="adam", learning_rate=0.01))
    history = model.fit(
        padded(random_pairs(12)), random_targets(12)[0], epochs=20, verbose=0
    ).history
    assert np.mean(history["loss"][-3:]) < history["loss"][0]

"""One training step of a tiny model. `devices.try_gpu` runs it in a process of its own."""

import sys
from typing import Any

import numpy as np

from dman_tf.config import Config
from dman_tf.layers.hardware import gpu_count
from dman_tf.models.tracing import as_graph, free_signature
from dman_tf.runs.building import build_dman


def trial_step(kernel: Any, precision: Any) -> int:
    """Returns how many GPUs TensorFlow uses."""
    if gpu_count():
        tiny = Config(word_vectors="random", encoder="random", hidden=8, common_words=8)
        model, ids = (
            build_dman(tiny.replace(kernel=kernel, precision=precision)),
            np.ones((2, 3), "i4"),
        )
        features = {"words": ids, "pos": ids, "ner": ids, "match": np.ones((2, 3, 3), "f4")}
        features["characters"] = np.ones((2, 3, tiny.word_characters), "i4")
        inputs = {f"{side}_{name}": features[name] for side in model.SIDES for name in features}
        batch = (inputs, np.arange(2))
        loss, _ = as_graph(model.learn_from, free_signature(batch))(batch)
        if not np.isfinite(loss):
            raise ArithmeticError("the loss was not a number")
    return gpu_count()


if __name__ == "__main__":
    print(trial_step(*sys.argv[1:]))

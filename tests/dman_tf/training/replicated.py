"""Train a few steps under a strategy, in a process of its own.

python -m tests.dman_tf.training.replicated SAMPLE OUT DEVICES
"""

import gc
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

from dman_tf import Config, build_dman
from dman_tf.data.nli_job import NliJob
from dman_tf.training.loop import Trainer
from dman_tf.training.replicas import choose_strategy


def job(sample):
    """Batches of 9, 9 and 1, which divide unevenly, and a clip that always bites."""
    config = Config.named("demo").replace(
        **{"word_vectors": f"{sample}/vectors.txt", "encoder": "none", "precision": "float32"},
        **{"hidden": 4, "limit": 19, "batch_size": 9, "epochs": 1, "clip_norm": 0.01},
        **{"keep": 1, "keep_decay": 1, "reward": "exact", "averaging": 0.5},
    )
    return NliJob(config, str(sample))


def main(sample, out, devices):
    if devices == "2":
        halves = [tf.config.LogicalDeviceConfiguration()] * 2
        tf.config.set_logical_device_configuration(
            tf.config.list_physical_devices("CPU")[0], halves
        )
        strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    else:
        strategy = choose_strategy()
    assert strategy.num_replicas_in_sync == 2
    data = job(sample).prepare()
    Trainer(data, strategy).train(Path(out))
    if devices == "2":
        with strategy.scope():
            model = build_dman(data.config, data.vocabulary)
        batcher, rows = data.batcher("train"), np.arange(8)
        model.fit(batcher.inputs(rows), batcher.targets(rows), batch_size=8, verbose=0)
        np.save(Path(out, "fitted"), model.classifier.kernel.numpy())


if __name__ == "__main__":
    gc.disable()  # it would take a quarter of this short life
    main(*sys.argv[1:])

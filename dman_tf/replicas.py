"""One batch over one device or many, through `tf.distribute`."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from data_prep.batches import Batcher
from dman_tf.hardware import gpu_count
from dman_tf.signatures import batch_signature


def choose_strategy() -> tf.distribute.Strategy:
    if os.environ.get("TF_CONFIG"):
        return tf.distribute.MultiWorkerMirroredStrategy()
    return tf.distribute.MirroredStrategy() if gpu_count() > 1 else tf.distribute.get_strategy()


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    return strategy.cluster_resolver is None or strategy.extended.should_checkpoint


def agree(strategy: tf.distribute.Strategy, value: int) -> bool:
    """Whether every worker holds the same value. Each must ask, so this is a barrier too."""
    values = strategy.experimental_distribute_values_from_function(
        lambda _: tf.constant([value], tf.int64)
    )
    return len(set(strategy.gather(values, 0).numpy())) == 1


def over_replicas(
    strategy: tf.distribute.Strategy, step: Callable[[Any], tf.Tensor], example: Batcher
) -> Callable[[Batcher, np.ndarray], tf.Tensor]:
    """Turn `step((inputs, targets, weights))` into a function of a whole batch's rows.

    It returns the replicas' mean. The weights make that the mean over the batch however unevenly
    the rows divide.
    """
    replicas = strategy.num_replicas_in_sync
    signature = (*batch_signature(example), tf.TensorSpec([None]))

    @tf.function(input_signature=[[signature] * replicas], autograph=False)
    def run(shards: list[Any]) -> tf.Tensor:
        mine = strategy.experimental_distribute_values_from_function(
            lambda context: shards[context.replica_id_in_sync_group]
        )
        return strategy.reduce("MEAN", strategy.run(step, (mine,)), None)

    def on_rows(batcher: Batcher, rows: np.ndarray) -> tf.Tensor:
        shards = []
        for replica in range(replicas):
            own = rows[replica::replicas]
            fed = own if len(own) else rows[:1]  # a replica with no rows weighs a stand-in at zero
            weights = np.full(len(fed), len(own) * replicas / len(rows), np.float32)
            shards.append((batcher.inputs(fed), batcher.targets(fed), weights))
        return run(shards)

    return on_rows

"""One batch over one device or many, through `tf.distribute`."""

import os
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import tensorflow as tf

from data_prep.batches import Batcher
from dman_tf.layers.hardware import gpu_count
from dman_tf.models.tracing import as_graph, batch_signature


@cache
def choose_strategy() -> tf.distribute.Strategy:
    if os.environ.get("TF_CONFIG"):
        return tf.distribute.MultiWorkerMirroredStrategy()
    return tf.distribute.MirroredStrategy() if gpu_count() > 1 else tf.distribute.get_strategy()


def across_workers(strategy: tf.distribute.Strategy, value: int) -> set[int]:
    """The values that the workers hold. Each must ask, so this is a barrier too."""
    if strategy.cluster_resolver is None:
        return {value}
    values = strategy.experimental_distribute_values_from_function(
        lambda _: tf.constant([value], tf.int64)
    )
    return set(strategy.gather(values, 0).numpy().tolist())


def over_replicas(
    strategy: tf.distribute.Strategy, step: Callable[[Any], tf.Tensor], example: Batcher
) -> Callable[[Batcher, np.ndarray], np.ndarray]:
    """Turn `step((inputs, targets, weights))` into a function of a whole batch's rows.

    Of a scalar it returns the replicas' mean, which the weights make the mean over the batch
    however unevenly the rows divide. Of a value for each pair it returns them all, in order.
    """
    replicas = strategy.num_replicas_in_sync
    signature = (*batch_signature(example), tf.TensorSpec([None]))

    def run(shards: list[Any]) -> tf.Tensor:
        mine = strategy.experimental_distribute_values_from_function(
            lambda context: shards[context.replica_id_in_sync_group]
        )
        results = strategy.run(step, (mine,))
        if strategy.experimental_local_results(results)[0].shape.rank:
            return strategy.gather(results, 0)
        return strategy.reduce("MEAN", results, None)

    graph = cache(lambda: as_graph(run, [signature] * replicas))

    def on_rows(batcher: Batcher, rows: np.ndarray) -> np.ndarray:
        shards = []
        for replica in range(replicas):
            own = rows[replica::replicas]
            fed = own if len(own) else rows[:1]  # a replica with no rows weighs a stand-in at zero
            weights = np.full(len(fed), len(own) * replicas / len(rows), np.float32)
            shards.append((batcher.inputs(fed), batcher.targets(fed), weights))
        result = np.asarray(graph()(shards))
        dealt = np.argsort(np.arange(len(rows)) % replicas, kind="stable")
        return result[np.argsort(dealt)] if result.ndim else result

    return on_rows

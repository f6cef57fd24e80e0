"""Process-wide settings. Only the command line makes them: the library changes none."""

import json
import os
import sys
import tempfile
from functools import cache

import loky


def is_chief() -> bool:
    """Whether this is the process that writes: the only one, or the first that TF_CONFIG names."""
    cluster = json.loads(os.environ.get("TF_CONFIG") or "{}")
    first = "chief" if "chief" in cluster.get("cluster", {}) else "worker"
    task = cluster.get("task", {})
    return task.get("type", first) == first and int(task.get("index", 0)) == 0


@cache
def start_tensorflow() -> None:
    """Import TensorFlow quietly, fit its threads to the cores, and let GPU memory grow."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    # Its start-up notices come from C++ before any log level applies.
    with tempfile.TemporaryFile() as notices:
        saved = os.dup(2)
        os.dup2(notices.fileno(), 2)
        try:
            import tensorflow as tf

            gpus = tf.config.list_physical_devices("GPU")
        finally:
            sys.stderr.flush()
            os.dup2(saved, 2)
            os.close(saved)
    tf.get_logger().setLevel("ERROR")
    for gpu in gpus:
        tf.config.experimental.set_memory_growth(gpu, True)
    if not gpus:
        # An LSTM step is too small to split, so a core is better spent on a whole direction.
        # Four directions can run at once; only cores beyond those help within an operation.
        cores = loky.cpu_count()
        tf.config.threading.set_inter_op_parallelism_threads(min(cores, 4))
        tf.config.threading.set_intra_op_parallelism_threads(1 if cores <= 4 else cores)
        # oneDNN's fused products are set up anew for each shape, and every batch has its own.
        tf.config.optimizer.set_experimental_options({"remapping": False})

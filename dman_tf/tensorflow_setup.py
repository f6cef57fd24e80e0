"""Process-wide settings for TensorFlow. The commands ask for them; the library changes none.

The library calls `before_import` at each border where it first needs TensorFlow. That is late, so
that bad input is refused at once, and so that annotation has ended before the GPU is taken.
"""

import gc
import os
import sys
import tempfile

from data_prep.processes import cores

_is_wanted = False
_first_user: int | None = None  # the process that first built a model


def fit_to_process() -> None:
    global _is_wanted
    _is_wanted = True


def note_use() -> None:
    global _first_user
    _first_user = _first_user or os.getpid()


def is_usable() -> bool:
    """TensorFlow hangs in a process that was forked from one that had used it."""
    return _first_user in (None, os.getpid())


def before_import() -> None:
    if _is_wanted and "tensorflow" not in sys.modules:
        gc.disable()  # or it would search the libraries' million objects again and again
        try:
            _start()
        finally:
            gc.freeze()
            gc.enable()


def _start() -> None:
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
        tf.config.threading.set_inter_op_parallelism_threads(min(cores(), 4))
        tf.config.threading.set_intra_op_parallelism_threads(1 if cores() <= 4 else cores())
        # oneDNN's fused products are set up anew for each shape, and every batch has its own.
        tf.config.optimizer.set_experimental_options({"remapping": False})

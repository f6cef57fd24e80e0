"""A model's ONNX graph, run without TensorFlow."""

import os
import threading
from collections.abc import Mapping
from functools import cache
from itertools import cycle

import numpy as np

from data_prep.processes import cores

# ONNX Runtime reports to Microsoft unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

WORD_VECTORS = "word_vectors"  # an input, so that a run holds them once and reads only those in use
_MOST_SESSIONS = 8  # each takes a twentieth of a second to make, and holds its own weights


def session_options() -> onnxruntime.SessionOptions:
    """With no threads of its own a session survives a fork. A batch to a core is quicker too."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.enable_mem_pattern = False  # every batch has other shapes
    return options


class Graph:
    """Gives the probabilities for a batch of a model's inputs, from any thread.

    Threads that share a session pass its memory from core to core, and take half as long again.
    """

    def __init__(self, model: bytes, word_vectors: np.ndarray) -> None:
        def session(_: int) -> onnxruntime.InferenceSession:
            return onnxruntime.InferenceSession(model, session_options(), ["CPUExecutionProvider"])

        self._session, self._thread = cache(session), threading.local()
        self._turns = cycle(range(min(cores(), _MOST_SESSIONS)))
        self._names = {each.name for each in self._session(0).get_inputs()} - {WORD_VECTORS}
        self._word_vectors = np.ascontiguousarray(word_vectors, np.float32)

    def __call__(self, inputs: Mapping[str, np.ndarray]) -> np.ndarray:
        if not hasattr(self._thread, "turn"):
            self._thread.turn = next(self._turns)
        feeds = {name: inputs[name] for name in self._names} | {WORD_VECTORS: self._word_vectors}
        return self._session(self._thread.turn).run(None, feeds)[0]

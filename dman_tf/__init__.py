"""The Discourse Marker Augmented Network (Pan et al., ACL 2018)."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from data_prep.errors import InputError
from dman_tf.config import Config

if TYPE_CHECKING or "keras" in sys.modules:
    # With Keras already loaded this is cheap, and it lets `keras.saving.load_model` find them.
    from dman_tf.dman import DMAN, build_dman
    from dman_tf.dmp import DMP, build_dmp
    from dman_tf.ensemble import Ensemble

if TYPE_CHECKING:
    from dman_tf.encoder import load_encoder
    from dman_tf.predictor import load
    from dman_tf.preparation import prepare, prepare_markers
    from dman_tf.runs import save
    from dman_tf.transfer import fine_tuning

__all__ = [
    "DMAN",
    "DMP",
    "Config",
    "Ensemble",
    "InputError",
    "build_dman",
    "build_dmp",
    "fine_tuning",
    "load",
    "load_encoder",
    "prepare",
    "prepare_markers",
    "save",
]

_HOMES = {
    "DMAN": "dman",
    "DMP": "dmp",
    "build_dman": "dman",
    "build_dmp": "dmp",
    "Ensemble": "ensemble",
    "fine_tuning": "transfer",
    "load": "predictor",
    "load_encoder": "encoder",
    "prepare": "preparation",
    "prepare_markers": "preparation",
    "save": "runs",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `dman --help` does not wait for TensorFlow."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

"""The Discourse Marker Augmented Network (Pan et al., ACL 2018).

from dman_tf import Config, load, pretrain, train

config = Config.named("fast")
pretrain(config)
run = train(config, train="pairs.csv", dev="held-out.csv")
load(run).predict([("A dog is running.", "An animal is moving.")])
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import wrapt

from data_prep.errors import InputError
from dman_tf.config import Config

if TYPE_CHECKING:
    from dman_tf.data.marker_job import prepare_markers
    from dman_tf.data.nli_job import prepare
    from dman_tf.inference.marker_predictor import load_encoder
    from dman_tf.inference.predictor import load
    from dman_tf.models.dman import DMAN
    from dman_tf.models.dmp import DMP
    from dman_tf.models.ensemble import Ensemble
    from dman_tf.runs.building import build_dman, build_dmp, save
    from dman_tf.runs.starting import fine_tuning
    from dman_tf.teaching.lessons import teach
    from dman_tf.training.stages import pretrain, train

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
    "pretrain",
    "save",
    "teach",
    "train",
]

_HOMES = {
    **{name: f"models.{name.lower()}" for name in ("DMAN", "DMP", "Ensemble")},
    **dict.fromkeys(("build_dman", "build_dmp", "save"), "runs.building"),
    "prepare": "data.nli_job",
    "prepare_markers": "data.marker_job",
    **dict.fromkeys(("pretrain", "train"), "training.stages"),
    "fine_tuning": "runs.starting",
    "teach": "teaching.lessons",
    "load": "inference.predictor",
    "load_encoder": "inference.marker_predictor",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `dman --help` does not wait for TensorFlow."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


@wrapt.when_imported("keras")
def _register_stand_ins(keras: Any) -> None:
    """So that `keras.saving.load_model` finds the models, whichever was imported first."""
    for name in ("DMAN", "DMP", "Ensemble"):
        from_config = staticmethod(lambda config, name=name: __getattr__(name).from_config(config))
        stand_in = type(name, (), {"from_config": from_config})
        keras.saving.get_custom_objects().setdefault(f"dman_tf>{name}", stand_in)

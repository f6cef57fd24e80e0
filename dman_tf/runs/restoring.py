"""A run's best model, as a Keras model."""

from typing import Any

from dman_tf.models.dman import DMAN
from dman_tf.models.dmp import DMP
from dman_tf.models.ensemble import Ensemble
from dman_tf.runs.folder import Run


def restore(run: Run, kernel: str = "auto", precision: str = "auto") -> Any:
    """It is not compiled."""
    kind: Any = Ensemble if run.members else DMP if run.facts["kind"] == DMP.KIND else DMAN
    options = {key: run.facts[key] for key in ("members", "own_layers") if key in run.facts}
    model = kind.of(
        run.config.replace(kernel=kernel, precision=precision), run.vocabulary, **options
    )
    run.read_weights(model.stored_weights())
    return model


def portable(run: Run) -> Any:
    """The model in the form that runs anywhere, and that converts to ONNX."""
    return restore(run, kernel="packed", precision="float32")

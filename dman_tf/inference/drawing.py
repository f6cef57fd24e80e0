"""A picture of what a model attended to in one pair."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dman_tf.inference.predictor import Explanation

_AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}  # a user's $ stays a dollar sign
_MOST_LABELS = 100


def explanation_figure(explanation: Explanation) -> Figure:
    """The similarity matrix, with each token's pooling weight along its edge."""
    rows, columns = explanation.similarity.shape
    size = tuple(np.clip([3.5 + 0.3 * columns, 3 + 0.25 * rows], 5, 24))
    figure = Figure(size, layout="constrained")
    (top, corner), (main, side) = figure.subplots(
        2, 2, sharex="col", sharey="row", width_ratios=(6, 1), height_ratios=(1, 6)
    )
    corner.remove()
    draw_similarity(main, explanation)
    top.bar(range(columns), explanation.hypothesis_weights)
    side.barh(range(rows), explanation.premise_weights)
    top.set_ylabel("Pooling")
    side.set_xlabel("Pooling")
    figure.colorbar(main.images[0], ax=side, label="Similarity (Eq. 6)")
    label = explanation.prediction["label"]
    figure.suptitle(f"{label} ({explanation.prediction['probabilities'][label]:.0%})", **_AS_TEXT)
    return figure


def draw_similarity(axes: Axes, explanation: Explanation) -> None:
    axes.imshow(explanation.similarity, cmap="Blues", aspect="auto")
    for axis, name, rotation in ((axes.yaxis, "premise", 0), (axes.xaxis, "hypothesis", 90)):
        tokens = getattr(explanation, name)
        shown = range(0, len(tokens), 1 + len(tokens) // _MOST_LABELS)
        axis.set_ticks(shown, [tokens[n][:20] for n in shown], rotation=rotation, **_AS_TEXT)
        axis.set_label_text(name.capitalize())

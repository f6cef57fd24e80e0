"""Pictures of a run and of one pair. They need no display, and change no Matplotlib setting."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from data_prep.atomic import replacing
from data_prep.errors import InputError

if TYPE_CHECKING:
    from dman_tf.predictor import Explanation

_AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}  # a user's $ stays a dollar sign
_MOST_LABELS = 100


def draw_learning_curve(entries: Sequence[dict[str, Any]], path: Path) -> None:
    figure = Figure((9, 3.5), layout="constrained")
    epochs = [entry["epoch"] for entry in entries]
    titles = {"loss": "Training loss", "dev_accuracy": "Dev accuracy"}
    for axes, (key, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        axes.plot(epochs, [entry[key] for entry in entries], marker=".")
        axes.set(title=title, xlabel="Epoch")
        axes.grid(alpha=0.3)
    save_figure(figure, path)


def explanation_figure(explanation: "Explanation") -> Figure:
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


def draw_similarity(axes: Axes, explanation: "Explanation") -> None:
    axes.imshow(explanation.similarity, cmap="Blues", aspect="auto")
    for axis, name, rotation in ((axes.yaxis, "premise", 0), (axes.xaxis, "hypothesis", 90)):
        tokens = getattr(explanation, name)
        shown = range(0, len(tokens), 1 + len(tokens) // _MOST_LABELS)
        axis.set_ticks(shown, [tokens[n][:20] for n in shown], rotation=rotation, **_AS_TEXT)
        axis.set_label_text(name.capitalize())


def save_figure(figure: Figure, path: Path) -> None:
    kind = path.suffix[1:].lower()
    if kind not in ("png", "svg", "pdf"):
        raise InputError(f"{path} must end in .png, .svg or .pdf")
    with replacing(path) as partial, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it is drawn as a box
        figure.savefig(partial, format=kind)

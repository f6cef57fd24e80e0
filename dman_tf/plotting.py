"""Writing a picture. It needs no display, and changes no Matplotlib setting."""

import warnings
from pathlib import Path

from matplotlib.figure import Figure

from data_prep.atomic import replacing
from data_prep.errors import InputError


def save_figure(figure: Figure, path: Path) -> None:
    kind = path.suffix[1:].lower()
    if kind not in ("png", "svg", "pdf"):
        raise InputError(f"{path} must end in .png, .svg or .pdf")
    with replacing(path) as partial, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it is drawn as a box
        figure.savefig(partial, format=kind)

"""What marker pre-training is worth, as the marker pairs grow and the NLI pairs shrink."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dman_tf.inference.decisions import gain_and_error
from experiments.paper.findings import Findings, Row, accuracy, gain_over
from experiments.paper.study import FULL_SIZES, Planned, Study, correctness
from experiments.paper.tables import Reader

_UNTRAINED, _NONE, _FROZEN = "untrained", "none", "all markers, frozen"
SETTINGS: dict[str, Callable[[int, int], dict[str, Any]]] = {
    "DMAN": lambda pairs, epochs: {},
    "DMAN, an eighth of SNLI": lambda pairs, epochs: {"limit": pairs // 8, "epochs": 4 * epochs},
    "Only the encoder": lambda pairs, epochs: {"only_encoder": True},
}


def transfer(study: Study) -> Reader:
    """Encoders pre-trained on a tenth and on all of --marker-limit, against an untrained one."""
    whole, epochs = study.training_pairs("snli"), study.config.epochs
    runs = {name: _encoders(study, changes(whole, epochs)) for name, changes in SETTINGS.items()}

    def read() -> Findings:
        figure, rows = Figure((7, 4), layout="constrained"), list[Row]()
        axes, file = figure.subplots(), study.file("snli", "dev")
        for setting, encoders in runs.items():
            correct = {name: correctness(each, file) for name, each in encoders.items()}
            curve = []
            for name, (first, *_) in encoders.items():
                pairs = first.after.pairs() if first.after else None
                row = {"Model": setting, "Encoder": name, "Marker pairs": pairs}
                row |= accuracy(correct[name])
                if name != _UNTRAINED:
                    test = gain_over(correct[name], correct[_UNTRAINED], None)
                    row |= {key: test[key] for key in ("Gain", "95% interval", "p")}
                if pairs and name != _FROZEN:
                    gain, error = 100 * np.array(gain_and_error(correct[name], correct[_UNTRAINED]))
                    curve.append((pairs, gain, 1.96 * error))
                rows.append(row)
            sizes, gains, errors = zip(*curve, strict=True)
            axes.errorbar(sizes, gains, errors, marker="o", capsize=4, label=setting)
        axes.axhline(0, color="grey", linewidth=1)
        axes.set(xscale="log", xlabel="Marker pairs in pre-training")
        axes.set_ylabel("Points over an untrained encoder, on SNLI dev")
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
        axes.minorticks_off()
        axes.legend()
        return Findings(rows, figure)

    return read


def _encoders(study: Study, changes: dict[str, Any]) -> dict[str, list[Planned]]:
    config, tenth = (
        study.config.replace(**changes),
        (study.marker_limit or FULL_SIZES["markers"]) // 10,
    )
    runs = {} if config.only_encoder else {_NONE: study.members(config.replace(encoder="none"))}
    return runs | {
        _UNTRAINED: study.members(config.replace(encoder="random")),
        "a tenth of the markers": study.members(config, marker_pairs=tenth),
        "all markers": study.members(config),
        _FROZEN: study.members(config.replace(freeze_encoder=True)),
    }

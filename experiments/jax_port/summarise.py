"""Tables and a picture of the port's runs, by the experiments' own test.

python summarise.py FAST.npz PAPER.npz PAPER_SEEDS.npz KERAS_PAPER_RUN OUT_FOLDER
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from dman_tf.runs import Run
from experiments.findings import Findings, accuracy, loss_against

DEV_PAIRS = 9_842
NAMES = {"full": "DMAN", "none": "No sentence encoder", "random": "Untrained encoder"}
NAMES |= {"lambda_1": "No REINFORCE", "lambda_0.2": "DMAN, lambda 0.2"}
CLAIMED = {"none": 1.59, "lambda_1": 0.42}


def read(path):
    """Each row's [seeds, scorings, pairs], and the epoch of each scoring."""
    stored = np.load(path)
    right = np.unpackbits(stored["right"], -1, DEV_PAIRS).astype(bool).swapaxes(0, 1)
    by_row = dict(zip(stored["rows"], np.split(right, len(stored["rows"])), strict=True))
    return by_row, stored["steps"] / stored["epoch_steps"]


def kept(seeds, epochs, last):
    """The scoring that training would keep: the best, until three epochs bring no gain."""
    chosen = []
    for right in seeds:
        scores, best = right.mean(1), 0
        for now in np.flatnonzero(epochs <= last):
            best = now if scores[now] > scores[best] else best
            if epochs[now] - epochs[best] >= 3:
                break
        chosen.append(right[best])
    return np.array(chosen)


def compared(setting, path, last, full, others):
    by_row, epochs = read(path)
    best = kept(by_row[full], epochs, last)
    rows = [{"Runs": setting, "Model": NAMES[full], **accuracy(best)}]
    for name in others:
        right = kept(by_row[name], epochs, last)
        test = loss_against(best, right, CLAIMED.get(name))
        rows.append({"Model": NAMES[name], **accuracy(right), **test})
    return rows


def main(fast, paper, paper_seeds, keras_run, out):
    others = ("none", "random", "lambda_1")
    rows = compared("fast, 5 seeds", fast, 6, "full", others)
    rows += compared("fast, 5 seeds", fast, 6, "lambda_0.2", ["lambda_1"])
    rows += compared("paper, 5 epochs, 3 seeds", paper_seeds, 5, "full", others)
    rows += compared("paper, up to 20 epochs, 1 seed", paper, 20, "full", others)

    figure = Figure((8, 4.5), layout="constrained")
    axes, (by_row, epochs) = figure.subplots(), read(paper)
    for name, right in by_row.items():
        axes.plot(epochs, 100 * right[0].mean(1), label=f"{NAMES[name]} (JAX)", linewidth=1.2)
    entries = Run.open(Path(keras_run)).metrics()
    curve = [(entry["epoch"], 100 * entry["dev_accuracy"]) for entry in entries]
    axes.plot(*zip(*curve, strict=True), "k.", label="DMAN (dman_tf)")
    axes.set(xlabel="Epoch of 113,145 pairs", ylabel="SNLI dev accuracy, %", xticks=range(0, 21, 2))
    axes.grid(alpha=0.3)
    axes.legend()
    method = {"Model": "a JAX port, on one H100 with TF32 products", "Scored on": "SNLI dev"}
    method["Training pairs"] = "markers 43,695, snli 113,145"
    print(Findings(rows, figure).write(Path(out) / "jax-port", method))


if __name__ == "__main__":
    main(*sys.argv[1:])

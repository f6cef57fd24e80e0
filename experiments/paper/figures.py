"""Figures 2 and 3, and accuracy against the size of the training set."""

import numpy as np
from matplotlib.figure import Figure

from data_prep.markers.rules import MARKERS
from data_prep.readers.files import InputFile
from data_prep.readers.labels import LABELS
from dman_tf import load
from dman_tf.inference.drawing import draw_similarity
from experiments.paper.ablations import PAPER_DEV
from experiments.paper.findings import Findings, Row, accuracy, gain_over, percent
from experiments.paper.study import FULL_SIZES, Study, correctness, labelled, write_pairs
from experiments.paper.tables import Reader

_PAIR = (
    "3 young man in hoods standing in the middle of a quiet street facing the camera.",
    "Three people sit by a busy street bareheaded.",
)
# Section 5.6: like words stand out in both models, and opposed ones only with markers.
_WORDS = (("man", "people"), ("3", "Three"), ("hoods", "bareheaded"), ("quiet", "busy"))
# The paper gives no numbers for Figure 2, only these words.
_SAID = dict.fromkeys(("but", "because", "although"), "sharp decline")
_SAID |= dict.fromkeys(("if", "before"), "small decline")


def figure2(study: Study) -> Reader:
    """Leave one marker out of pre-training; SNLI dev by label."""
    runs = {"NONE": study.repeats(encoder="none")}
    runs |= {marker: study.repeats(dmp_without=marker) for marker in MARKERS}
    runs["ALL"] = study.repeats()

    def read() -> Findings:
        file = study.file("snli", "dev")
        gold = np.array([pair.label for pair in labelled(file)])
        correct = {name: correctness(each, file) for name, each in runs.items()}
        rows = [
            {"Left out": name, "Paper": _SAID.get(name), **accuracy(right)}
            | {label: percent(right[:, gold == n].mean()) for n, label in enumerate(LABELS)}
            | ({} if name == "ALL" else gain_over(correct["ALL"], right, None))
            for name, right in correct.items()
        ]
        figure = Figure((9, 4), layout="constrained")
        axes = figure.subplots()
        for label, shape in zip(LABELS, "os^", strict=True):
            axes.plot(list(runs), [row[label] for row in rows], shape, label=label)
        axes.set_xlabel("Marker left out of pre-training (NONE has no encoder; ALL keeps them all)")
        axes.set_ylabel("SNLI dev accuracy, %")
        axes.grid(alpha=0.3)
        figure.legend(loc="outside upper center", ncols=3)
        return Findings(rows, figure)

    return read


def figure3(study: Study) -> Reader:
    """The similarity matrix of the paper's pair, with and without markers."""
    runs = {
        "With markers": study.training(study.config),
        "Without markers": study.training(study.config.replace(encoder="none")),
    }

    def read() -> Findings:
        figure, rows = Figure((10, 6), layout="constrained"), []
        for axes, (name, planned) in zip(figure.subplots(1, 2), runs.items(), strict=True):
            with load(planned.folder) as predictor:
                seen = predictor.explain(*_PAIR)
            draw_similarity(axes, seen)
            axes.set_title(f"{name}: {seen.prediction['label']}")
            figure.colorbar(axes.images[0], ax=axes)
            row: Row = {"Model": name, "Answer": seen.prediction["label"]}
            for first, second in _WORDS:
                column = seen.similarity[:, seen.hypothesis.index(second)]
                rank = 1 + int(np.sum(column > column[seen.premise.index(first)]))
                row[f"Rank of {first} for {second}"] = rank
            rows.append(row)
        return Findings(rows, figure)

    return read


def sizes(study: Study) -> Reader:
    """SNLI dev accuracy on an eighth, a quarter, a half and all of the training pairs."""
    whole = study.training_pairs("snli")
    runs = {whole // n: study.repeats(limit=whole // n) for n in (8, 4, 2)}
    runs[whole] = study.repeats()
    if study.more_pairs:
        folder, more = (
            study.home / "with-more-pairs",
            labelled(InputFile.given(study.more_pairs), True),
        )
        pairs = labelled(study.file("snli", "train"), True)[:whole] + more
        write_pairs(folder / "train.jsonl", pairs, with_votes=True)
        write_pairs(folder / "dev.jsonl", labelled(study.file("snli", "dev")), with_votes=True)
        runs[len(pairs)] = study.repeats(str(folder), limit=0)

    def read() -> Findings:
        file = study.file("snli", "dev")
        rows = [{"Pairs": size, **accuracy(correctness(each, file))} for size, each in runs.items()]
        figure = Figure((6, 4), layout="constrained")
        axes = figure.subplots()
        axes.semilogx(list(runs), [row["Accuracy"] for row in rows], "o-", label="Here")
        axes.plot(FULL_SIZES["snli"], PAPER_DEV, "*", markersize=12, label="The paper")
        axes.set(xlabel="Training pairs", ylabel="SNLI dev accuracy, %")
        ticks = sorted({*runs, FULL_SIZES["snli"]})
        axes.set_xticks(ticks, [f"{size:,}" for size in ticks], rotation=30)
        axes.minorticks_off()
        axes.grid(alpha=0.3)
        axes.legend()
        return Findings(rows, figure)

    return read

"""The steps from `paper` to `fast`, the two against the clock, and the dropout schedule."""

from itertools import accumulate

from matplotlib.figure import Figure

from dman_tf.config import Config
from experiments.paper.findings import Findings, Row, accuracy, gain_over, percent
from experiments.paper.study import FULL_SIZES, Study, correctness
from experiments.paper.tables import Reader

# Applied in turn to `paper`, these end at `fast`.
STEPS = {
    "A plain reading of the paper, narrow and short": "reward=sampled clip_norm=1 averaging=0 "
    "first_weights=glorot dropout_at=every_layer hidden=100 epochs=1 dmp_epochs=3 eval_steps=5000",
    "The exact reward": "reward=exact",
    "Adam": "optimizer=adam learning_rate=1e-3",
    "Softmax attention": "similarity=dot attention=softmax",
    "No reward": "ce_weight=1",
    "Averaged weights": "averaging=0.1",
    "Larger batches": "batch_size=96 learning_rate=2e-3",
    "Adam for the markers": "dmp_optimizer=adam dmp_learning_rate=2e-3",
    "The encoder gates the attention": "similarity=gated",
    "Half of the loss is the reward": "ce_weight=0.5",
    "Five epochs, more dropout": "epochs=5 keep=0.8",
    "Twice as wide": "hidden=200 learning_rate=1.5e-3 epochs=6 eval_steps=750",
    "No tagger": "annotator=plain",
}
_PAPER_EPOCHS = 4


def recipe(study: Study) -> Reader:
    """From `paper` to `fast`, a change at a time, on SNLI dev."""
    so_far = accumulate(STEPS.values(), lambda earlier, change: f"{earlier} {change}")
    runs = [study.members(study.named("paper", changes)) for changes in so_far]

    def read() -> Findings:
        correct = [correctness(each, study.file("snli", "dev")) for each in runs]
        rows = []
        for number, (name, settings) in enumerate(STEPS.items()):
            row: Row = {"Change": name, "Settings": f"`{settings}`", **accuracy(correct[number])}
            if number:
                test = gain_over(correct[number], correct[number - 1], None)
                row |= {"Gain": test["Gain"], "95% interval": test["95% interval"]}
            rows.append(row)
        return Findings(rows)

    return read


def schedule(study: Study) -> Reader:
    """Dropout as it is on these pairs, against what it would be in the same epoch of all SNLI."""
    share = study.training_pairs("snli") / FULL_SIZES["snli"]
    steps = {"As printed": study.config.keep_decay_steps}
    steps["Squeezed"] = max(1, round(share * study.config.keep_decay_steps))
    runs = {name: study.repeats(keep_decay_steps=each) for name, each in steps.items()}

    def read() -> Findings:
        correct = {name: correctness(runs[name], study.file("snli", "dev")) for name in steps}
        rows = []
        for name, each in steps.items():
            metrics = runs[name][0].run().metrics()
            best, last = max(metrics, key=lambda entry: entry["dev_accuracy"]), metrics[-1]
            row: Row = {"Schedule": name, "keep_decay_steps": each, **accuracy(correct[name])}
            row |= {"Best epoch": round(best["epoch"], 1), "Keep then": round(best["keep"], 2)}
            row |= {
                "Last epoch": round(last["epoch"], 1),
                "Keep at the end": round(last["keep"], 2),
            }
            rows.append(row | {"Accuracy at the end": percent(last["dev_accuracy"])})
        test = gain_over(correct["Squeezed"], correct["As printed"], None)
        rows[1] |= {key: test[key] for key in ("Gain", "95% interval")}
        return Findings(rows)

    return read


def race(study: Study) -> Reader:
    """SNLI dev accuracy against training time: `fast`, and four epochs of `paper`."""
    configs: dict[str, Config] = {"paper": study.named("paper", f"epochs={_PAPER_EPOCHS}")}
    configs["fast"] = study.named("fast")
    runs = {name: study.training(config) for name, config in configs.items()}

    def read() -> Findings:
        curves = {
            name: [(e["seconds"] / 60, percent(e["dev_accuracy"])) for e in planned.run().metrics()]
            for name, planned in runs.items()
        }
        goal = max(score for _, score in curves["paper"])
        figure, rows = Figure((7, 4), layout="constrained"), []
        axes = figure.subplots()
        for name, curve in curves.items():
            axes.plot(*zip(*curve, strict=True), ".-", label=name)
            reached = (round(minutes, 2) for minutes, score in curve if score >= goal)
            rows.append(
                {
                    "Configuration": name,
                    "Best accuracy": max(score for _, score in curve),
                    "Minutes in all": round(curve[-1][0], 2),
                    "Minutes to the best of paper": next(reached, None),
                }
            )
        axes.axhline(goal, color="grey", linestyle=":")
        axes.set(xlabel="Minutes of training and scoring", ylabel="SNLI dev accuracy, %", xlim=0)
        axes.grid(alpha=0.3)
        axes.legend()
        return Findings(rows, figure)

    return read

"""`dman info` and `dman export`."""

import json
from argparse import Namespace
from pathlib import Path

from data_prep.errors import InputError
from dman_tf import tensorflow_setup
from dman_tf.commands.tables import print_table
from dman_tf.config import PRESETS, Config
from dman_tf.runs.folder import KINDS, Run


def info(arguments: Namespace) -> None:
    run = Run.named(arguments.model)
    facts, metrics = run.facts, run.metrics()
    if arguments.json:
        print(json.dumps({**facts, "config": run.config.to_dict(), "metrics": metrics}))
        return
    results = run.results
    changes = {name: run.config.changes_from(Config.named(name), facts["kind"]) for name in PRESETS}
    preset = min(changes, key=lambda name: len(changes[name]))
    steps = results.get("steps", metrics[-1]["step"] if metrics else 0)
    state = f"{'ended' if run.is_finished else 'not ended; last scored'} at step {steps:,}"
    rows = {
        "Kind": f"an ensemble of {run.members} NLI models" if run.members else KINDS[facts["kind"]],
        "Labels": ", ".join(facts["labels"]),
        "Configuration": " ".join([preset, *changes[preset]]),
        "Annotator": "{name} ({version})".format(**facts["annotator"]),
        "Known words": f"{len(run.vocabulary.words):,}",
        "Predicts with": "ONNX Runtime, in {precision}".format(**facts["graph"])
        if "graph" in facts
        else "TensorFlow",
        **{f"File: {split}": name for split, name in facts.get("sources", {}).items()},
        "Training": "" if run.members else state,
        "Stopped early": results.get("stopped_early"),
        "Training pairs": "train_pairs" in results and f"{results['train_pairs']:,}",
        "Minutes": results.get("seconds") and f"{results['seconds'] / 60:.1f}",
        "Temperature": "temperature" in results and f"{results['temperature']:.3f}",
    }
    if "dev_accuracy_before" in results:
        rows["Dev accuracy before fine-tuning"] = f"{results['dev_accuracy_before']:.2%}"
    for split, scores in results.items():
        if isinstance(scores, dict):
            rows[f"Accuracy: {split}"] = (
                "{accuracy:.2%} of {pairs:,} pairs (one label for all: {majority_accuracy:.2%})"
            ).format(**scores)
    if metrics and not results:
        rows["Best dev accuracy"] = f"{max(entry['dev_accuracy'] for entry in metrics):.2%}"
    print_table(("", ""), (row for row in rows.items() if row[1]))


def export(arguments: Namespace) -> None:
    run, out = Run.named(arguments.model, "dman"), Path(arguments.out).resolve()
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{arguments.out} exists; choose a new folder (--out)")
    if arguments.format != "onnx" and arguments.precision == "int8":
        raise InputError("a SavedModel is always in float32; for int8, add --format onnx")
    tensorflow_setup.before_import()
    from dman_tf.inference.export import export_onnx, export_saved_model

    written: dict[str, object] = {arguments.format: arguments.out}
    if arguments.format == "onnx":
        precision = arguments.precision or run.facts.get("graph", {}).get("precision", "float32")
        export_onnx(run, out, precision)
        written = {"onnx": str(Path(arguments.out, "model.onnx")), "precision": precision}
    else:
        export_saved_model(run, out)
    print(json.dumps(written | {"labels": run.config.labels}))

"""The commands and their flags."""

import argparse
from importlib import import_module
from typing import Any

from absl.flags import argparse_flags

from data_prep.readers.columns import NAMEABLE
from dman_tf.config import BUILTIN, PRESETS, PRETRAINED

_FILE = "CSV, TSV, JSON, JSON Lines, Parquet or xlsx; - for standard input"
_MODEL = f"the folder from train, or {BUILTIN} (the default)"
_SINGLE = (
    "model",
    "train",
    "dev",
    "dataset",
    "corpus",
    "teacher",
    "premise",
    "hypothesis",
    "first",
    "second",
)


class _Once(argparse.Action):
    """A repeated flag overrides, except where someone could expect both to be used."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: Any = None) -> None:
        if self.dest in _SINGLE and getattr(namespace, self.dest) not in (self.default, value):
            parser.error(f"{flag} was given twice, and takes only one")
        setattr(namespace, self.dest, value)


def parse_arguments(argv: list[str]) -> argparse.Namespace:
    """`handler` names the function to call, as MODULE.FUNCTION in this package."""
    parser = argparse_flags.ArgumentParser(
        prog="dman", description="Natural language inference with DMAN (Pan et al., ACL 2018)."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    parsers = {}

    def command(handler: str, purpose: str, *groups: Any) -> Any:
        name = handler.partition(".")[2]
        each = parsers[name] = commands.add_parser(
            name, help=purpose, description=purpose, inherited_absl_flags=None
        )
        each.set_defaults(handler=handler)
        each.register("action", None, _Once)
        for add_group in groups:
            add_group(each)
        return each.add_argument

    add = command("demo.demo", "Run every stage on a small synthetic sample.")
    add("--out", default="runs", metavar="DIR", help="default: runs")

    add = command("learning.pretrain", "Pre-train the sentence encoder on discourse markers.", _job)
    add(
        "--corpus",
        default="",
        metavar="PATH",
        help="books (.txt) or marker pairs (.tsv): a file or a folder "
        "(default: novels/ in the data folder, else DisSent's published pairs)",
    )
    add("--out", default=PRETRAINED, metavar="RUN", help=f"default: {PRETRAINED}")
    command("learning.train", "Train DMAN on NLI pairs.", _nli_job, _job, _columns)
    add = command("learning.ensemble", "Train several and join them.", _nli_job, _job, _columns)
    add("--seeds", type=int, default=10, metavar="N", help="members (default: the paper's 10)")

    purpose = "Have a transformer label pairs, and write a training file of its votes."
    add = command("teaching.teach", purpose, _settings, _encoding, _columns)
    add("file", metavar="PAIRS", help=_FILE)
    add("--teacher", required=True, metavar="MODEL", help="a Hugging Face NLI model, or a folder")
    add("--out", required=True, metavar="FILE", help="a new .jsonl file")
    add("--variants", type=_count, default=0, metavar="N", help="edited pairs to add for each pair")
    add(
        "--exclude",
        action="append",
        default=[],
        metavar="FILE",
        help="dev or test pairs, whose sentences must not be taught",
    )
    add("--data", default="data", metavar="DIR", help="holds GloVe, for variants (default: data)")

    add = command("answering.evaluate", "Score a model on labelled pairs.", _using, _columns)
    add("--model", action="append", default=[], metavar="RUN", help=f"{_MODEL}; twice, to compare")
    add("file", metavar="FILE", help=_FILE)
    add("--json", action="store_true", help="print JSON, not tables")
    add("--two-way", action="store_true", help="score entailment against the rest")
    add("--mistakes", type=_count, default=0, metavar="N", help="list the N most confident")
    add(
        "--wanted-precision",
        type=float,
        metavar="SHARE",
        help="find the threshold at which entailment has this precision, such as 0.95",
    )
    add = command("answering.predict", "Label pairs: one result a row.", _model, _columns)
    _pair_or_file(add)
    add("--format", choices=("jsonl", "csv", "kaggle"), default="jsonl", help="default: jsonl")
    add("--threshold", type=float, metavar="P", help="say entailment only at this probability")
    add("--keep-columns", action="store_true", help="repeat the input's columns in each result")
    add = command("answering.explain", "Draw what a model attends to in a pair.", _model)
    add("--premise", required=True, metavar="TEXT")
    add("--hypothesis", required=True, metavar="TEXT")
    add("--out", required=True, metavar="FILE", help="a .png, .svg or .pdf")

    add = command("encoding.marker", "Predict the marker between two clauses.", _encoder, _columns)
    _pair_or_file(add, "--first", "--second")
    add = command("encoding.embed", "Give a vector for each sentence.", _encoder)
    add("file", metavar="FILE", help="a sentence a line; - for standard input")

    add = command("inspecting.info", "Show what a run is, what it learned from, and its scores.")
    add("model", nargs="?", metavar="RUN", help=_MODEL)
    add("--json", action="store_true", help="print JSON, not a table")
    add = command("inspecting.export", "Write a model for TensorFlow Serving or ONNX Runtime.")
    add("--model", metavar="RUN", help=_MODEL)
    add("--out", required=True, metavar="DIR", help="a new folder, such as serving/nli/1")
    add(
        "--format",
        choices=("saved_model", "onnx"),
        default="saved_model",
        help="default: saved_model",
    )
    add(
        "--precision", choices=("int8", "float32"), help="for onnx (default: as the model predicts)"
    )

    arguments = parser.parse_args(argv[1:])
    if problem := _conflict(vars(arguments)):
        parsers[arguments.command].error(problem)
    return arguments


def dispatch(arguments: argparse.Namespace) -> None:
    module, function = arguments.handler.split(".")
    getattr(import_module(f"dman_tf.commands.{module}"), function)(arguments)


def reading(arguments: argparse.Namespace) -> dict[str, Any]:
    """How to read the user's files, as `as_source` takes it."""
    named = ((field, vars(arguments).get(f"{field}_column")) for field in NAMEABLE)
    return {"encoding": arguments.encoding, "columns": dict(n for n in named if n[1])}


def _conflict(given: dict[str, Any]) -> str:
    for whole, flag, *parts in (
        ("file", "FILE", "premise", "hypothesis"),
        ("file", "FILE", "first", "second"),
    ):
        if whole in given and parts[0] in given:
            absent = [given[part] for part in parts].count(None)
            if absent != (0 if given[whole] is None else 2):
                return f"give either {flag}, or both --{parts[0]} and --{parts[1]}"
    if "dataset" in given and (
        (given["dataset"] is None) == (given["train"] is None)
        or (given["dev"] and not given["train"])
    ):
        return "give either --dataset, or --train and perhaps --dev"
    if given["command"] == "evaluate" and len(given["model"]) > 2:
        return "--model can be given twice at most"
    if given.get("keep_columns") and given["format"] == "kaggle":
        return "a Kaggle file has two columns, so leave --keep-columns out"
    if given.get("train") == given.get("dev") == "-":
        return "only one of --train and --dev can be standard input"
    if given.get("init") and given.get("encoder"):
        return "--init brings its own encoder, so leave --encoder out"
    return "an ensemble needs --seeds 2 or more" if given.get("seeds", 2) < 2 else ""


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number, not {text!r}")
    return int(text)


def _job(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", metavar="DIR", help="the data folder (default: data)")
    add(
        "--annotator",
        help="plain, stanza, stanza:PACKAGE, spacy, spacy:PIPELINE or spacy:blank (default: the "
        "configuration's)",
    )
    add(
        "--config",
        help=" ".join(f"{name}: {p.purpose}." for name, p in PRESETS.items())
        + " The default is paper",
    )
    add("--limit", type=int, metavar="PAIRS", help="train on a seeded sample")
    add("--restart", action="store_true", help="move any run in the folder aside, and start anew")
    add(
        "--check",
        action="store_true",
        help="only check the inputs, list the stages, and print any annotator to install",
    )
    _settings(parser)
    _encoding(parser)


def _nli_job(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--dataset", help="snli, multinli, or a folder with a train and a dev file")
    add("--train", metavar="FILE", help=_FILE)
    add("--dev", metavar="FILE", help="pairs that choose the model (default: a tenth of --train)")
    add("--encoder", metavar="RUN|none|random", help=f"a pre-training run (default: {PRETRAINED})")
    add("--init", metavar="RUN", help=f"a trained model to fine-tune, or {BUILTIN}")
    add("--out", metavar="RUN", help="default: under runs/, named after the dataset or file")


def _model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", metavar="RUN", help=_MODEL)
    _using(parser)


def _using(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--annotator", help="default: the one that the model was trained with")
    _settings(parser)
    _encoding(parser)


def _encoder(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default=PRETRAINED, metavar="RUN", help=f"default: {PRETRAINED}")
    _encoding(parser)


def _pair_or_file(add: Any, first: str = "--premise", second: str = "--hypothesis") -> None:
    add("file", nargs="?", metavar="FILE", help=_FILE)
    add(first, metavar="TEXT")
    add(second, metavar="TEXT")


def _settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="change a setting"
    )


def _encoding(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--encoding", default="utf-8", help="of your files (default: utf-8)")


def _columns(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("unusual columns (by number, from 1, if there is no header)")
    for field in NAMEABLE:
        group.add_argument(f"--{field}-column", metavar="NAME")

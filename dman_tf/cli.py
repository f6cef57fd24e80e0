"""The `dman` command. Results go to standard output, and all else to standard error."""

import argparse
import logging as python_logging
import os
import sys
import warnings

from absl import app, logging
from absl.flags import argparse_flags

from data_prep.errors import InputError
from dman_tf.config import PRESETS, PRETRAINED


def parse_arguments(argv: list[str]) -> argparse.Namespace:
    parser = argparse_flags.ArgumentParser(
        prog="dman", description="Natural language inference with DMAN (Pan et al., ACL 2018)."
    )
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=purpose, description=purpose, inherited_absl_flags=None
        )

    pretrain = command("pretrain", "Pre-train the sentence encoder on discourse markers.")
    pretrain.add_argument(
        "--corpus",
        default="",
        metavar="PATH",
        help="books (.txt) or marker pairs (.tsv): a file or a folder "
        "(default: novels/ in the data folder, else DisSent's published pairs)",
    )
    pretrain.add_argument("--out", default=PRETRAINED, metavar="RUN", help=f"default: {PRETRAINED}")
    train = command("train", "Train DMAN on NLI pairs.")
    train.add_argument(
        "--dataset", required=True, help="snli, multinli, or a folder with a train and a dev file"
    )
    train.add_argument(
        "--encoder", metavar="RUN|none|random", help=f"a pre-training run (default: {PRETRAINED})"
    )
    train.add_argument("--out", metavar="RUN", help="default: runs/DATASET")
    for job in (pretrain, train):
        job.add_argument("--data", metavar="DIR", help="the data folder (default: data)")
        job.add_argument("--annotator", help="stanza (default), spacy, spacy:PIPELINE, spacy:blank")
        job.add_argument("--config", default="paper", help=f"{', '.join(PRESETS)} (default: paper)")
        job.add_argument("--limit", type=int, metavar="PAIRS", help="train on a seeded sample")
        job.add_argument(
            "--check",
            action="store_true",
            help="only check the inputs, list the stages, and print any annotator to install",
        )
        # The Makefile has just shown the stages, by --check.
        job.add_argument("--checked", action="store_true", help=argparse.SUPPRESS)

    evaluate = command("evaluate", "Score a model on labelled pairs.")
    evaluate.add_argument("file", metavar="FILE", help="JSON Lines, TSV or CSV")
    evaluate.add_argument("--json", action="store_true", help="print JSON, not tables")
    predict = command("predict", "Label pairs, as a JSON line each.")
    predict.add_argument("file", nargs="?", metavar="FILE", help="JSON Lines, TSV or CSV")
    predict.add_argument("--premise", metavar="TEXT")
    predict.add_argument("--hypothesis", metavar="TEXT")
    for user in (evaluate, predict):
        user.add_argument("--model", required=True, metavar="RUN", help="the folder from train")
        user.add_argument("--annotator", help="default: the one that the model was trained with")
    for each in (pretrain, train, evaluate, predict):
        each.add_argument(
            "--set", action="append", default=[], metavar="KEY=VALUE", help="change a setting"
        )

    arguments = parser.parse_args(argv[1:])
    if arguments.command == "predict":
        texts = [arguments.premise, arguments.hypothesis]
        if texts.count(None) != (0 if arguments.file is None else 2):
            predict.error("give either FILE, or both --premise and --hypothesis")
    return arguments


def main(arguments: argparse.Namespace) -> int:
    from dman_tf import commands

    logging.get_absl_handler().setFormatter(python_logging.Formatter("%(message)s"))
    python_logging.getLogger("gensim").setLevel(python_logging.ERROR)
    warnings.formatwarning = lambda message, *_, **__: f"dman: warning: {message}\n"
    try:
        getattr(commands, arguments.command)(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, OSError) as error:
        print(f"dman: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        resumes = "; the same command goes on from what was saved" if "out" in arguments else ""
        print(f"\ndman: stopped{resumes}", file=sys.stderr)
        return 130
    return 0


def run() -> None:
    app.run(main, flags_parser=parse_arguments)


if __name__ == "__main__":
    run()

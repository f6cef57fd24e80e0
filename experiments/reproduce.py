"""Repeat one of the paper's experiments, or one of ours. See docs/reproduction.md."""

import argparse
import shlex
from pathlib import Path

from absl import app, logging
from absl.flags import argparse_flags

from data_prep.annotators.names import full_name, installed_version, parser_for
from dman_tf.cli import main
from dman_tf.config import Config
from experiments.paper.ablations import markers, reward, table5, votes
from experiments.paper.figures import figure2, figure3, sizes
from experiments.paper.recipes import race, recipe, schedule
from experiments.paper.study import DMAN, Study
from experiments.paper.tables import table2, table3, table4
from experiments.paper.transfer import transfer

_ALL = (
    table2,
    table3,
    table4,
    table5,
    figure2,
    figure3,
    markers,
    transfer,
    reward,
    votes,
    sizes,
    schedule,
    recipe,
    race,
)
EXPERIMENTS = {experiment.__name__: experiment for experiment in _ALL}
_WITHOUT_CONFIG = ("table2", "recipe", "race")  # they train nothing, or name their own


def parse_arguments(argv: list[str]) -> argparse.Namespace:
    parser = argparse_flags.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"{name:9}{each.__doc__}" for name, each in EXPERIMENTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("experiment", choices=EXPERIMENTS)
    add("--config", default="paper", help="default: paper")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="change a setting")
    add("--data", default="data", metavar="DIR")
    add("--annotator", help="default: the configuration's")
    add("--corpus", default="", metavar="PATH", help="as for dman pretrain")
    add("--limit", type=int, default=0, metavar="PAIRS", help="NLI pairs to train on")
    add("--marker-limit", type=int, default=0, metavar="PAIRS", help="marker pairs to train on")
    add("--seeds", type=int, help="runs of each kind (default: 1, and 10 for table4)")
    add("--dataset", choices=("snli", "multinli"), help="for table4 (default: both)")
    add("--out", type=Path, default=Path("runs/experiments"), help="for the runs and results/")
    add("--more-pairs", default="", metavar="FILE", help="for sizes: a point with these added")
    add("--list", action="store_true", help="print the unfinished runs as commands, and stop")
    # For the Makefile, as on `dman train`.
    add("--check", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args(argv[1:])
    if arguments.seeds is None:
        arguments.seeds = 10 if arguments.experiment == "table4" else 1
    if arguments.seeds < 1:
        parser.error("--seeds must be 1 or more")
    return arguments


def reproduce(arguments: argparse.Namespace) -> None:
    named = Config.named(arguments.config)
    inputs = {"data": arguments.data, "annotator": arguments.annotator or named.annotator}
    config = named.replace(limit=arguments.limit, **inputs).with_settings(arguments.set)
    if arguments.check:
        needed = parser_for(config.annotator) if config.is_plain else full_name(config.annotator)
        if arguments.experiment != "table2" and not installed_version(needed):
            print(needed)
        return
    corpus = (arguments.corpus, arguments.marker_limit)
    study = Study(
        config, arguments.seeds, arguments.out, *corpus, arguments.set, arguments.more_pairs
    )
    if arguments.dataset:
        study.datasets = [arguments.dataset]
    read = EXPERIMENTS[arguments.experiment](study)
    left = [planned for planned in study.in_order() if not planned.is_finished]
    logging.info(
        f"{arguments.experiment} needs {len(study.planned)} run(s), of which {len(left)} are left: "
        f"up to about {sum(planned.seconds for planned in left) / 3600:,.1f} hours on two CPU "
        "cores, if the data is of the paper's size or at the limits given"
    )
    if arguments.list:
        for stage, planned in enumerate(left):
            if not stage or planned.depth != left[stage - 1].depth:
                print("# These can run side by side, once any above have ended.")
            print(shlex.join([*DMAN, *planned.arguments]))
        return
    study.carry_out()
    # Paths say nothing to a reader elsewhere, and the sizes below give the scale.
    changes = config.replace(data=named.data).changes_from(named, "dman")
    preset = "" if arguments.experiment in _WITHOUT_CONFIG else arguments.config
    method = {"Settings": " ".join([preset, *changes]).strip(), "Seeds": study.seeds}
    sized = {f"{p.folder.name.split('-')[0]} {p.pairs():,}": None for p in study.in_order()}
    method |= {"Training pairs": ", ".join(sized)} if sized else {}
    name = "-".join(filter(None, (arguments.experiment, preset, arguments.dataset)))
    print(read().write(arguments.out / "results" / name, method if study.planned else {}))


if __name__ == "__main__":
    app.run(lambda arguments: main(arguments, reproduce), flags_parser=parse_arguments)

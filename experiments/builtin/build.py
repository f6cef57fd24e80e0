"""`make builtin`: make the lessons, train on them in stages, and pack the model that results.

Each step leaves a file or a run in the work folder, so a job that was stopped resumes.
"""

import argparse
import json
import shutil
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path
from typing import Any

from absl import app, logging
from absl.flags import argparse_flags

from data_prep.annotators.names import DEFAULT_SPACY, installed_version, require_installed
from data_prep.atomic import replacing
from data_prep.readers.labels import LABELS
from data_prep.readers.nli import Pair
from dman_tf import cli, fine_tuning, pretrain, teach, train
from dman_tf.config import Config
from dman_tf.runs.folder import BUILTIN_FOLDER, Run
from experiments.builtin.claims import Claim, Claims
from experiments.builtin.materials import Materials
from experiments.builtin.packing import pack
from experiments.builtin.retellings import Retellings
from experiments.builtin.word_table import write_vectors
from experiments.paper.study import write_pairs

QUICK_TEACHER = "cross-encoder/nli-MiniLM2-L6-H768"
CAREFUL_TEACHER = "cross-encoder/nli-deberta-v3-xsmall"  # slower, and better at small differences
_RULE_DOUBT = 0.02  # the votes of each other label: a parse or a word's sense may be wrong
RECIPE = Config.named("fast").replace(
    hidden=128,
    freeze_encoder=True,
    ce_target="votes",
    ce_weight=1,
    batch_size=192,
    learning_rate=2e-3,
    keep=0.9,
    keep_decay=1,
    eval_steps=2_000,
)
# Each stage's files, as often as an epoch takes them, and the settings that it changes.
STAGES: list[tuple[list[str], dict[str, Any]]] = [
    (["gold"], {"epochs": 2}),
    (["gold", "edited", "rearranged", "claims"], {"epochs": 3}),
    (
        ["gold", "gold", "edited", "rearranged", "claims", "retellings"],
        {"epochs": 1, "learning_rate": 5e-4},
    ),
]


class Workshop:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.folder = Path(arguments.out)
        self.config = RECIPE.replace(data=arguments.data, word_vectors=self.folder / "vectors.txt")
        inputs = (Path(arguments.data), Path(arguments.wordnet), arguments.more_pairs)
        self.materials = Materials(*inputs)

    def encoder(self) -> Run:
        if not (vectors := Path(self.config.word_vectors)).exists():
            write_vectors(vectors, *self.materials.word_table())
        return pretrain(self.config, out=self.folder / "encoder")

    def lessons(self, name: str) -> Path:
        m, path = self.materials, self.folder / f"{name}.jsonl"

        def taught(pairs: Iterable[Any], teacher: str) -> None:
            teach(list(pairs), teacher, path, exclude=m.held_out)

        def by_rule(*claims: Iterable[Claim]) -> None:
            write_pairs(path, map(_as_pair, chain(*claims)), with_votes=True)

        def gold() -> Iterable[tuple[str, str, str]]:
            return ((p.premise, p.hypothesis, LABELS[p.label or 0]) for p in m.captions + m.genres)

        makers: dict[str, Callable[[], object]] = {
            "dev": lambda: write_pairs(path, m.dev_pairs()),
            "gold": lambda: taught(gold(), QUICK_TEACHER),
            "rearranged": lambda: taught(dict.fromkeys(m.rearranged()), QUICK_TEACHER),
            "edited": lambda: taught(dict.fromkeys(m.edited()), CAREFUL_TEACHER),
            "claims": lambda: by_rule(m.claims(Claims, 270_000), m.lengthened()),
            "retellings": lambda: by_rule(m.claims(Retellings, 70_000)),
        }
        if not path.exists():
            logging.info(f"Making {path}")
            makers[name]()
        return path

    def stage(self, number: int) -> Run:
        names, settings = STAGES[number]
        if number:
            config = fine_tuning(self.stage(number - 1)).replace(data=self.config.data)
        else:
            config = self.config.replace(encoder=self.encoder())
        if not (pairs := self.folder / f"stage-{number + 1}.jsonl").exists():
            with replacing(pairs) as partial, open(partial, "wb") as file:
                file.writelines(self.lessons(name).read_bytes() for name in names)
        out = self.folder / f"stage-{number + 1}"
        return train(config.replace(**settings), pairs, self.lessons("dev"), out=out)


def parse_arguments(argv: list[str]) -> argparse.Namespace:
    parser = argparse_flags.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", default="data", metavar="DIR", help="default: data")
    add("--wordnet", default="/usr/share/wordnet", metavar="DIR", help="WordNet 3.0's database")
    add("--more-pairs", action="append", default=[], metavar="FILE", help="labelled pairs to add")
    add("--out", default="runs/builtin", metavar="DIR", help="the work folder")
    add("--into", default=BUILTIN_FOLDER, metavar="DIR", help="default: the package's own folder")
    # For the Makefile, as on `dman train`.
    add("--check", action="store_true", help=argparse.SUPPRESS)
    return parser.parse_args(argv[1:])


def build(arguments: argparse.Namespace) -> None:
    if arguments.check:
        return print("" if installed_version(DEFAULT_SPACY) else DEFAULT_SPACY)
    require_installed(DEFAULT_SPACY)
    workshop = Workshop(arguments)
    trained = workshop.stage(len(STAGES) - 1)
    packed = pack(trained, workshop.lessons("dev"), workshop.folder / "model")
    shutil.copytree(packed, arguments.into, dirs_exist_ok=True)
    print(json.dumps({"model": str(arguments.into), **trained.results}))


def _as_pair(claim: Claim) -> Pair:
    premise, hypothesis, label = claim
    votes = tuple(1 - 2 * _RULE_DOUBT if each == label else _RULE_DOUBT for each in LABELS)
    return Pair(premise, hypothesis, LABELS.index(label), votes)


if __name__ == "__main__":
    app.run(lambda arguments: cli.main(arguments, build), flags_parser=parse_arguments)

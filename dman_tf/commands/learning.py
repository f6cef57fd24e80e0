"""`dman pretrain`, `dman train` and `dman ensemble`."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from absl import logging

from data_prep.annotators.names import installed_version
from dman_tf import stored_formats
from dman_tf.commands.arguments import reading
from dman_tf.config import Config, parse_settings
from dman_tf.data.job import Job
from dman_tf.runs.folder import Run
from dman_tf.runs.starting import fine_tuning
from dman_tf.training import stages
from dman_tf.training.devices import is_chief

_TWINS = ("epochs", "batch_size", "learning_rate", "clip_norm")  # each has a dmp_ one


def pretrain(arguments: Namespace) -> None:
    # To this command, `epochs=2` can only mean its own epochs.
    given, out = parse_settings(arguments.set), Path(arguments.out)
    own = {f"dmp_{key}": given.pop(key) for key in _TWINS if key in given}
    if unused := [key for key in given if key not in Config().settings_of("dmp")]:
        logging.warning(f"Pre-training does not use {', '.join(unused)}")
    inputs = (_config(arguments, own | given, out), arguments.corpus, out)
    options = {"restart": arguments.restart, "encoding": arguments.encoding}
    if arguments.check:
        _check(stages.marker_job(*inputs, **options), out)
    else:
        _print(stages.pretrain(*inputs, **options))


def train(arguments: Namespace) -> None:
    out = _out(arguments, "")
    config, pairs = _config(arguments, parse_settings(arguments.set), out), _pairs(arguments)
    if arguments.check:
        _check(stages.nli_job(config, **pairs), out)
    else:
        _print(stages.train(config, out=out, restart=arguments.restart, **pairs))


def ensemble(arguments: Namespace) -> None:
    out = _out(arguments, "-ensemble")
    config = _config(arguments, parse_settings(arguments.set), stages.members_folder(out) / "0")
    job = stages.nli_job(config, **_pairs(arguments))
    if arguments.check:
        _check(job, out, arguments.seeds)
    else:
        _print(stages.train_ensemble(job, out, arguments.seeds, arguments.restart))


def _config(arguments: Namespace, settings: dict[str, Any], folder: Path) -> Config:
    """For a run in `folder` from an earlier release, names mean what they meant then."""
    flags = ("data", "annotator", "limit", "encoder", "init")
    given = {key: value for key in flags if (value := vars(arguments).get(key)) is not None}
    version = stages.format_to_resume(folder, arguments.restart)
    base = stored_formats.preset(arguments.config or "paper", version)
    if start := (given | settings).get("init"):
        base = fine_tuning(start, base if arguments.config else None)
    config = base.replace(**given | settings)
    return stored_formats.with_old_annotator(config) if version < 3 else config


def _pairs(arguments: Namespace) -> dict[str, Any]:
    return {key: vars(arguments)[key] for key in ("train", "dev", "dataset")} | reading(arguments)


def _out(arguments: Namespace, suffix: str) -> Path:
    if arguments.dataset:
        name = Path(arguments.dataset).resolve().name
    else:
        file = Path(arguments.train)
        name = file.name.split(".")[0] if file.is_file() else "piped"
    return Path(arguments.out or Path("runs", (name.lower() or "pairs") + suffix))


def _check(job: Job, out: Path, members: int = 0) -> None:
    stages.check(job, out, members)
    if job.annotator and not installed_version(job.annotator):
        print(job.annotator)


def _print(run: Run | None) -> None:
    if run and is_chief():
        print(json.dumps({"run": str(run.folder), **run.results}))

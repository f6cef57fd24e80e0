"""`dman pretrain`, `dman train` and `dman ensemble`."""

import json
from argparse import Namespace
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from absl import logging

from data_prep.annotators.names import installed_version, require_installed
from data_prep.files import TextFile
from dman_tf.commands.arguments import reading
from dman_tf.config import PRETRAINED, Config, parse_settings
from dman_tf.jobs import Job, MarkerJob, NliJob
from dman_tf.resuming import earlier_run, is_complete, refusal
from dman_tf.runs import Run, check_destination, claimed
from dman_tf.runtime import is_chief, start_tensorflow
from dman_tf.transfer import fine_tuning

_TWINS = ("epochs", "batch_size", "learning_rate", "clip_norm")  # each has a dmp_ one


def pretrain(arguments: Namespace) -> None:
    # To this command, `epochs=2` can only mean its own epochs.
    given = parse_settings(arguments.set)
    own = {f"dmp_{key}": given.pop(key) for key in _TWINS if key in given}
    if unused := [key for key in given if key not in Config().settings_of("dmp")]:
        logging.warning(f"Pre-training does not use {', '.join(unused)}")
    job = MarkerJob(_config(arguments, own | given), arguments.corpus, arguments.encoding)
    out = Path(arguments.out)
    if _announce(job, out, f"pre-train for {job.config.dmp_epochs} epoch(s)", arguments):
        _print(out, _train(job, out, arguments.restart))


def train(arguments: Namespace) -> None:
    job, out = _nli_job(arguments, "")
    if _announce(job, out, f"train for up to {job.config.epochs} epoch(s)", arguments):
        _print(out, _train(job, out, arguments.restart))


def ensemble(arguments: Namespace) -> None:
    job, out = _nli_job(arguments, "-ensemble")
    home = out.with_name(f"{out.name}-members")
    work = f"train {arguments.seeds} members in {home}, for up to {job.config.epochs} epoch(s) each"
    if not _announce(job, out, f"{work}, and join them", arguments):
        return
    config, folders = job.config, [home / str(number) for number in range(arguments.seeds)]
    with claimed(out, config) if is_chief() else nullcontext():
        if Run.is_in(out) and not Run.open(out).members and not arguments.restart:
            raise refusal(out, "it is not an ensemble")
        for number, folder in enumerate(folders):
            logging.info(f"Member {number + 1} of {len(folders)}")
            job.config = config.replace(member=config.member + number)
            _train(job, folder, arguments.restart)
        if is_chief():
            job.config = config
            data = job.prepare()
            start_tensorflow()
            from dman_tf.ensemble import join_runs

            _print(out, join_runs(folders, data, out).facts["results"])


def _config(arguments: Namespace, settings: dict[str, Any]) -> Config:
    flags = ("data", "annotator", "limit", "encoder", "init")
    given = {key: value for key in flags if (value := vars(arguments).get(key)) is not None}
    base = Config.named(arguments.config or "paper")
    if start := (given | settings).get("init"):
        base = fine_tuning(start, base if arguments.config else None)
    return base.replace(**given | settings)


def _nli_job(arguments: Namespace, suffix: str) -> tuple[NliJob, Path]:
    config = _config(arguments, parse_settings(arguments.set))
    if dataset := arguments.dataset:
        name = Path(dataset).resolve().name
    else:
        dataset = {split: TextFile.given(vars(arguments)[split]) for split in ("train", "dev")}
        name = "piped" if dataset["train"].copy else Path(arguments.train).name.split(".")[0]
    config = config.replace(encoder=config.encoder or PRETRAINED)
    out = Path(arguments.out or Path("runs", (name.lower() or "pairs") + suffix))
    return NliJob(config, dataset, **reading(arguments)), out


def _announce(job: Job, out: Path, training: str, arguments: Namespace) -> bool:
    """Check the job and list its stages. Returns whether to run it."""
    check_destination(out, job.config)
    if not arguments.checked:
        stages = [*job.check(), f"{training}, into {out}"]
        logging.info(
            "\n".join(["Stages:", *(f"  {n}. {stage}" for n, stage in enumerate(stages, 1))])
        )
    if job.annotator and not arguments.check:
        require_installed(job.annotator)
    elif job.annotator and not installed_version(job.annotator):
        print(job.annotator)
    return not arguments.check


def _train(job: Job, out: Path, restart: bool) -> dict[str, Any]:
    with claimed(out, job.config) if is_chief() else nullcontext():
        facts = job.facts()
        earlier = None if restart else earlier_run(out, job.kind, job.config, facts["inputs"])
        if earlier and is_complete(earlier, job.config):
            logging.info(f"{out} has already ended. To train on, ask for more epochs")
            return earlier.facts["results"]
        data = job.prepare()
        sizes = (f"{name} {len(pairs):,}" for name, pairs in data.splits.items())
        logging.info(f"Pairs: {', '.join(sizes)}")

        start_tensorflow()
        from dman_tf.replicas import choose_strategy
        from dman_tf.training import MarkerTrainer, Trainer

        trainer = (Trainer if job.kind == "dman" else MarkerTrainer)(data, choose_strategy())
        return trainer.train(out, earlier, **facts)


def _print(out: Path, results: dict[str, Any]) -> None:
    if is_chief():
        print(json.dumps({"run": str(out), **results}))

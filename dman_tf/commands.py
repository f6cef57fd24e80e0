"""What each `dman` command does. Each checks its input before it imports TensorFlow."""

import json
from argparse import Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from absl import logging

from data_prep.annotators.names import installed_version, require_installed
from data_prep.errors import InputError
from data_prep.files import TextFile
from data_prep.nli import Pair, read_labelled_pairs, read_pairs
from data_prep.progress import progress
from data_prep.text import clean_sentence
from dman_tf.config import PRETRAINED, Config, parse_settings
from dman_tf.jobs import Job, MarkerJob, NliJob
from dman_tf.predictor import Prediction, Predictor
from dman_tf.runs import Run, check_destination
from dman_tf.runtime import start_tensorflow

_BOTH_STAGES = ("epochs", "batch_size", "learning_rate", "clip_norm")  # each has a dmp_ twin
_PRETRAINING = (
    *("data", "annotator", "word_vectors", "common_words", "limit", "seed"),
    *("hidden", "word_dim", "eval_steps", "kernel", "precision"),
)
_AFTER_TRAINING = ("kernel", "precision", "numbered_labels")
_FEW_PAIRS = 100  # up to here, tracing a graph costs more than it saves


def pretrain(arguments: Namespace) -> None:
    # To this command, `epochs=2` can only mean its own epochs.
    given = parse_settings(arguments.set)
    own = {f"dmp_{key}": given.pop(key) for key in _BOTH_STAGES if key in given}
    if unused := [key for key in given if key not in _PRETRAINING and not key.startswith("dmp_")]:
        logging.warning(f"Pre-training does not use {', '.join(unused)}")
    config = _config(arguments, own | given).replace(encoder="")
    job = MarkerJob(config, arguments.corpus)
    _run_job(job, Path(arguments.out), f"pre-train for {config.dmp_epochs} epoch(s)", arguments)


def train(arguments: Namespace) -> None:
    config = _config(arguments, parse_settings(arguments.set))
    job = NliJob(config.replace(encoder=config.encoder or PRETRAINED), arguments.dataset)
    out = Path(arguments.out or Path("runs", Path(arguments.dataset).resolve().name.lower()))
    _run_job(job, out, f"train for up to {config.epochs} epoch(s)", arguments)


def evaluate(arguments: Namespace) -> None:
    from dman_tf import evaluation

    run, config = _open_model(arguments)
    pairs = read_labelled_pairs(
        TextFile(Path(arguments.file)), config.labels, config.numbered_labels
    )
    report = evaluation.score(config.labels, _answers(run, config, arguments, pairs, len(pairs)))
    if arguments.json:
        print(json.dumps(report))
    else:
        evaluation.print_tables(report)


def predict(arguments: Namespace) -> None:
    run, config = _open_model(arguments)
    pairs: Iterable[Pair]
    total: int | None
    if arguments.file is None:
        premise = clean_sentence(arguments.premise, "premise")
        pairs, total = [Pair(premise, clean_sentence(arguments.hypothesis, "hypothesis"))], 1
    else:
        file = TextFile(Path(arguments.file))
        # A first pass finds a bad row before any output, unless this is a pipe and has no second.
        total = sum(1 for _ in read_pairs(file)) if file.path.is_file() else None
        pairs = read_pairs(file)
    for pair, prediction in _answers(run, config, arguments, pairs, total):
        print(json.dumps(prediction if pair.id in (None, "") else prediction | {"id": pair.id}))


def _config(arguments: Namespace, settings: dict[str, Any]) -> Config:
    flags = {key: vars(arguments).get(key) for key in ("data", "annotator", "limit", "encoder")}
    given = {key: value for key, value in flags.items() if value is not None}
    return Config.named(arguments.config).replace(**given | settings)


def _run_job(job: Job, out: Path, training: str, arguments: Namespace) -> None:
    check_destination(out, job.config)
    if not arguments.checked:
        stages = [*job.check(), f"{training}, into {out}"]
        logging.info(
            "\n".join(["Stages:", *(f"  {n}. {stage}" for n, stage in enumerate(stages, 1))])
        )
    if arguments.check:
        if job.annotator and not installed_version(job.annotator):
            print(job.annotator)
        return
    if job.annotator:
        require_installed(job.annotator)
    data = job.prepare()
    logging.info("Pairs: " + ", ".join(f"{name} {len(s):,}" for name, s in data.splits.items()))

    start_tensorflow()
    from dman_tf.replicas import choose_strategy
    from dman_tf.training import MarkerTrainer, Trainer

    trainer = (Trainer if job.kind == "dman" else MarkerTrainer)(data, choose_strategy())
    results = trainer.train(out, job.cache().name)
    if trainer.is_chief:
        print(json.dumps({"run": str(out), **results}))


def _open_model(arguments: Namespace) -> tuple[Run, Config]:
    run = Run.open(Path(arguments.model), "dman")
    base = run.config.replace(kernel="auto", precision="auto")
    config = base.with_settings(arguments.set)
    if config.replace(**{key: getattr(base, key) for key in _AFTER_TRAINING}) != base:
        raise InputError(f"for a trained model, --set takes only {', '.join(_AFTER_TRAINING)}")
    return run, config


def _answers(
    run: Run, config: Config, arguments: Namespace, pairs: Iterable[Pair], total: int | None
) -> Iterator[tuple[Pair, Prediction]]:
    with Predictor(
        run, arguments.annotator, start_tensorflow, config.kernel, config.precision
    ) as predictor:
        answers = predictor.stream(pairs, trace=total is None or total > _FEW_PAIRS)
        yield from progress(answers, "Predicting", "pairs", total=total, disable=total == 1)

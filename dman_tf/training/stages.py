"""The paper's two stages, from pairs to a finished run. The commands call these."""

import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from absl import logging

from data_prep.errors import InputError
from dman_tf import stored_formats, tensorflow_setup
from dman_tf.config import PRETRAINED, Config
from dman_tf.data.job import Job
from dman_tf.data.marker_job import MarkerJob
from dman_tf.data.nli_job import NliJob
from dman_tf.runs.folder import Run, check_destination, claimed
from dman_tf.training.devices import is_chief, try_gpu
from dman_tf.training.resuming import earlier_run, is_complete, refusal

Place = str | os.PathLike


def pretrain(
    config: Config,
    corpus: Any = "",
    out: Place = PRETRAINED,
    *,
    callbacks: Sequence[Any] = (),
    restart: bool = False,
    encoding: str = "utf-8",
) -> Run:
    """Pre-train the sentence encoder on discourse markers, as `dman pretrain` does.

        encoder = pretrain(Config.named("fast"), "books/")

    Args:
        config: its `dmp_` settings apply here.
        corpus: a file or folder of books (.txt) or marker pairs (.tsv), or rows of (S1, S2,
            marker). By default, `novels/` in the data folder, or else DisSent's published pairs.
        out, callbacks, restart: as for `train`.
        encoding: of the corpus.
    """
    job = marker_job(config, corpus, Path(out), restart, encoding)
    _begin(job, Path(out))
    return _carry_out(job, Path(out), restart, callbacks)


def train(
    config: Config,
    train: Any = None,
    dev: Any = None,
    *,
    out: Place,
    dataset: Place | None = None,
    layers: Mapping[str, Any] | None = None,
    callbacks: Sequence[Any] = (),
    restart: bool = False,
    encoding: str = "utf-8",
    columns: Mapping[str, str] | None = None,
) -> Run:
    """Train DMAN as `dman train` does: keep the best model on dev, stop early, and calibrate.

        run = train(Config.named("fast"), train=frame, dev="dev.csv", out="runs/mine")
        print(run.results["dev"]["accuracy"])

    The same call resumes a run that was stopped, and returns one that has ended.

    Args:
        config: unless it names an `encoder`, the one in runs/pretrain is used.
        train, dev: each a file, a DataFrame, a Hugging Face `Dataset`, dicts, or tuples of
            (premise, hypothesis, label) or (premise, hypothesis, label, votes). Without `dev`, a
            share of `train` is held out.
        out: the run folder, for `load`.
        dataset: in place of `train` and `dev`: "snli", "multinli", or a folder that holds both.
        layers: your own Keras layers for "attention", "pooling" or "head". See docs/extending.md.
        callbacks: Keras callbacks. Each epoch gives them `loss`, `val_loss` and `val_accuracy`.
        restart: move any run in `out` aside, and start anew.
        encoding: of text files.
        columns: the column of any field that has an unusual one, as in {"premise": "text"}.
    """
    job = nli_job(config, train, dev, dataset, encoding=encoding, columns=columns)
    _begin(job, Path(out))
    return _carry_out(job, Path(out), restart, callbacks, layers)


def train_ensemble(job: NliJob, out: Path, members: int, restart: bool = False) -> Run | None:
    """Train each member in a folder beside `out`, and join them. Only the chief gets the run."""
    config, home = job.config, members_folder(out)
    _begin(job, out, members)
    folders = [home / str(number) for number in range(members)]
    with _holding(out, config):
        if Run.is_in(out) and not Run.open(out).members and not restart:
            raise refusal(out, "it is not an ensemble")
        for number, folder in enumerate(folders):
            logging.info(f"Member {number + 1} of {members}")
            job.config = config.replace(member=config.member + number)
            _carry_out(job, folder, restart)
        job.config = config
        return join(job, folders, out) if is_chief() else None


def join(job: NliJob, folders: Sequence[Path], out: Path) -> Run:
    data = job.prepare()
    tensorflow_setup.before_import()
    from dman_tf.training.joining import join_runs

    return join_runs(folders, data, out)


def members_folder(out: Path) -> Path:
    place = out if out.name not in ("", "..") else out.resolve()
    return place.parent / f"{place.name}-members"


def marker_job(config: Config, corpus: Any, out: Path, restart: bool, encoding: str) -> MarkerJob:
    return MarkerJob(config, corpus, encoding, keeps_tokens=format_to_resume(out, restart) >= 3)


def nli_job(config: Config, train: Any, dev: Any, dataset: Place | None, **reading: Any) -> NliJob:
    if (train is None) == (dataset is None) or (dev is not None and train is None):
        raise InputError("give either dataset, or train and perhaps dev")
    if (dataset is not None or dev is not None) and config.dev_share != Config().dev_share:
        raise InputError("dev_share holds pairs out only where no dev set is given")
    config = config.replace(encoder=config.encoder or PRETRAINED)
    given = {"train": train} if dev is None else {"train": train, "dev": dev}
    pairs = given if dataset is None else os.fspath(dataset)
    return NliJob(config, pairs, **reading)


def format_to_resume(folder: Path, restart: bool) -> int:
    """The format in which the run in `folder` began, or today's if a new one will."""
    facts = Run.open(folder).facts if Run.is_in(folder) and not restart else {}
    return stored_formats.first_format(facts)


def check(job: Job, out: Path, members: int = 0) -> None:
    """Refuse bad input, and list the stages to come."""
    check_destination(out, job.config)
    training = f"train for up to {job.config.epochs} epoch(s)"
    if members:
        training += f" each of {members} members in {members_folder(out)}, and join them"
    elif job.kind == "dmp":
        training = f"pre-train for {job.config.dmp_epochs} epoch(s)"
    stages = [*job.check(), f"{training}, into {out}"]
    logging.info("\n".join(["Stages:", *(f"  {n}. {stage}" for n, stage in enumerate(stages, 1))]))


def _begin(job: Job, out: Path, members: int = 0) -> None:
    """Whatever can fail should fail before the long work."""
    check(job, out, members)
    try_gpu(job.config)
    job.try_annotator()


def _holding(folder: Path, config: Config) -> AbstractContextManager:
    return claimed(folder, config) if is_chief() else nullcontext()


def _carry_out(
    job: Job,
    out: Path,
    restart: bool,
    callbacks: Sequence[Any] = (),
    layers: Mapping[str, Any] | None = None,
) -> Run:
    with _holding(out, job.config):
        if layers:  # Keras is here already. Each run gets new layers, as `load` would make them.
            from dman_tf.layers.own import description

            layers = {place: description(layer) for place, layer in layers.items()}
        facts = job.facts()
        earlier = None if restart else earlier_run(out, job.kind, job.config, facts["inputs"])
        if earlier and not job.config.init and earlier.facts.get("own_layers") != (layers or None):
            raise refusal(out, "it has other layers of its own")
        if earlier and is_complete(earlier, job.config):
            logging.info(f"{out} has already ended. To train on, ask for more epochs")
            return earlier
        data = job.prepare()
        sizes = (f"{name} {len(pairs):,}" for name, pairs in data.splits.items())
        logging.info(f"Pairs: {', '.join(sizes)}")

        tensorflow_setup.before_import()
        from dman_tf.training.loop import MarkerTrainer, Trainer

        kind = Trainer if job.kind == "dman" else MarkerTrainer
        results = kind(data, callbacks=callbacks, layers=layers).train(out, earlier, **facts)
        return Run.open(out) if is_chief() else Run(out, data.config, {"results": results})

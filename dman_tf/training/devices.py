"""What can be known of this machine's part in a job before TensorFlow takes its devices."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable
from importlib import import_module, metadata

from absl import logging

from data_prep.errors import InputError
from dman_tf.config import Config

_TRIAL = "dman_tf.training.trial_step"
_REASON = re.compile(r"dlopen|Could not (load|find)|cuInit|CUDA_ERROR|[Ii]gnoring visible|mismatch")


def is_chief() -> bool:
    """Whether this is the process that writes: the only one, or the first that TF_CONFIG names."""
    cluster = json.loads(os.environ.get("TF_CONFIG") or "{}")
    first = "chief" if "chief" in cluster.get("cluster", {}) else "worker"
    task = cluster.get("task", {})
    return task.get("type", first) == first and int(task.get("index", 0)) == 0


def try_gpu(config: Config) -> None:
    """If there is a card, take one tiny step on it now, and not after hours of tagging."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not (card := _card()):
        return
    settings = (config.kernel, config.precision)
    if "tensorflow" in sys.modules:  # it may hold all of the card's memory, so try it here
        try:
            gpus, log = import_module(_TRIAL).trial_step(*settings), ""
        except Exception as error:
            raise _failure(card, str(error)) from error
    else:
        verbose = {"TF_CPP_MIN_LOG_LEVEL": "0", "TF_CPP_VMODULE": "dso_loader=1"}
        command = [sys.executable, "-m", _TRIAL, *settings]
        result = subprocess.run(command, env=os.environ | verbose, capture_output=True, text=True)
        if result.returncode:
            raise _failure(card, result.stderr or f"it crashed with status {result.returncode}")
        gpus, log = int(result.stdout.split()[-1]), result.stderr
    if not gpus:
        reasons = [line.rpartition("] ")[2] for line in log.splitlines() if _REASON.search(line)]
        reason = (
            " ".join(dict.fromkeys(reasons))[:600] or "see what it printed when it was imported"
        )
        logging.warning(
            f"nvidia-smi lists {card}, but TensorFlow does not use it, so training will be on the "
            f"CPU. TensorFlow's reason: {reason}. The CUDA libraries come with the gpu extra."
        )


def clashing_wheels(installed: Iterable[metadata.Distribution]) -> set[str]:
    """The packages that own a shared library which another owns too. One overwrote the other."""
    owners = defaultdict(set)
    for package in installed:
        for file in package.files or ():
            if re.search(r"\.(so(\.\d+)*|dll|dylib)$", file.name):
                owners[str(package.locate_file(file))].add(package.name)
    return {name for names in owners.values() if len(names) > 1 for name in names}


def _card() -> str:
    if not shutil.which("nvidia-smi"):
        return ""
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout
    return next(iter(re.findall(r"^GPU \d+: (.*?)(?: \(|$)", listing, re.MULTILINE)), "")


def _failure(card: str, log: str) -> InputError:
    lines = [line.strip() for line in log.splitlines() if line.strip()]
    causes = [line for line in lines if re.search("(?i)cudnn|dnn |cuda_error|ptx|memory", line)]
    cause = (causes or lines or [""])[-1]
    advice = "Its driver, or TensorFlow's CUDA libraries, may not support this card."
    if clashing := clashing_wheels(metadata.distributions()):
        advice = f"{', '.join(sorted(clashing))} overwrite each other; make a new environment."
    return InputError(
        f"a trial step on {card} failed ({cause[:300]}). {advice} To train on the CPU, set "
        'CUDA_VISIBLE_DEVICES="".'
    )

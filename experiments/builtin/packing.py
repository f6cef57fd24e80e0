"""A trained run as the folder that the package ships."""

from pathlib import Path
from typing import Any

import numpy as np

from data_prep.batches import Batcher
from data_prep.errors import InputError
from data_prep.readers.files import InputFile
from data_prep.readers.nli import read_labelled_pairs
from dman_tf import tensorflow_setup
from dman_tf.config import BUILTIN, Config
from dman_tf.data.nli_job import tag_pairs
from dman_tf.inference.predictor import Predictor
from dman_tf.runs.folder import Run

MOST_BYTES = 20_000_000
# A run's own recipe is what fine-tunes it, so the packed one has a recipe for a user's few pairs.
_FINE_TUNING = {"batch_size": 32, "learning_rate": 5e-4, "epochs": 6, "eval_steps": 750}


def pack(trained: Run, dev_file: Path, folder: Path) -> Run:
    """Its weights are rounded to float16, and it names no file of the machine that made it."""
    tensorflow_setup.before_import()
    from dman_tf.runs.graph import Dev, add_graph
    from dman_tf.runs.restoring import restore

    model = restore(trained)
    inputs: dict[str, Any] = {"data": Config().data, "encoder": BUILTIN, "init": BUILTIN}
    model.config = trained.config.replace(word_vectors=BUILTIN, **inputs, **_FINE_TUNING)
    run = Run.create(folder, model, trained.vocabulary)
    weights = {name: weight.numpy() for name, weight in model.stored_weights().items()}
    run.write_weights({n: w.astype(np.float16) if w.ndim else w for n, w in weights.items()})

    pairs = tag_pairs(read_labelled_pairs(InputFile(dev_file)), run.config)

    def accuracy(scores: np.ndarray) -> float:
        return float(np.mean(scores.argmax(1) == pairs.labels))

    batcher = Batcher(pairs, run.vocabulary, run.config.word_characters)
    add_graph(run, Dev(batcher, accuracy, accuracy(Predictor(run).probabilities(pairs))))
    run.finish({key: trained.results[key] for key in ("steps", "train_pairs", "temperature")})
    if (size := sum(file.stat().st_size for file in folder.iterdir())) > MOST_BYTES:
        raise InputError(f"{folder} takes {size:,} bytes, and may take {MOST_BYTES:,}")
    return run

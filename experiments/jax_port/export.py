"""Write what `port.py` trains from, and what `check.py` holds it to.

python export.py FOLDER DATA PAPER_ENCODER FAST_ENCODER
"""

import json
import pickle
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

from dman_tf.config import Config
from dman_tf.dman import build_dman
from dman_tf.jobs import NliJob


def ported(model):
    """The trainable weights, with an LSTM's two directions stacked."""
    own = {name: w.numpy() for name, w in model.stored_weights().items() if w.trainable}
    weights = {name: value for name, value in own.items() if "lstm_cell" not in name}
    for name in (name for name in own if "/forward/" in name):
        both = np.stack([own[name], own[name.replace("forward", "backward")]])
        weights[name.replace("forward/lstm_cell/", "")] = both
    rows = -weights["encoding/kernel"].shape[1] % 8  # a GPU's products want aligned rows
    weights["encoding/kernel"] = np.pad(weights["encoding/kernel"], [(0, 0), (0, rows), (0, 0)])
    return weights


def arrays(data):
    """Each pair as [side, time, (word type, POS, NER, match bits)], and the types' tables."""
    types, found = {(0,) * 17: 0}, {}
    for split in ("train", "dev"):
        batcher = data.batcher(split)
        pairs = batcher.pairs
        tokens = np.zeros((len(pairs), 2, pairs.lengths().max(), 4), np.uint16)
        for rows in batcher.scoring_rows():
            inputs = batcher.inputs(rows)
            for number, side in enumerate(("premise", "hypothesis")):
                words, letters, pos, ner, match = (
                    inputs[f"{side}_{name}"]
                    for name in ("words", "characters", "pos", "ner", "match")
                )
                keys = np.dstack([words, letters]).reshape(-1, 17).tolist()
                kind = np.reshape([types.setdefault(tuple(k), len(types)) for k in keys], pos.shape)
                tokens[rows, number, : pos.shape[1]] = np.dstack(
                    [kind, pos, ner, match @ [1, 2, 4]]
                )
        found |= {split: tokens, f"{split}_labels": pairs.labels, f"{split}_votes": pairs.votes}
    table = np.array(list(types), np.int32)
    used, word = np.unique(table[:, 0], return_inverse=True)
    glove = data.vocabulary.word_vectors[used]
    return found | {"glove": glove, "word": word.astype(np.int32), "spelling": table[:, 1:]}


def main(folder, data_folder, *encoders):
    folder = Path(folder)
    for name, encoder in zip(("paper", "fast"), encoders, strict=True):
        c = Config.named(name).replace(data=data_folder, annotator="spacy", encoder=encoder)
        data = NliJob(c, "snli").prepare()
        (folder / f"{name}.json").write_text(json.dumps(c.to_dict()))
        np.savez_compressed(folder / name, **ported(build_dman(c, data.vocabulary)))

        # Without dropout and sampling, both models must take the same steps.
        plain = c.replace(keep=1, keep_decay=1, reward="exact")
        model, dev = build_dman(plain, data.vocabulary), data.batcher("dev")
        rows = np.arange(0, 800, 100)
        batch, learn = (dev.inputs(rows), dev.targets(rows)), tf.function(model.learn_from)
        before = ported(model)
        losses = [float(learn(batch)[0]) for _ in range(5)]
        model.optimizer.finalize_variable_values(model.trainable_weights)
        logits = model.logits(batch[0], False).numpy()
        expected = (plain.to_dict(), rows, before, losses, ported(model), logits)
        (folder / f"{name}.check").write_bytes(pickle.dumps(expected))
    np.savez_compressed(folder / "data", **arrays(data))


if __name__ == "__main__":
    main(*sys.argv[1:])

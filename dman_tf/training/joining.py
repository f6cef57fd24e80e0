"""Finished runs, joined into an ensemble."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from data_prep.errors import InputError
from dman_tf.data.splits import Data
from dman_tf.models.ensemble import Ensemble
from dman_tf.models.tracing import traced
from dman_tf.runs.folder import Run
from dman_tf.runs.graph import Dev, add_graph


def join_runs(folders: Sequence[Path], data: Data, out: Path) -> Run:
    """Join runs that were trained on `data`, then calibrate and score the whole on its dev sets."""
    runs = [Run.open(folder, "dman") for folder in folders]
    made_of = [run.weights_digest() for run in runs]
    if Run.is_in(out) and (old := Run.open(out)).is_finished and old.facts.get("of") == made_of:
        return old
    model = Ensemble.of(data.config, data.vocabulary, members=len(runs))
    for run, member in zip(runs, model.members, strict=True):
        if not run.vocabulary.has_entries_of(data.vocabulary):
            raise InputError(f"{run.folder} was trained on other data than the other members")
        run.read_weights(member.stored_weights())

    logits_of = traced(lambda inputs: model.logits(inputs, False))
    logits = {name: data.batcher(name).map_inputs(logits_of) for name in list(data.splits)[1:]}
    dev = next(iter(logits))
    # A mean of calibrated members is less sure than it should be.
    temperature = model.calibrate_on(logits[dev], data.splits[dev].labels)
    scores = {name: data.report(name, logits[name]) for name in logits}

    sources = runs[0].facts.get("sources", {})
    joined = Run.create(out, model, data.vocabulary, of=made_of, sources=sources)
    joined.write_weights(model.stored_weights())
    score = partial(data.score, dev)
    add_graph(joined, Dev(data.batcher(dev), score, score(logits[dev])))
    results = {"members": len(runs), "train_pairs": len(data.splits["train"])}
    joined.finish(results | {"temperature": temperature} | scores)
    return joined

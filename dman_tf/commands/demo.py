"""`dman demo`: the other commands, one after another, on a synthetic sample."""

from argparse import Namespace
from pathlib import Path

from absl import logging

from data_prep.synthetic import write_sample
from dman_tf.commands.arguments import dispatch, parse_arguments

_PAIR = ("A dog is running in the park.", "The animal is sleeping.")


def demo(arguments: Namespace) -> None:
    def dman(*words: object) -> None:
        dispatch(parse_arguments(["dman", *map(str, words)]))

    sample, encoder, model = (
        Path(arguments.out, f"demo{e}") for e in ("-synthetic", "-encoder", "")
    )
    logging.info("The demo data is synthetic: its scores say nothing of real language.")
    write_sample(sample)
    shared = ("--config", "demo", "--set", f"word_vectors={sample / 'vectors.txt'}", "--restart")
    dman("pretrain", *shared, "--corpus", sample / "markers.tsv", "--out", encoder)
    dman("train", *shared, "--dataset", sample, "--encoder", encoder, "--out", model)
    logging.info("Held-out synthetic pairs (chance is 33%):")
    dman("evaluate", "--model", model, sample / "test.jsonl")
    logging.info('The synthetic model on "{}" and "{}":'.format(*_PAIR))
    dman("predict", "--model", model, "--premise", _PAIR[0], "--hypothesis", _PAIR[1])

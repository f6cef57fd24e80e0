"""A Hugging Face NLI model, run on ONNX Runtime."""

import json
import logging
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from data_prep.batches import scoring_batches
from data_prep.cache import cache_path, cached
from data_prep.errors import InputError
from data_prep.processes import Worker, cores
from data_prep.readers.files import InputFile
from data_prep.readers.labels import LABELS, TWO_WAY, meaning
from dman_tf.graphs.runtime import onnxruntime, session_options

_BATCH_TOKENS = 1_000
_FIELDS = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}


class Teacher:
    """`name` is a model on the hub, or a folder. It is converted once, into the cache."""

    def __init__(self, name: str, precision: str = "int8", threads: int = 1) -> None:
        try:
            from tokenizers import Tokenizer
        except ImportError:
            raise InputError("a teacher needs tokenizers; run: pip install '.[teach]'") from None
        files = sorted(Path(name).iterdir()) if Path(name).is_dir() else []
        place = cache_path("teachers", [InputFile(file).stamp() for file in files] or name)
        folder = cached(place, lambda new: _convert(name, new))
        self.identity = [folder.name, precision]

        config = json.loads((folder / "config.json").read_bytes())
        given = config.get("id2label", {})
        names = [given[number] for number in sorted(given, key=int)]
        meanings = [str(meaning(each)) for each in names]
        self.labels = LABELS if len(names) == len(LABELS) else TWO_WAY
        if sorted(meanings) != sorted(self.labels):
            raise InputError(
                f"the labels of {name} are {', '.join(names[:5]) or 'unnamed'}, and not those of "
                "NLI; if it is an NLI model, name them under id2label in a copy's config.json"
            )
        self._order = list(map(meanings.index, self.labels))
        self.longest_pair, self._padding = config["longest_pair"], config.get("pad_token_id") or 0
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        options = session_options()
        options.intra_op_num_threads = threads
        self._session = onnxruntime.InferenceSession(folder / f"{precision}.onnx", options)

    def probabilities(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        """[pairs, labels]. A pair that is too long gets NaN, since a cut could change its label."""
        encoded = self._tokenizer.encode_batch(list(pairs))
        lengths = np.array([len(each.ids) for each in encoded])
        rows = np.argsort(lengths, stable=True)
        rows = rows[lengths[rows] <= self.longest_pair]
        batches = scoring_batches(rows, lengths, _BATCH_TOKENS) if len(rows) else []
        found = np.full((len(pairs), len(self.labels)), np.nan)
        with ThreadPoolExecutor(cores()) as threads:
            answers = threads.map(self._of_batch, ([encoded[row] for row in b] for b in batches))
            for batch, answer in zip(batches, answers, strict=True):
                found[batch] = answer
        return found

    def _of_batch(self, encoded: list[Any]) -> np.ndarray:
        inputs = {}
        for name in (each.name for each in self._session.get_inputs()):
            shape, padding = (
                (len(encoded), len(encoded[-1].ids)),
                self._padding * (name == "input_ids"),
            )
            inputs[name] = np.full(shape, padding, np.int64)
            for row, each in zip(inputs[name], encoded, strict=True):
                row[: len(each.ids)] = getattr(each, _FIELDS[name])
        logits = self._session.run(None, inputs)[0][:, self._order]
        weights = np.exp(logits - logits.max(1, keepdims=True))
        return weights / weights.sum(1, keepdims=True)


def _convert(name: str, folder: Path) -> None:
    with closing(Worker({"CUDA_VISIBLE_DEVICES": ""})) as worker:
        try:
            worker.submit(_in_worker, name, folder).result()
        except BrokenExecutor:
            raise OSError("the teacher's process died, perhaps for lack of memory") from None


def _in_worker(name: str, folder: Path) -> None:
    from dman_tf.teaching.quantising import write_teacher

    logging.disable(logging.WARNING)  # the libraries' advice is for their own users
    write_teacher(name, folder)

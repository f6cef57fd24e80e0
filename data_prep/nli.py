"""NLI pairs with their labels, annotators' votes, ids and genres."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from absl import logging

from data_prep.downloads import DataFolder
from data_prep.errors import InputError, nearest
from data_prep.files import TextFile, files_under
from data_prep.records import VOTE_FIELDS, Record, read_records
from data_prep.text import TooLongError, clean_sentence, row_values

LABELS = ("entailment", "neutral", "contradiction")
_NO_CONSENSUS = ("-", "-1")
# The first dev split is the one that picks the checkpoint.
_DEV_SPLITS = {"snli": ("dev",), "multinli": ("dev_matched", "dev_mismatched")}


@dataclass(frozen=True, slots=True)
class Pair:
    premise: str
    hypothesis: str
    label: int | None = None
    votes: tuple[int, ...] = ()  # the label that each annotator chose
    id: str | int | None = None
    genre: str = ""


def dataset_files(
    dataset: str, data: DataFolder, splits: Sequence[str] = ()
) -> dict[str, TextFile]:
    """The splits of `snli`, `multinli`, or a folder that holds train.* and dev.*; train first."""
    name = dataset.lower()
    if name in _DEV_SPLITS:
        stem = f"{name}_1.0/{name}_1.0"
        return {
            split: data.find(name, f"{stem}_{split}.jsonl", also=[f"{stem}_{split}.txt"])
            for split in splits or ("train", *_DEV_SPLITS[name])
        }
    if not Path(dataset).is_dir():
        raise InputError(
            f"the dataset {dataset!r} is not snli, multinli, or a folder with a train and a dev "
            f"file; did you mean {nearest(name, _DEV_SPLITS)}?"
        )
    files = files_under(Path(dataset), ".jsonl", ".tsv", ".csv", ".txt")
    chosen = {}
    for split in ("train", "dev"):
        found = [file for file in files if file.path.name.lower().split(".")[0] == split]
        if len(found) != 1:
            raise InputError(
                f"{dataset} must hold one {split} file (.jsonl, .tsv, .csv or .txt), "
                f"not {len(found)}"
            )
        chosen[split] = found[0]
    return chosen


def read_pairs(file: TextFile) -> Iterator[Pair]:
    """Every row of the file, labels unread."""
    for row, record in read_records(file):
        try:
            yield Pair(*_sentences(record), id=record.get("id"))
        except InputError as error:
            raise file.error(row, error) from None


def read_labelled_pairs(
    file: TextFile,
    labels: Sequence[str] = LABELS,
    numbered: Sequence[str] = (),
    is_training: bool = False,
) -> list[Pair]:
    """The rows that have a gold label. `numbered` names the labels that 0, 1, ... stand for.

    A training row past the length limit is named and left out. Elsewhere it is refused, since
    leaving it out would change a score.
    """
    index = label_index(labels, numbered)
    pairs = []
    for row, record in read_records(file):
        try:
            if pair := labelled_pair(record, index):
                pairs.append(pair)
        except InputError as error:
            if not (is_training and isinstance(error, TooLongError)):
                raise file.error(row, error) from None
            logging.warning(f"Left out of training: {file.error(row, error)}")
    if not pairs:
        raise InputError(f"{file} holds no labelled pairs")
    return pairs


def pairs_from_rows(
    rows: Iterable[Sequence[Any]],
    index: dict[str, int] | None,
    name: str,
    needs_label: bool = False,
) -> Iterator[Pair]:
    """Rows of (premise, hypothesis) and, given an `index` of labels, a label and votes."""
    fields = ("premise", "hypothesis", "label", "votes")[: 4 if index else 2]
    for number, row in enumerate(rows):
        try:
            record = dict(zip(fields, row_values(row, fields), strict=False))
            if not index or (len(record) == 2 and not needs_label):
                yield Pair(*_sentences(record))
            elif pair := labelled_pair(record, index):
                yield pair
        except InputError as error:
            raise InputError(f"{name}[{number}]: {error}") from None


def label_index(labels: Sequence[str], numbered: Sequence[str] = ()) -> dict[str, int]:
    index = {label.lower(): number for number, label in enumerate(labels)}
    return index | {str(number): _label(label, index) for number, label in enumerate(numbered)}


def labelled_pair(record: Record, index: dict[str, int]) -> Pair | None:
    """The record as a pair, or None where its annotators reached no consensus."""
    if str(record.get("label")).strip() in _NO_CONSENSUS:
        return None
    sentences = _sentences(record)
    label = _label(record.get("label"), index)
    cast = record.get("votes") or [record.get(field) for field in VOTE_FIELDS]
    if not isinstance(cast, list | tuple):
        raise InputError("annotator_labels must be a JSON list; in a table, use label1 to label5")
    votes = tuple(_label(vote, index) for vote in cast if vote is not None and str(vote).strip())
    genre = str(record.get("genre") or "").strip().lower()
    return Pair(*sentences, label, votes or (label,), record.get("id"), genre)


def _sentences(record: Record) -> tuple[str, str]:
    return (
        clean_sentence(record.get("premise"), "premise"),
        clean_sentence(record.get("hypothesis"), "hypothesis"),
    )


def _label(value: object, index: dict[str, int]) -> int:
    name = "" if value is None else str(value).strip().lower()
    if name in index:
        return index[name]
    if not name:
        raise InputError("there is no label (in a column named label or gold_label)")
    if name.isdigit() and "0" not in index:
        raise InputError(
            f"the label is the number {name[:20]}, and datasets number labels differently; say "
            f"what 0, 1, ... mean, as in --set numbered_labels={','.join(LABELS)} "
            "(Hugging Face's order)"
        )
    raise InputError(f"the label {name[:40]!r} is not one of {', '.join(index)}")

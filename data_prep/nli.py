"""NLI pairs with their labels, votes, ids and genres: the one reader of every command."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from absl import logging

from data_prep.downloads import DataFolder
from data_prep.errors import InputError, nearest
from data_prep.files import TextFile, files_under
from data_prep.labels import LABELS, TWO_WAY, LabelSet, is_two_way_name, label_name
from data_prep.records import Record, read_records
from data_prep.text import TooLongError, clean_sentence, row_values

READER_VERSION = 2  # raise it when the same file would give other pairs
# The first dev split is the one that picks the checkpoint.
_DEV_SPLITS = {"snli": ("dev",), "multinli": ("dev_matched", "dev_mismatched")}
_HUGGING_FACE = {"premise", "hypothesis", "label"}


@dataclass(frozen=True, slots=True)
class Pair:
    premise: str
    hypothesis: str
    label: int | None = None
    votes: tuple[float, ...] = ()  # the share of annotators who chose each label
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
    if Path(dataset).is_file():
        raise InputError(f"{dataset} is a file: give it as --train (TRAIN=), with --dev (DEV=)")
    if not Path(dataset).is_dir():
        raise InputError(
            f"the dataset {dataset!r} is not snli, multinli, or a folder with a train and a dev "
            f"file; did you mean {nearest(name, _DEV_SPLITS)}?"
        )
    files = files_under(Path(dataset), ".jsonl", ".json", ".tsv", ".csv", ".txt")
    chosen = {}
    for split in ("train", "dev"):
        found = [file for file in files if file.path.name.lower().split(".")[0] == split]
        if len(found) != 1:
            raise InputError(
                f"{dataset} must hold one {split} file (.jsonl, .json, .tsv, .csv or .txt), "
                f"not {len(found)}; or name the files with --train and --dev"
            )
        chosen[split] = found[0]
    return chosen


def labels_of(
    file: TextFile, labels: Sequence[str] = LABELS, numbered: Sequence[str] = ()
) -> tuple[str, ...]:
    """`labels`, unless they are the usual three and the file sets entailment against the rest."""
    if tuple(labels) == LABELS and file.exists():
        for record in read_records(file):
            name = label_name(record.fields.get("label"))
            if any(map(is_two_way_name, (name, *numbered))):
                return TWO_WAY
            if name not in ("entailment", "neutral", "-", "-1"):
                break
    return tuple(labels)


def read_pairs(file: TextFile) -> Iterator[Pair]:
    """Every row of the file, labels unread."""
    for row, fields, _ in read_records(file):
        try:
            yield Pair(*_sentences(fields), id=fields.get("id"))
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
    label_set, pairs, skipped = None, [], 0
    for record in read_records(file, labels):
        label_set = label_set or LabelSet(labels, _numbering(file, record, labels, numbered))
        try:
            if pair := _labelled_pair(record.fields, label_set):
                pairs.append(pair)
            skipped += not pair
        except InputError as error:
            if not (is_training and isinstance(error, TooLongError)):
                raise file.error(record.row, error) from None
            logging.warning(f"Left out of training: {file.error(record.row, error)}")
    if not pairs:
        raise InputError(f"{file} holds no labelled pairs")
    if skipped:
        logging.warning(f"{file}: skipped {skipped:,} row(s) with no consensus label")
    if empty := sum(not (pair.premise and pair.hypothesis) for pair in pairs):
        logging.warning(f"{file}: {empty:,} pair(s) have an empty sentence")
    return pairs


def pairs_from_rows(
    rows: Iterable[Sequence[Any]], labels: LabelSet | None, name: str, needs_label: bool = False
) -> Iterator[Pair]:
    """Rows of (premise, hypothesis) and, given `labels`, a label and votes."""
    names = ("premise", "hypothesis", "label", "votes")[: 4 if labels else 2]
    for number, row in enumerate(rows):
        try:
            fields = dict(zip(names, row_values(row, names), strict=False))
            if not labels or (len(fields) == 2 and not needs_label):
                yield Pair(*_sentences(fields))
            elif pair := _labelled_pair(fields, labels):
                yield pair
        except InputError as error:
            raise InputError(f"{name}[{number}]: {error}") from None


def _numbering(
    file: TextFile, first: Record, labels: Sequence[str], numbered: Sequence[str]
) -> Sequence[str]:
    """What the file's numbers stand for, said aloud. The user's word comes before the layout."""
    label, source = first.fields.get("label"), "numbered_labels"
    # Hugging Face's two-way sets share these fields but not one order, so a 2 must be seen.
    if (
        not numbered
        and set(first.json_keys) - {"idx"} == _HUGGING_FACE
        and type(label) is int
        and tuple(labels) in (LABELS, TWO_WAY)
        and any(record.fields.get("label") == 2 for record in read_records(file))
    ):
        numbered, source = LABELS, "Hugging Face's layout; --set numbered_labels=... overrides it"
    if numbered and label_name(label).lstrip("-").isdigit():
        order = ", ".join(f"{number}={name}" for number, name in enumerate(numbered))
        logging.warning(f"{file}: reading labels as {order} (from {source})")
    return numbered


def _labelled_pair(fields: Mapping[str, Any], labels: LabelSet) -> Pair | None:
    sentences = _sentences(fields)
    if not any(sentences) and not label_name(fields.get("label")):
        raise InputError("there is no sentence and no label; if this row holds totals, remove it")
    if judgement := labels.judgement(fields):
        genre = str(fields.get("genre") or "").strip().lower()
        return Pair(*sentences, *judgement, fields.get("id"), genre)
    return None


def _sentences(fields: Mapping[str, Any]) -> tuple[str, str]:
    return (
        clean_sentence(fields.get("premise"), "premise"),
        clean_sentence(fields.get("hypothesis"), "hypothesis"),
    )

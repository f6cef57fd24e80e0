"""NLI pairs with their labels, votes, ids and genres: the one reader of every command and call."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from absl import logging

from data_prep.errors import InputError
from data_prep.readers.labels import LABELS, TWO_WAY, is_two_way_name, label_name, meaning
from data_prep.readers.records import Record, Source, read_records
from data_prep.readers.votes import Judge
from data_prep.text import TooLongError, clean_sentence

READER_VERSION = 3  # raise it when the same file would give other pairs


@dataclass(frozen=True, slots=True)
class Pair:
    premise: str
    hypothesis: str
    label: int | None = None
    votes: tuple[float, ...] = ()  # the share of annotators who chose each label
    id: str | int | None = None
    genre: str = ""
    row: int | None = field(default=None, compare=False)
    cells: tuple[tuple[str, Any], ...] = field(default=(), compare=False)  # the row, if asked for


def labels_of(
    source: Source,
    labels: Sequence[str] = LABELS,
    numbered: Sequence[str] = (),
    undecided: Sequence[str] = LABELS,
) -> tuple[str, ...]:
    """`labels`, unless they are the usual three and the pairs set entailment against the rest.

    Pairs that are all entailment or neutral could be of either kind, and get `undecided`.
    """
    if tuple(labels) != LABELS or not source.exists():
        return tuple(labels)
    names = {str(number): name for number, name in enumerate(numbered)}
    for record in read_records(source):
        cells = (label_name(value) for _, value in record.fields.get("label") or [("", None)])
        found = [names.get(name, name) for name in cells]
        if any(map(is_two_way_name, (*found, *numbered))):
            return TWO_WAY
        if "contradiction" in map(meaning, found) or not any(found):
            return LABELS
    return tuple(undecided)


def read_pairs(source: Source, with_cells: bool = False) -> Iterator[Pair]:
    """Every row, labels unread."""
    for record in read_records(source, whole=with_cells):
        cells = tuple(zip(record.names, record.values, strict=False)) if with_cells else ()
        try:
            yield Pair(*_sentences(record), id=_id(record), row=record.row, cells=cells)
        except InputError as error:
            raise source.error(record.row, error) from None


def read_labelled_pairs(
    source: Source,
    labels: Sequence[str] = LABELS,
    numbered: Sequence[str] = (),
    vote_lists: str = "auto",
    is_training: bool = False,
    keeps_all: bool = False,
) -> list[Pair]:
    """The rows that have a gold label, or with `keeps_all` the others too.

    A training row past the length limit is named and left out. Elsewhere it is refused, since
    leaving it out would change a score.
    """
    judge, pairs, skipped = Judge(labels, numbered, vote_lists), [], 0
    for record in read_records(source, labels):
        try:
            pair = _judged(record, judge, keeps_all)
        except InputError as error:
            if not (is_training and isinstance(error, TooLongError)):
                raise source.error(record.row, error) from None
            logging.warning(f"Left out of training: {source.error(record.row, error)}")
            continue
        if pair.label is None and not keeps_all:
            skipped += 1
        else:
            pairs.append(pair)
    if not pairs:
        raise InputError(f"{source} holds no {'' if keeps_all else 'labelled '}pairs")
    if skipped:
        logging.warning(f"{source}: skipped {skipped:,} row(s) with no consensus label")
    if empty := sum(not (pair.premise and pair.hypothesis) for pair in pairs):
        logging.warning(f"{source}: {empty:,} pair(s) have an empty sentence")
    return pairs


def _judged(record: Record, judge: Judge, may_lack_label: bool) -> Pair:
    sentences = _sentences(record)
    has_label = any(label_name(value) for _, value in record.fields.get("label", ()))
    if not has_label and may_lack_label and not any(judge.votes(record)):
        return Pair(*sentences, id=_id(record), row=record.row)
    if not has_label and not any(sentences):
        raise InputError("there is no sentence and no label; if this row holds totals, remove it")
    label, votes = judge.judgement(record) or (None, ())
    genre = str(record.get("genre") or "").strip().lower()
    return Pair(*sentences, label, votes, _id(record), genre, record.row)


def _id(record: Record) -> Any:
    value = record.get("id")
    if isinstance(value, float) and value.is_integer():  # from a column with a gap in it
        return int(value)
    return value if value is None or isinstance(value, str | int | float) else str(value)


def _sentences(record: Record) -> tuple[str, str]:
    return (
        clean_sentence(record.get("premise"), "premise"),
        clean_sentence(record.get("hypothesis"), "hypothesis"),
    )

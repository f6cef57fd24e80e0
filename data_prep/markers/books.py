"""Marker pairs from plain-text books."""

import hashlib
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing

from absl import logging

from data_prep.annotators.interface import Backend
from data_prep.annotators.names import cache_key
from data_prep.annotators.pool import AnnotatorPool
from data_prep.cache import Store, cache_path
from data_prep.markers.rules import MARKERS, MarkerPair, extract_pairs
from data_prep.readers.files import NOT_TEXT, InputFile
from data_prep.text import plain_typography

RULES_VERSION = 2  # raise it when the same book would give other pairs
_PASSAGE_CHARACTERS = 100_000
_MAX_SENTENCE_CHARACTERS = 600  # longer sentences parse badly, and overrun two 50-token clauses

_SENTENCE_END = re.compile(
    r"""(?<!\bMr)(?<!\bMrs)(?<!\bMs)(?<!\bDr)(?<!\bSt)(?<!\b[A-HJ-Z])[.!?]["')]*(?= ["'(]*[A-Z])"""
)
_LOWER_CASE_START = re.compile(
    r"""(^|(?<!\bmr)(?<!\bmrs)(?<!\bms)(?<!\bdr)(?<!\bst)[.!?]["')]*\s)[\s"(]*[a-z]"""
    r"|\b(i|mrs?|ms|dr|st)\b"
)
# "So" and "still" join clauses only after punctuation; elsewhere they are not worth a parse.
_MARKER = re.compile(
    rf"\b({'|'.join(m for m in MARKERS if m not in ('so', 'still'))})\b|(^|[^\w ]) ?(so|still)\b",
    re.IGNORECASE,
)


def pairs_from_books(books: Iterable[InputFile], annotator: str) -> Iterator[MarkerPair]:
    """Pairs in reading order. Each passage is cached, so a stopped job resumes where it was."""
    keys: deque[str] = deque()
    with (
        closing(Store(cache_path("books", RULES_VERSION, *cache_key(annotator)))) as store,
        AnnotatorPool(annotator) as pool,
    ):

        def jobs() -> Iterator[str]:
            for book in books:
                for passage in _passages(book):
                    keys.append(hashlib.sha256(passage.encode(errors="replace")).hexdigest())
                    yield passage if store.get(keys[-1]) is None else ""

        for found in pool.map(_extract, jobs()):
            key = keys.popleft()
            if found is not None:
                store.put([(key, "\n".join(map("\t".join, found)))])
            for line in str(store.get(key)).splitlines():
                yield MarkerPair(*line.split("\t"))


def check_books(books: Iterable[InputFile]) -> None:
    """Among thousands of books, a stray byte costs its sentence. A wrong encoding is refused."""
    faults, faulty_lines, lines = [], 0, 0
    for book in books:
        rows = []
        for row, line in book.lines(strict=False):
            lines += 1
            if not line.isascii() and NOT_TEXT.search(line):
                rows.append(row)
        faulty_lines += len(rows)
        faults += [(book.not_text(rows[0]), len(rows))] if rows else []
    if faulty_lines > lines / 1_000:
        raise max(faults, key=lambda fault: fault[1])[0]
    for error, count in faults:
        logging.warning(f"Left out the sentences on {count:,} line(s), from {error}")


def sentences_with_markers(passage: str) -> Iterator[tuple[str, str]]:
    """Yield (the previous sentence of the paragraph, a sentence that holds a marker)."""
    passage = re.sub("\u2014|--", " - ", plain_typography(passage).replace("_", ""))
    if sum(map(str.isupper, passage)) < len(passage) / 500:
        passage = _with_capitals(passage)
    for paragraph in re.split(r"\n\s*\n", passage):
        previous = ""
        for sentence in _SENTENCE_END.sub("\\g<0>\n", " ".join(paragraph.split())).split("\n"):
            is_usable = len(sentence) <= _MAX_SENTENCE_CHARACTERS and not NOT_TEXT.search(sentence)
            sentence = sentence.strip() if is_usable else ""
            if _MARKER.search(sentence):
                yield previous, sentence
            previous = sentence


def _with_capitals(passage: str) -> str:
    """BookCorpus is passed round tokenised and in lower case. Parsers expect text as written."""
    passage = re.sub("`` ?| ?''", '"', passage)
    passage = re.sub(r" (n't\b|'(s|ve|re|ll|d|m)\b|[.,;:!?])", r"\1", passage)
    return _LOWER_CASE_START.sub(lambda start: start[0].title(), passage)


def _passages(book: InputFile) -> Iterator[str]:
    """Pieces of a book, cut between paragraphs where it has them."""
    lines, size = [], 0
    for _, line in book.lines(strict=False):
        lines.append(line)
        size += len(line)
        if size > _PASSAGE_CHARACTERS * (2 if line.strip() else 1):
            yield "".join(lines)
            lines, size = [], 0
    if lines:
        yield "".join(lines)


def _extract(backend: Backend, passage: str) -> list[MarkerPair] | None:
    if not passage:
        return None
    from data_prep.annotators.spacy_backend import tokenize  # spaCy stays out of the main process

    found = list(sentences_with_markers(passage))
    parses = backend.parse([sentence for _, sentence in found])
    return [
        pair
        for (previous, _), parse in zip(found, parses, strict=True)
        for pair in extract_pairs(parse, tokenize(previous))
    ]

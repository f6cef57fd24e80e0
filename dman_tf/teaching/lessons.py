"""From pairs, labelled or not, to a training file that holds a teacher's votes."""

import json
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from absl import logging

from data_prep.atomic import replacing
from data_prep.cache import Store, cache_path, digest
from data_prep.downloads import DataFolder
from data_prep.edits import Editor
from data_prep.errors import InputError
from data_prep.progress import progress
from data_prep.readers.labels import TWO_WAY
from data_prep.readers.nli import Pair, labels_of, read_labelled_pairs, read_pairs
from data_prep.readers.records import as_source
from data_prep.text import wording
from dman_tf.config import Config
from dman_tf.data.word_vectors import WordVectors
from dman_tf.teaching.teacher import Teacher

_CHUNK = 1_000  # pairs that are labelled, and saved, together
_TRIAL_PAIRS, _LEAST_AGREEMENT = 100, 0.9


def teach(
    pairs: Any,
    teacher: str,
    out: str | os.PathLike,
    variants: int = 0,
    exclude: Sequence[Any] = (),
    config: Config | None = None,
    **reading: Any,
) -> dict[str, Any]:
    """Write `out` as `dman teach` does, and return its counts. A call that was stopped resumes.

    Args:
        pairs: as for `train`, but they need no labels.
        teacher: a Hugging Face NLI model, by name or folder.
        out: a new JSON Lines file.
        variants: how many edited pairs to add for each pair.
        exclude: held-out pairs. No pair that has one of their sentences is written.
        config: says how labels are read, and gives the seed and the word vectors for the variants.
        reading: `encoding=` and `columns=`, as for `train`.
    """
    c, out = config or Config(), Path(out)
    if out.exists() or out.suffix.lower() != ".jsonl":
        raise InputError(f"cannot write {out}: name a new file that ends in .jsonl (--out)")
    source = as_source(pairs, "pairs", **reading)
    labels = labels_of(source, c.labels, c.numbered_labels)
    own = read_labelled_pairs(source, labels, c.numbered_labels, c.vote_lists, True, True)
    is_allowed = excluding(exclude, **reading)
    kept = list(filter(is_allowed, own))
    if not kept:
        raise InputError(f"every pair in {source} has a sentence that is to be excluded")
    model = _faithful_teacher(teacher, kept)
    if labels not in (model.labels, TWO_WAY) and any(pair.label is not None for pair in kept):
        raise InputError(
            f"{teacher} gives {', '.join(model.labels)}, and {source} has other labels"
        )
    labels = TWO_WAY if labels == TWO_WAY else model.labels
    edited = _edited(kept, variants, c) if variants else []
    lessons = [*((pair, "") for pair in kept), *(each for each in edited if is_allowed(each[0]))]

    counts = Counter({"pairs": 0, "variants": 0, "excluded": len(own) - len(kept), "too_long": 0})
    with replacing(out) as partial, open(partial, "w", encoding="utf-8") as file:
        answers = _votes(
            model, progress((p for p, _ in lessons), "Teaching", "pairs", total=len(lessons))
        )
        for (pair, edit), votes in zip(lessons, answers, strict=True):
            counts["too_long"] += not votes
            if votes or pair.label is not None:
                counts["variants" if edit else "pairs"] += 1
                file.write(json.dumps(_row(pair, edit, votes, labels), ensure_ascii=False) + "\n")
    if counts["too_long"]:
        logging.warning(
            f"{counts['too_long']:,} pair(s) have over {model.longest_pair:,} of the teacher's "
            "tokens. Those with a label keep it as their one vote, and the others are left out"
        )
    return {"file": str(out), **counts}


def excluding(files: Sequence[Any], **reading: Any) -> Callable[[Pair], bool]:
    """Tells whether a pair has none of these files' sentences."""
    others = chain.from_iterable(read_pairs(as_source(f, "exclude", **reading)) for f in files)
    held_out = {wording(text) for pair in others for text in (pair.premise, pair.hypothesis)}
    return lambda p: not held_out or held_out.isdisjoint(map(wording, (p.premise, p.hypothesis)))


def _faithful_teacher(name: str, pairs: Sequence[Pair]) -> Teacher:
    """Some architectures do not survive int8, and would teach nonsense."""
    trial = [(p.premise, p.hypothesis) for p in pairs[:: len(pairs) // _TRIAL_PAIRS + 1]]
    quick, exact = Teacher(name), Teacher(name, "float32")
    agreement = np.mean(np.equal(*(each.probabilities(trial).argmax(1) for each in (quick, exact))))
    if agreement >= _LEAST_AGREEMENT:
        return quick
    logging.warning(f"In int8, {name} keeps only {agreement:.0%} of its labels; using float32")
    return exact


def _edited(pairs: Sequence[Pair], variants: int, config: Config) -> list[tuple[Pair, str]]:
    folder = DataFolder(Path(config.data))
    vectors = WordVectors(config, folder)
    folder.download()
    editor = Editor(vectors.glove(), config.seed)
    return list(editor.variants(progress(pairs, "Editing", "pairs"), variants))


def _votes(teacher: Teacher, pairs: Iterable[Pair]) -> Iterator[list[float]]:
    """Empty for a pair that is too long. The cache keeps digests of the pairs, not their text."""
    source = ((pair.premise, pair.hypothesis) for pair in pairs)
    with closing(Store(cache_path("votes", teacher.identity))) as store:
        while chunk := list(islice(source, _CHUNK)):
            keys = [digest(texts) for texts in chunk]
            if new := {k: texts for k, texts in zip(keys, chunk, strict=True) if not store.get(k)}:
                found = teacher.probabilities(list(new.values())).round(5)
                rows = (json.dumps(row[~np.isnan(row)].tolist()) for row in found)
                store.put(zip(new, rows, strict=True))
            yield from (json.loads(str(store.get(key))) for key in keys)


def _row(pair: Pair, edit: str, votes: list[float], labels: Sequence[str]) -> dict[str, Any]:
    if len(votes) > len(labels):  # entailment against the rest
        votes = [votes[0], round(sum(votes[1:]), 5)]
    is_given = pair.label is not None
    return {
        "id": pair.id,
        "premise": pair.premise,
        "hypothesis": pair.hypothesis,
        "label": labels[pair.label if pair.label is not None else int(np.argmax(votes))],
        "votes": dict(zip(labels, votes or pair.votes, strict=True)),
        "genre": pair.genre,
        "origin": "given label" if is_given else "model-labelled",
        "edit": edit,
    }

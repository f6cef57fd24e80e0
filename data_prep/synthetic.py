"""A small synthetic sample for the demo: NLI pairs with votes, marker pairs and word vectors.

The sentences come from templates and the votes are simulated. Scores on it show that the code
learns, and say nothing of real language.
"""

import json
import random
from pathlib import Path
from typing import Any

import numpy as np

from data_prep.readers.labels import LABELS

WIDTH = 32
Groups = dict[str, tuple[str, ...]]
_SUBJECTS: Groups = {
    "person": ("man", "woman", "boy", "girl", "farmer", "sailor", "teacher", "doctor"),
    "animal": ("dog", "cat", "horse", "goat", "rabbit", "fox"),
}
_ACTIONS: Groups = {
    "moving": ("running", "walking", "jumping", "climbing", "dancing"),
    "resting": ("sleeping", "sitting", "dozing", "lying", "napping"),
}
_PLACES: Groups = {
    "outdoors": ("park", "field", "garden", "street", "forest"),
    "indoors": ("kitchen", "house", "hall", "barn", "cellar"),
}
_GUESSES = ("happy", "hungry", "old", "tall", "famous", "lost")
_SECOND_CLAUSES = {
    "but": "Nobody noticed the {}",
    "because": "The {} had asked for it",
    "if": "The {} would allow it",
    "when": "The {} suddenly arrived",
    "so": "The {} had to wait",
    "although": "The {} never liked it",
    "before": "The {} could stop it",
    "still": "The {} went on hoping",
}
_GROUPS = (_SUBJECTS, _ACTIONS, _PLACES)

Scene = list[tuple[str, str]]  # (group, word) for the subject, the action and the place


def write_sample(folder: Path, train_pairs: int = 3_000, seed: int = 0) -> None:
    """Write train.jsonl, dev.jsonl, test.jsonl, markers.tsv and vectors.txt."""
    generator = random.Random(seed)
    scenes = list({tuple(_scene(generator)): None for _ in range(5_000)})
    held_out = len(scenes) // 10  # no premise is in two splits
    splits = {
        "dev": (scenes[:held_out], train_pairs // 10),
        "test": (scenes[held_out : 2 * held_out], train_pairs // 10),
        "train": (scenes[2 * held_out :], train_pairs),
    }
    folder.mkdir(parents=True, exist_ok=True)
    texts = []
    for split, (choices, size) in splits.items():
        rows = [_nli_row(list(generator.choice(choices)), generator) for _ in range(size)]
        lines = (json.dumps({"pairID": f"{split}-{n}", **row}) for n, row in enumerate(rows))
        (folder / f"{split}.jsonl").write_text("\n".join(lines) + "\n")
        texts += [row[side] for row in rows for side in ("sentence1", "sentence2")]
    marker_rows = [_marker_row(generator) for _ in range(train_pairs)]
    (folder / "markers.tsv").write_text("\n".join(marker_rows) + "\n")
    words = sorted(set(" ".join(texts + marker_rows).lower().replace(".", " . ").split()))
    (folder / "vectors.txt").write_text(_vectors(words, seed))


def _scene(generator: random.Random) -> Scene:
    names = [generator.choice(list(groups)) for groups in _GROUPS]
    return [(name, generator.choice(g[name])) for name, g in zip(names, _GROUPS, strict=True)]


def _sentence(scene: Scene) -> str:
    return "A {} is {} in the {}.".format(*(word for _, word in scene))


def _nli_row(scene: Scene, generator: random.Random) -> dict[str, Any]:
    label = generator.choice(LABELS)
    subject, action, place = (generator.choice(part) for part in scene)
    if label == "contradiction":
        other = next(name for name in _ACTIONS if name != scene[1][0])
        action = generator.choice((other, generator.choice(_ACTIONS[other])))
    if label == "neutral":
        subject = f"{generator.choice(_GUESSES)} {subject}"
    where = generator.choice(("", f" {place}" if place in _PLACES else f" in the {place}"))
    dissent = [generator.choice((label, label, "neutral")) for _ in range(2)]
    return {
        "sentence1": _sentence(scene),
        "sentence2": f"The {subject} is {action}{where}.",
        "gold_label": label,
        "annotator_labels": [label] * 3 + dissent,
        "genre": "synthetic",
    }


def _marker_row(generator: random.Random) -> str:
    marker = generator.choice(list(_SECOND_CLAUSES))
    second = _SECOND_CLAUSES[marker].format(_scene(generator)[0][1])
    return f"{_sentence(_scene(generator))}\t{second}.\t{marker}"


def _vectors(words: list[str], seed: int) -> str:
    """Words of one group lie near each other, as they do in real vectors."""
    generator = np.random.default_rng(seed)
    centres: dict[str, np.ndarray] = {}
    for groups in (*_GROUPS, {_GUESSES[0]: _GUESSES}):
        for name, members in groups.items():
            centres |= dict.fromkeys((name, *members), generator.normal(0, 0.6, WIDTH))
    vectors = (centres.get(word, 0) + generator.normal(0, 0.4, WIDTH) for word in words)
    return "".join(
        f"{word} {' '.join(f'{value:.4f}' for value in vector)}\n"
        for word, vector in zip(words, vectors, strict=True)
    )

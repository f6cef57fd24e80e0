"""Table 5, and closer looks at its two main claims: marker pre-training and the reward."""

from collections.abc import Iterable
from typing import Any

from data_prep.cache import digest
from data_prep.readers.files import InputFile
from data_prep.readers.nli import Pair
from experiments.paper.findings import Findings, accuracy, gain_over
from experiments.paper.study import Planned, Study, correctness, labelled, write_pairs
from experiments.paper.tables import Reader

PAPER_DEV = 88.83
_TABLE_5: dict[str, tuple[dict[str, Any], float | None]] = {
    "Only sentence encoder": ({"only_encoder": True}, 83.37),
    "No sentence encoder": ({"encoder": "none"}, 87.24),
    "Untrained encoder": ({"encoder": "random"}, None),  # the control that the paper lacks
    "No char embedding": ({"use_chars": False}, 87.95),
    "No POS embedding": ({"use_pos": False}, 88.76),
    "No NER embedding": ({"use_ner": False}, 88.71),
    "No exact match": ({"use_match": False}, 88.26),
    "No REINFORCE": ({"ce_weight": 1}, 88.41),
}


def table5(study: Study) -> Reader:
    """Every ablation, on SNLI dev."""
    tags = ("No POS embedding", "No NER embedding") if study.config.is_plain else ()
    return _ablations(study, [name for name in _TABLE_5 if name not in tags])


def markers(study: Study) -> Reader:
    """Does marker pre-training help? Against no encoder, and against an untrained one."""
    return _ablations(study, ["No sentence encoder", "Untrained encoder"])


def reward(study: Study) -> Reader:
    """Does the reward help? The paper's lambda of 0.2 against 1."""
    return _ablations(study, ["No REINFORCE"], ce_weight=0.2)


def votes(study: Study) -> Reader:
    """Do the votes help? Fine-tune on half of SNLI dev with and without them; score on the rest."""
    halves = _halves(labelled(study.file("snli", "dev")))
    files = {
        name: write_pairs(study.home / f"snli-dev-{name}.jsonl", pairs, name == "votes")
        for name, pairs in (("votes", halves[0]), ("gold", halves[0]), ("held-out", halves[1]))
    }
    # One scoring, on the training half: the held-out half chooses nothing.
    tuning = {"ce_weight": 0.2, "epochs": 1, "eval_steps": 10**9}
    if study.config.optimizer == "adam":
        tuning["learning_rate"] = 4e-4
    starts = study.repeats()
    with_votes, with_gold = (
        [study.fine_tuning(s, files[kind], files["gold"], len(halves[0]), **tuning) for s in starts]
        for kind in ("votes", "gold")
    )
    lesser = {"Gold labels alone": (with_gold, None), "Not fine-tuned": (starts, None)}
    return lambda: _compared("Five votes", with_votes, None, lesser, InputFile(files["held-out"]))


def _ablations(study: Study, names: Iterable[str], **base: Any) -> Reader:
    full = study.repeats(**base)
    lesser = {
        name: (study.repeats(**base | _TABLE_5[name][0]), _TABLE_5[name][1]) for name in names
    }
    return lambda: _compared("DMAN", full, PAPER_DEV, lesser, study.file("snli", "dev"))


def _compared(
    name: str,
    full: list[Planned],
    published: float | None,
    lesser: dict[str, tuple[list[Planned], Any]],
    file: InputFile,
) -> Findings:
    best = correctness(full, file)
    rows = [{"Model": name, "Paper": published, **accuracy(best)}]
    for other, (runs, theirs) in lesser.items():
        correct = correctness(runs, file)
        claimed = round(published - theirs, 2) if published and theirs else None
        test = gain_over(best, correct, claimed)
        rows.append({"Model": other, "Paper": theirs, **accuracy(correct), **test})
    return Findings(rows)


def _halves(pairs: list[Pair]) -> list[list[Pair]]:
    """No premise is in both."""
    return [[p for p in pairs if int(digest(p.premise), 16) % 2 == half] for half in range(2)]

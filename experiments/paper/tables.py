"""Tables 2, 3 and 4. Each function plans its runs, and returns what reads them once they end."""

from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

from data_prep.cache import digest
from data_prep.markers.rules import MARKERS
from data_prep.readers.files import InputFile
from data_prep.readers.labels import LABELS
from data_prep.readers.records import read_records
from data_prep.readers.votes import Judge
from dman_tf import load_encoder
from dman_tf.data.marker_job import MarkerJob
from dman_tf.data.nli_job import NliJob
from dman_tf.inference.evaluation import calibration_error
from dman_tf.runs.folder import Run
from dman_tf.training.stages import join
from experiments.paper.findings import Findings, Row, accuracy, gain_over, percent
from experiments.paper.study import Planned, Study, are_right, probabilities

Reader = Callable[[], Findings]

_SPLITS = {"snli": ("train", "dev", "test"), "multinli": ("train", "dev_matched", "dev_mismatched")}
_TABLE_2 = {  # for 1 to 5 labels
    "snli": {
        "correct": (510_711, 0, 8_748, 16_395, 33_179),
        "total": (510_711, 0, 0, 2_199, 56_123),
    },
    "multinli": {
        "correct": (392_702, 0, 3_045, 4_859, 11_743),
        "total": (392_702, 0, 0, 0, 19_647),
    },
}
# As printed, these add up to 181.
_TABLE_3 = {"but": 57.12, "because": 9.41, "if": 29.78, "when": 25.32, "so": 31.01}
_TABLE_3 |= {"although": 1.76, "before": 15.52, "still": 11.29}
_TABLE_4 = {
    "snli": {"test": (88.8, 89.6)},
    "multinli": {"dev_matched": (78.9, 80.3), "dev_mismatched": (78.2, 79.4)},
}


def table2(study: Study) -> Reader:
    """How many annotators labelled each pair, and how many of them chose the gold label."""

    def rows() -> Iterator[Row]:
        for dataset, splits in _SPLITS.items():
            counts = {split: _vote_counts(study.file(dataset, split)) for split in splits}
            for kind, published in _TABLE_2[dataset].items():
                for number, expected in enumerate(published, 1):
                    ours = {split: counts[split][kind, number] for split in splits}
                    row = {"Dataset": dataset, "Count": kind, "Labels": number, "Paper": expected}
                    yield row | {"Ours": sum(ours.values())} | ours

    return lambda: Findings(list(rows()))


def _vote_counts(file: InputFile) -> Counter[tuple[str, int]]:
    judge, counts = Judge(LABELS), Counter[tuple[str, int]]()
    for record in read_records(file):
        if judged := judge.judgement(record):
            votes = judge.votes(record)
            counts["total", int(sum(votes)) or 1] += 1
            counts["correct", int(votes[judged[0]]) if any(votes) else 1] += 1
    return counts


def table3(study: Study) -> Reader:
    """Each marker's share of the corpus, and DMP's accuracy on it."""
    planned = study.pretraining(study.config)

    def read() -> Findings:
        splits = MarkerJob(planned.config, study.corpus).prepare().splits
        chosen = load_encoder(planned.folder).probabilities(splits["test"]).argmax(1)
        every, gold = np.concatenate([s.labels for s in splits.values()]), splits["test"].labels
        rows: list[Row] = [
            {
                "Marker": marker,
                "Paper's share": percent(_TABLE_3[marker] / sum(_TABLE_3.values())),
                "Share": percent(np.mean(every == n)),
                "Test pairs": int(np.sum(gold == n)),
                "Accuracy": percent(np.mean(chosen[gold == n] == n)) if n in gold else None,
            }
            for n, marker in enumerate(MARKERS)
        ]
        total = {
            "Marker": "all",
            "Test pairs": len(gold),
            "Accuracy": percent(np.mean(chosen == gold)),
        }
        return Findings([*rows, total])

    return read


def table4(study: Study) -> Reader:
    """SNLI test and MultiNLI dev, alone and as an ensemble of the seeds."""
    runs = {dataset: study.repeats(dataset) for dataset in study.datasets}

    def rows() -> Iterator[Row]:
        for dataset, members in runs.items():
            joined = _ensemble(study, dataset, members) if len(members) > 1 else None
            for split, (alone, together) in _TABLE_4[dataset].items():
                file, place = study.file(dataset, split), {"Scored on": f"{dataset} {split}"}
                right, scores = _scored([member.run() for member in members], file)
                single = place | {"Model": "single", "Paper": alone} | scores
                if joined:
                    best, scores = _scored([joined], file)
                    yield single | gain_over(best, right, round(together - alone, 2))
                    yield (
                        place | {"Model": f"ensemble of {len(members)}", "Paper": together} | scores
                    )
                else:
                    yield single

    return lambda: Findings(list(rows()))


def _scored(runs: list[Run], file: InputFile) -> tuple[np.ndarray, Row]:
    """Whether each run labels each pair rightly, and their mean scores."""
    given = np.array([probabilities(run, file) for run in runs])
    right = are_right(given, file)
    error = np.mean(list(map(calibration_error, given.max(2), right)))
    return right, accuracy(right) | {"Calibration error": round(float(error), 4)}


def _ensemble(study: Study, dataset: str, members: list[Planned]) -> Run:
    job, folders = NliJob(members[0].config, dataset), [member.folder for member in members]
    return join(job, folders, study.home / f"ensemble-{digest(*map(str, folders))[:8]}")

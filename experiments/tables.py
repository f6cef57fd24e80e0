"""Tables 2, 3 and 4. Each function plans its runs, and returns what reads them once they end."""

from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

from data_prep.cache import digest
from data_prep.files import TextFile
from data_prep.labels import LABELS, LabelSet
from data_prep.markers.rules import MARKERS
from data_prep.records import read_records
from dman_tf.calibration import calibration_error
from dman_tf.jobs import MarkerJob, NliJob
from dman_tf.runs import Run
from dman_tf.runtime import start_tensorflow
from experiments.findings import Findings, Row, accuracy, loss_against, percent
from experiments.runner import Planned, Study, are_right, probabilities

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
        labels = LabelSet(LABELS)
        for dataset, splits in _SPLITS.items():
            counts: Counter[tuple[str, str, int]] = Counter()
            for split in splits:
                for record in read_records(study.file(dataset, split)):
                    if judged := labels.judgement(record.fields):
                        votes = labels.votes(record.fields)
                        counts["total", split, int(sum(votes)) or 1] += 1
                        counts["correct", split, int(votes[judged[0]]) if any(votes) else 1] += 1
            for kind, published in _TABLE_2[dataset].items():
                for number, expected in enumerate(published, 1):
                    ours = {split: counts[kind, split, number] for split in splits}
                    row = {"Dataset": dataset, "Count": kind, "Labels": number, "Paper": expected}
                    yield row | {"Ours": sum(ours.values())} | ours

    return lambda: Findings(list(rows()))


def table3(study: Study) -> Reader:
    """Each marker's share of the corpus, and DMP's accuracy on it."""
    planned = study.pretraining(study.config)

    def read() -> Findings:
        data, run = MarkerJob(planned.config, study.corpus).prepare(), planned.run()
        start_tensorflow()
        from dman_tf.dmp import DMP
        from dman_tf.signatures import traced

        model, test = traced(DMP.restore(run, run.config, data.vocabulary)), data.batcher("test")
        chosen = test.map(lambda rows: model(test.inputs(rows))).argmax(1)
        every, gold = np.concatenate([s.labels for s in data.splits.values()]), test.pairs.labels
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
                    yield single | loss_against(best, right, round(together - alone, 2))
                    yield (
                        place | {"Model": f"ensemble of {len(members)}", "Paper": together} | scores
                    )
                else:
                    yield single

    return lambda: Findings(list(rows()))


def _scored(runs: list[Run], file: TextFile) -> tuple[np.ndarray, Row]:
    """Whether each run labels each pair rightly, and their mean scores."""
    given = np.array([probabilities(run, file) for run in runs])
    right = are_right(given, file)
    error = np.mean(list(map(calibration_error, given.max(2), right)))
    return right, accuracy(right) | {"Calibration error": round(float(error), 4)}


def _ensemble(study: Study, dataset: str, members: list[Planned]) -> Run:
    data, folders = NliJob(members[0].config, dataset).prepare(), [m.folder for m in members]
    start_tensorflow()
    from dman_tf.ensemble import join_runs

    return join_runs(folders, data, study.home / f"ensemble-{digest(*map(str, folders))[:8]}")

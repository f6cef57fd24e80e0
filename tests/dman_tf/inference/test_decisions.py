import csv
import io
import json

import numpy as np
import pandas
import pytest
from scipy.stats import ttest_rel

from data_prep.readers.files import InputFile
from data_prep.readers.nli import Pair, read_pairs
from dman_tf.commands.output import kept_cells, print_answers
from dman_tf.inference import decisions, evaluation

LABELS = ("yes", "no")


def answers(gold, scores):
    return [
        (
            Pair("a", "b", int(label), (1 - label, label), row=row),
            {"label": LABELS[int(score < 0.5)], "probabilities": {"yes": score, "no": 1 - score}},
        )
        for row, (label, score) in enumerate(zip(gold, scores, strict=True), 1)
    ]


def test_precision_recall_f1_and_mistakes_by_hand():
    given = answers([0, 0, 0, 1, 1], [0.9, 0.3, 0.2, 0.95, 0.1])
    yes, no = evaluation.score(LABELS, given)["labels"].values()
    assert (yes["precision"], yes["recall"], yes["f1"]) == pytest.approx((1 / 2, 1 / 3, 2 / 5))
    assert (no["precision"], no["recall"], no["f1"]) == pytest.approx((1 / 3, 1 / 2, 2 / 5))
    assert [mistake["row"] for mistake in decisions.mistakes(2, LABELS, given)] == [4, 3]
    assert evaluation.score(LABELS, answers([0], [0.9]))["labels"]["no"]["precision"] is None


@pytest.mark.parametrize("seed", range(10))
def test_the_threshold_has_the_best_recall_of_all_that_meet_the_precision(seed):
    random = np.random.default_rng(seed)
    scores = random.random(60).round(1)  # with ties
    gold, wanted = (random.random(60) > scores).astype(int), random.uniform(0.5, 0.8)
    given = answers(gold, scores.tolist())
    found = decisions.threshold_for(wanted, "yes", given)
    meeting = [t for t in set(scores) if np.mean(gold[scores >= t] == 0) >= wanted]
    says_yes = [decisions.with_threshold(a, found["threshold"])["label"] == "yes" for _, a in given]
    assert says_yes == (scores >= min(meeting)).tolist()
    assert found["precision"] == pytest.approx(np.mean(gold[says_yes] == 0))
    assert found["recall"] == pytest.approx(np.mean(np.array(says_yes)[gold == 0]))
    assert decisions.threshold_for(0.9, "yes", answers([1, 0], [0.9, 0.2]))["threshold"] is None


def test_two_models_are_compared_as_by_a_paired_test():
    first, second = np.random.default_rng(0).random((2, 2_000)) + np.array([[0], [0.1]])
    found = decisions.comparison(LABELS, *(answers([0] * 2_000, s) for s in (first, second)))
    test = ttest_rel(1.0 * (second >= 0.5), 1.0 * (first >= 0.5))
    assert found["interval"] == pytest.approx(list(test.confidence_interval()), abs=1e-4)
    assert found["only_second_right"] - found["only_first_right"] == round(found["gain"] * 2_000)


@pytest.mark.parametrize("kind", ["csv", "parquet", "xlsx", "json"])
def test_kept_columns_stay_whole_beside_ours_and_are_never_formulas(tmp_path, capsys, kind):
    row = {"premise": "A  b", "hypothesis": "c", "Label": "mine", "note": "+1 then"}
    frame, path = pandas.DataFrame([row]), tmp_path / f"pairs.{kind}"
    options = {"orient": "records"} if kind == "json" else {"index": False}
    getattr(frame, f"to_{kind.replace('xlsx', 'excel')}")(path, **options)
    [pair] = read_pairs(InputFile(path), with_cells=True)
    given = [(pair, answers([0], [1.0])[0][1])]
    print_answers(given, LABELS)
    line = json.loads(capsys.readouterr().out)
    assert (line["premise"], line["input_Label"], line["label"]) == ("A  b", "mine", "yes")
    print_answers(given, LABELS, "csv", list(kept_cells(pair)))
    [cells] = csv.DictReader(io.StringIO(capsys.readouterr().out))
    assert (cells["note"], cells["input_Label"], cells["label"]) == ("'+1 then", "mine", "yes")

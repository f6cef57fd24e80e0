"""Each experiment from end to end, on tiny models and the synthetic sample. They share runs."""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import ttest_rel

from dman_tf import Config, load
from dman_tf.commands.arguments import dispatch, parse_arguments
from dman_tf.runs.folder import Run
from experiments import reproduce
from experiments.paper import figures, recipes, study, transfer
from experiments.paper.findings import gain_over
from tests.shell import ROOT, make

SETTINGS = "hidden=4 word_dim=32 char_filters=4 epochs=1 dmp_epochs=1 precision=float32"
SPLITS = {
    "snli": {"train": "train", "dev": "dev", "test": "test"},
    "multinli": {"train": "train", "dev_matched": "dev", "dev_mismatched": "test"},
}


@pytest.fixture(scope="module")
def home(tmp_path_factory, sample):
    folder = tmp_path_factory.mktemp("experiments")
    for dataset, splits in SPLITS.items():
        (folder / dataset).mkdir()
        for split, source in splits.items():
            shutil.copy(
                sample / f"{source}.jsonl", folder / f"{dataset}/{dataset}_1.0_{split}.jsonl"
            )
    return folder


@pytest.fixture(scope="module")
def options(home, sample):
    return [
        *("--data", str(home), "--out", str(home / "runs"), "--annotator", "spacy:blank"),
        *("--corpus", str(sample / "markers.tsv"), "--limit", "160", "--marker-limit", "400"),
        *("--set", f"{SETTINGS} word_vectors={sample / 'vectors.txt'}"),
    ]


@pytest.fixture
def experiment(home, options):
    def rows(name, *more):
        reproduce.reproduce(reproduce.parse_arguments(["", name, *options, *more]))
        [table] = (home / "runs/results").glob(f"{name}*.json")
        assert table.with_suffix(".md").read_text().startswith("| ")
        if name in ("figure2", "figure3", "sizes", "transfer"):
            assert table.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
        found = json.loads(table.read_text())["rows"]
        return found if name[0] == "t" else {next(iter(row.values())): row for row in found}

    return rows


def is_whole(pretraining):
    return pretraining.limit == 400 and not pretraining.dmp_without


def trained(home, **settings):
    """The dev accuracy that training itself measured, for the one SNLI run with these settings."""
    runs = map(Run.open, (home / "runs").glob("snli-????????"))
    base = Config(limit=160).with_settings([SETTINGS])
    ignored = ("data=", "annotator=", "word_vectors=", "encoder=/")
    [run] = [
        run
        for run in runs
        if not run.config.has_pretrained_encoder
        or is_whole(Run.open(Path(run.config.encoder)).config)
        if {c for c in run.config.changes_from(base, "dman") if not c.startswith(ignored)}
        == {f"{key}={value}" for key, value in settings.items()}
    ]
    return pytest.approx(100 * run.facts["results"]["dev"]["accuracy"], abs=0.01)


def test_table2_gives_snlis_published_counts_on_dev(shared_data, tmp_path):
    result = make(ROOT, "table2", f"DATA={shared_data}", f"OUT={tmp_path}")
    assert result.returncode == 0, result.stderr
    rows = json.loads((tmp_path / "results/table2.json").read_text())["rows"]
    correct = [row for row in rows if (row["Dataset"], row["Count"]) == ("snli", "correct")]
    assert [row["dev"] for row in correct] == [0, 0, 1_514, 2_849, 5_479]


def test_table3_weighs_up_to_the_runs_own_score(experiment, home):
    *rows, total = experiment("table3")
    assert sum(row["Share"] for row in rows) == pytest.approx(100, abs=0.05)
    assert rows[0]["Paper's share"] == pytest.approx(31.5, abs=0.05)
    right = sum(row["Test pairs"] * (row["Accuracy"] or 0) for row in rows)
    [run] = map(Run.open, (home / "runs").glob("markers-????????"))
    expected = pytest.approx(100 * run.facts["results"]["test"]["accuracy"], abs=0.02)
    assert (right / total["Test pairs"], total["Accuracy"]) == (expected, expected)


def test_table4_scores_members_and_their_ensemble(experiment, home):
    single, joined = experiment("table4", "--seeds", "2", "--dataset", "snli")
    assert (single["Paper"], joined["Paper"], joined["Model"]) == (88.8, 89.6, "ensemble of 2")
    assert single["Gain"] == pytest.approx(joined["Accuracy"] - single["Accuracy"], abs=0.02)
    assert single["Paper's gain"] == 0.8
    [ensemble] = map(Run.open, (home / "runs").glob("ensemble-????????"))
    assert ensemble.members == 2


def test_table5_and_its_closer_looks_agree_with_the_runs(experiment, home):
    rows = {row["Model"]: row for row in experiment("table5")}
    assert len(rows) == 9
    assert rows["DMAN"]["Accuracy"] == trained(home)
    assert rows["No exact match"]["Accuracy"] == trained(home, use_match=False)
    assert rows["No sentence encoder"]["Paper's gain"] == 1.59
    assert experiment("markers")["Untrained encoder"]["Accuracy"] == trained(home, encoder="random")
    assert experiment("reward")["No REINFORCE"]["Accuracy"] == trained(home, ce_weight=1.0)


def test_votes_are_scored_on_premises_that_were_not_tuned_on(experiment, home):
    assert list(experiment("votes")) == ["Five votes", "Gold labels alone", "Not fine-tuned"]
    votes, gold, held_out = (
        list(map(json.loads, (home / f"runs/snli-dev-{name}.jsonl").read_text().splitlines()))
        for name in ("votes", "gold", "held-out")
    )
    assert [row | {"votes": 0} for row in votes] == [row | {"votes": 0} for row in gold]
    assert not {row["premise"] for row in gold} & {row["premise"] for row in held_out}


def test_figure3_ranks_the_papers_words(experiment, home):
    row = experiment("figure3")["Without markers"]
    [run] = [
        r
        for r in map(Run.open, (home / "runs").glob("snli-????????"))
        if r.config.encoder == "none"
    ]
    with load(run) as model:
        seen = model.explain(*figures._PAIR)
    column = seen.similarity[:, seen.hypothesis.index("busy")]
    ranked = [seen.premise[place] for place in np.argsort(-column)]
    assert ranked[row["Rank of quiet for busy"] - 1] == "quiet"


def test_sizes_halve_the_pairs_and_add_any_more(experiment, home, sample):
    rows = experiment("sizes", "--more-pairs", str(sample / "test.jsonl"))
    assert list(rows) == [20, 40, 80, 160, 460]
    assert rows[40]["Accuracy"] == trained(home, limit=40)


def test_the_squeezed_schedule_reaches_the_keep_of_the_same_epoch_of_all_snli(experiment, home):
    printed, squeezed = experiment("schedule").values()
    assert (printed["keep_decay_steps"], printed["Keep at the end"]) == (5_000, 0.9)
    assert squeezed["keep_decay_steps"] < 10
    assert squeezed["Keep at the end"] < 0.9
    assert squeezed["Gain"] == pytest.approx(squeezed["Accuracy"] - printed["Accuracy"], abs=0.02)


def test_the_recipes_steps_end_at_fast():
    assert Config().with_settings(recipes.STEPS.values()) == Config.named("fast")


def test_the_recipe_reports_each_gain(experiment, monkeypatch):
    monkeypatch.setattr(recipes, "STEPS", {"Start": "", "No reward": "ce_weight=1"})
    start, then = experiment("recipe").values()
    assert then["Gain"] == pytest.approx(then["Accuracy"] - start["Accuracy"], abs=0.02)


def test_figure2_pretrains_without_the_marker(experiment, home, monkeypatch):
    monkeypatch.setattr(figures, "MARKERS", ["but"])
    assert list(experiment("figure2")) == ["NONE", "but", "ALL"]
    runs = map(Run.open, (home / "runs").glob("markers-????????"))
    pairs = {
        run.config.dmp_without: run.results["train_pairs"]
        for run in runs
        if run.config.limit == 400
    }
    assert pairs["but"] < pairs[""]


def test_the_race_finds_when_the_papers_best_is_reached(tmp_path):
    plan = study.Study(Config(), 1, tmp_path)
    read = recipes.race(plan)
    paper, fast = (planned for planned in plan.in_order() if planned.after)
    for planned, scores in ((paper, (0.5, 0.7, 0.6)), (fast, (0.69, 0.69, 0.7, 0.8))):
        shutil.copytree(ROOT / "tests/dman_tf/format_2/run", planned.folder)
        planned.run().write_metrics(
            [{"seconds": 60 * n, "dev_accuracy": s} for n, s in enumerate(scores, 1)]
        )
    assert [list(row.values()) for row in read().rows] == [["paper", 70, 3, 2], ["fast", 80, 4, 3]]


def test_transfer_measures_each_encoder_against_the_untrained_one(experiment, home, monkeypatch):
    monkeypatch.setattr(transfer, "SETTINGS", {"DMAN": lambda *_: {}})
    rows = {row["Encoder"]: row for row in experiment("transfer")}
    frozen = rows["all markers, frozen"]
    assert frozen["Accuracy"] == trained(home, freeze_encoder=True)
    assert frozen["Gain"] == pytest.approx(
        frozen["Accuracy"] - rows["untrained"]["Accuracy"], abs=0.02
    )
    assert 8 < frozen["Marker pairs"] / rows["a tenth of the markers"]["Marker pairs"] < 12


def test_listed_runs_are_commands_and_finished_ones_are_left_out(options, tmp_path, capsys):
    def listed():
        arguments = ["", "markers", *options, "--out", str(tmp_path), "--seeds", "2", "--list"]
        reproduce.reproduce(reproduce.parse_arguments(arguments))
        return [line for line in capsys.readouterr().out.splitlines() if not line.startswith("#")]

    first, *others = listed()
    assert len(others) == 6
    dispatch(parse_arguments(shlex.split(first)[len(study.DMAN) - 1 :]))
    capsys.readouterr()
    assert listed() == others


def test_the_paired_test_is_students_and_widens_with_the_spread_over_seeds():
    random = np.random.default_rng(0)
    full = random.random((1, 5_000)) < 0.8
    lesser = full ^ (random.random(full.shape) < 0.02)
    found = gain_over(full, lesser, 5.0)
    low, high = 100 * np.array(ttest_rel(full[0] * 1, lesser[0] * 1).confidence_interval())
    assert (found["95% interval"], found["Verdict"]) == (f"{low:.2f} to {high:.2f}", "confirmed")
    assert gain_over(full, full, 0.4)["Verdict"] == "not confirmed"
    uneven = np.concatenate([full, full & (random.random(full.shape) < 0.9)])
    assert gain_over(full, uneven, 1.0)["Verdict"] == "too small to tell"

"""The commands as users run them: `make demo`, and then its model."""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from data_prep.nli import Pair
from dman_tf import InputError, evaluation, load

ROOT = Path(__file__).parents[2]
PAIR = ("A dog is running in the park.", "The animal is sleeping.")


def run(*command, cwd=None, **options):
    return subprocess.run(
        list(map(str, command)), cwd=cwd, capture_output=True, text=True, **options
    )


def dman(*arguments, **options):
    return run(sys.executable, "-m", "dman_tf.cli", *arguments, **options)


def make(folder, *arguments):
    """In `folder`, with this Python's environment taken as installed."""
    venv = [f"VENV={sys.prefix}", "-o", f"{sys.prefix}/.installed"]
    quiet = {key: value for key, value in os.environ.items() if not key.startswith(("MAKE", "TF_"))}
    return run("make", "-f", ROOT / "Makefile", *venv, *arguments, cwd=folder, env=quiet)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    result = make(folder, "demo")
    assert result.returncode == 0, result.stderr
    return folder, result


@pytest.fixture(scope="module")
def predictor(demo):
    with load(demo[0] / "runs/demo") as loaded:
        yield loaded


def test_the_demo_learns_and_keeps_its_streams_apart(demo):
    _, result = demo
    pretraining, training, accuracy, *_, prediction = result.stdout.splitlines()
    assert json.loads(pretraining)["test"]["accuracy"] > 0.9
    assert json.loads(training)["dev"]["accuracy"] > 0.9
    assert float(accuracy.split()[1].rstrip("%")) > 90
    assert json.loads(prediction)["label"] == "contradiction"
    assert "synthetic" in result.stderr
    assert "CPU" in result.stderr or "GPU" in result.stderr
    for noise in ("WARNING", "cuda", "oneDNN", "Word2Vec", "Warning"):
        assert noise not in result.stderr


def test_a_moved_run_predicts_and_evaluates_alike_in_a_new_process(demo, predictor, tmp_path):
    shutil.copytree(demo[0] / "runs/demo", tmp_path / "moved")
    lines = (demo[0] / "runs/demo-synthetic/test.jsonl").read_text().splitlines()
    rows = [json.loads(line) for line in lines]
    for row in rows[:30]:
        row["gold_label"] = "neutral"
    (tmp_path / "pairs.jsonl").write_text("\n".join(map(json.dumps, rows)))
    options = {"cwd": tmp_path, "env": os.environ | {"DMAN_CACHE": str(tmp_path / "cache")}}

    printed = dman("predict", "--model", "moved", "pairs.jsonl", **options).stdout.splitlines()
    expected = predictor.predict([(row["sentence1"], row["sentence2"]) for row in rows])
    for line, answer, row in zip(map(json.loads, printed), expected, rows, strict=True):
        assert (line["label"], line["id"]) == (answer["label"], row["pairID"])
        assert line["probabilities"] == pytest.approx(answer["probabilities"], abs=1e-4)

    report = json.loads(
        dman("evaluate", "--model", "moved", "pairs.jsonl", "--json", **options).stdout
    )
    counts = Counter((row["gold_label"], a["label"]) for row, a in zip(rows, expected, strict=True))
    assert all(report["confusion"][gold][given] == n for (gold, given), n in counts.items())
    right = sum(n for (gold, given), n in counts.items() if gold == given)
    assert report["accuracy"] == report["genres"]["synthetic"]["accuracy"] == right / 300 < 1
    assert not (tmp_path / "cache").exists()  # users' text is not kept


def test_new_lengths_and_words_need_no_new_trace(predictor):
    pairs = [PAIR, ("Ünïcode 🙂 " * 150, "x"), ("?", "word " * 40)]
    answers = predictor.predict(pairs)
    assert [sum(a["probabilities"].values()) for a in answers] == pytest.approx([1] * 3)
    assert predictor.predict([PAIR])[0]["label"] == answers[0]["label"] == "contradiction"
    assert predictor.predict([]) == []
    assert predictor._traced.experimental_get_tracing_count() == 1


@pytest.mark.parametrize("pairs", [("no", "go"), [("a", "")], [("a", None)], [("a", "b", "c")]])
def test_bad_pairs_are_refused_by_position(predictor, pairs):
    with pytest.raises(InputError, match=r"pairs\[0\]"):
        predictor.predict(pairs)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("--help", 0, "pretrain"),
        ("train", 2, "--dataset"),
        ("predict --model runs/demo --premise a", 2, "--hypothesis"),
        ("train --dataset runs/demo-synthetic", 1, "make pretrain"),
        ("train --dataset snil", 1, "did you mean snli"),
        ("pretrain --set epoch=1", 1, "did you mean epochs"),
        ("pretrain --corpus nowhere", 1, "does not exist"),
        ("predict --model runs/demo-encoder bad.csv", 1, "not an NLI model"),
        ("predict --model runs/demo bad.csv", 1, "bad.csv, row 3: the hypothesis is empty"),
        ("evaluate --model runs/demo none.csv", 1, "cannot read none.csv"),
        ("evaluate --model runs/demo bad.csv --set hidden=3", 1, "takes only"),
    ],
)
def test_help_and_errors_come_without_tensorflow(demo, arguments, status, message):
    (demo[0] / "bad.csv").write_text("premise,hypothesis\na,b\nc,\n")
    script = "import sys; sys.modules['tensorflow'] = None; from dman_tf.cli import run; run()"
    result = run(sys.executable, "-c", script, *arguments.split(), cwd=demo[0])
    assert result.returncode == status
    assert message in (result.stderr if status else result.stdout)
    if status == 1:
        assert (result.stdout, len(result.stderr.splitlines())) == ("", 1)


def test_pretrain_takes_epochs_as_its_own_and_names_what_it_ignores(demo):
    inputs = ["--corpus", "runs/demo-synthetic/markers.tsv", "--set", "word_vectors=random"]
    result = dman("pretrain", *inputs, "--set", "epochs=2 optimizer=adam", "--check", cwd=demo[0])
    assert "pre-train for 2 epoch(s)" in result.stderr
    assert "does not use optimizer" in result.stderr
    assert (result.returncode, result.stdout) == (0, "")  # ready-made pairs need no annotator


def test_make_never_takes_the_demos_encoder_and_keeps_text_as_text(demo):
    folder, _ = demo
    assert "make pretrain" in make(folder, "train", "DATASET=runs/demo-synthetic").stderr
    odd = "it's $(touch x) `touch x`; books"
    assert f"the corpus {odd} does not exist" in make(folder, "pretrain", f"CORPUS={odd}").stderr
    assert not (folder / "x").exists()
    assert "make train DATASET" in make(folder).stdout


def test_tables_show_users_text_as_it_is(capsys):
    answers = [(Pair("a", "b", 0, genre="[bold]x:smile:"), {"label": "no"})]
    evaluation.print_tables(evaluation.score(("yes", "no"), answers))
    assert "[bold]x:smile:" in capsys.readouterr().out

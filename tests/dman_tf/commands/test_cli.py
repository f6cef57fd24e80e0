"""The commands as users run them: `make demo`, and then its model."""

import csv
import io
import json
import multiprocessing
import os
import re
import shlex
import shutil
import sys
import weakref
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose

from data_prep.readers.nli import Pair
from dman_tf import InputError, load, load_encoder
from dman_tf.commands.arguments import dispatch, parse_arguments
from dman_tf.commands.output import print_answers
from dman_tf.commands.tables import print_scores
from dman_tf.inference import evaluation
from dman_tf.runs.folder import Run
from tests.shell import DMAN, ROOT, dman, make, run

PAIR = ("A dog is running in the park.", "The animal is sleeping.")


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


@pytest.fixture(scope="module")
def in_tensorflow(demo):
    with pytest.warns(match="trained on the tags of plain"):
        loaded = load(demo[0] / "runs/demo", "spacy:blank", precision="float32")
    with loaded:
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
    assert report["confusion"] == predictor.evaluate(pandas.DataFrame(rows))["confusion"]
    assert not (tmp_path / "cache").exists()  # users' text is not kept


def test_new_lengths_and_words_need_no_new_trace(in_tensorflow, monkeypatch):
    predictor = in_tensorflow
    monkeypatch.setattr(predictor.model, "logits", None)  # a new trace would call it
    pairs = [PAIR, ("Ünïcode 🙂 犬 " * 350, "x"), ("?", "word " * 40), ("", " ")]
    answers = predictor.predict(pairs)
    assert [sum(a["probabilities"].values()) for a in answers] == pytest.approx([1] * 4)
    assert predictor.predict([PAIR])[0]["label"] == answers[0]["label"] == "contradiction"
    assert predictor.predict([]) == []


@pytest.mark.parametrize("kind", ["predictor", "in_tensorflow"])
def test_a_loaded_model_answers_in_threads_and_after_a_fork(kind, request):
    predictor = request.getfixturevalue(kind)
    pairs = [(f"A dog is running {'far ' * n}", PAIR[1]) for n in range(4)]
    expected = [predictor.predict([pair]) for pair in pairs]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(predictor.predict, ([pair] for pair in pairs))) == expected

    def in_child():
        ours.send(predictor.predict(pairs * 10))
        predictor.close()

    theirs, ours = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
    child.start()
    assert theirs.poll(120)
    assert theirs.recv()[0]["probabilities"] == pytest.approx(
        expected[0][0]["probabilities"], abs=1e-5
    )
    child.join(60)
    assert predictor.predict(pairs[:1]) == expected[0]  # the child ended none of our processes


def test_a_closed_model_is_freed(demo):
    with load_encoder(demo[0] / "runs/demo-encoder") as encoder:
        encoder.eager_calls = 0
        encoder.embed(["A dog."])
        table = weakref.ref(encoder.model.glove.table.value.handle)
    assert table() is None


@pytest.mark.parametrize("pairs", [("no", "go"), [("a", None)], [("a", "b", "c")]])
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
        ("predict --model runs/demo bad.csv", 1, "bad.csv, row 3: the hypothesis is missing"),
        ("predict --model runs/demo --format kaggle --premise a --hypothesis b", 1, "no id"),
        ("train --dev bad.csv", 2, "--train and perhaps --dev"),
        ("predict --model runs/demo --threshold 95 bad.csv", 1, "between 0 and 1"),
        ("teach bad.csv --teacher none --out new.jsonl", 1, "bad.csv, row 3"),
        ("train --init runs/demo --train bad.csv --dev bad.csv --set hidden=3", 1, "hidden=32"),
        ("export --model runs/demo --out runs", 1, "exists"),
        ("marker --model runs/demo --first a --second b", 1, "not a pre-training run"),
        ("train --train - --dev -", 2, "only one of --train and --dev"),
        ("predict --model runs/demo --model other bad.csv", 2, "--model was given twice"),
        (
            "ensemble --dataset runs/demo-synthetic --config demo --encoder none --out . "
            "--set word_vectors=random",
            1,
            "a folder of its own",
        ),
        ("info runs/demo", 0, "train.jsonl"),
        ("evaluate --model runs/demo none.csv", 1, "cannot read none.csv"),
        ("evaluate --model runs/demo bad.csv --set hidden=3", 1, "takes only"),
    ],
)
def test_help_and_errors_come_without_tensorflow(demo, arguments, status, message):
    (demo[0] / "bad.csv").write_text("premise,hypothesis\na,b\nc\n")
    script = "import sys; sys.modules['tensorflow'] = None; from dman_tf.cli import run; run()"
    result = run(sys.executable, "-c", script, *arguments.split(), cwd=demo[0])
    assert result.returncode == status
    assert message in (result.stderr if status else result.stdout)
    if status == 1:
        assert (result.stdout, len(result.stderr.splitlines())) == ("", 1)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict --model runs/demo - <&-", "input is closed"),
        ("info runs/demo >&-", "output is closed"),
    ],
)
def test_a_closed_stream_gets_one_line(demo, command, message):
    result = run("sh", "-c", f"{shlex.join(DMAN)} {command}", cwd=demo[0])
    [line] = result.stderr.splitlines()
    assert (result.returncode, message in line) == (1, True)


def test_each_answer_carries_its_rows_number(demo, tmp_path, capsys):
    (tmp_path / "gap.csv").write_text("premise,hypothesis\na,b\n,\nc,d\n")
    dispatch(
        parse_arguments(["dman", "predict", f"--model={demo[0]}/runs/demo", f"{tmp_path}/gap.csv"])
    )
    assert [json.loads(line)["row"] for line in capsys.readouterr().out.splitlines()] == [2, 4]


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
    answer = {"label": "no", "probabilities": {"yes": 0.4, "no": 0.6}}
    pair = Pair("a", "b", 0, (1, 0), genre="[bold]x:smile:")
    print_scores(evaluation.score(("yes", "no"), [(pair, answer)]))
    assert "[bold]x:smile:" in capsys.readouterr().out


def test_no_cell_of_a_csv_can_run_as_a_formula(capsys):
    ids = ["=1+1", "+cmd", "-2+3", "@a", "\t=x", "\r=x", "-7", 'a,"b"']
    answer = {"label": "=yes", "probabilities": {"=yes": 1.0}}
    print_answers([(Pair("a", "b", id=id_), answer) for id_ in ids], ["=yes"], "csv")
    header, *rows = csv.reader(io.StringIO(capsys.readouterr().out))
    assert header == ["id", "label", "probability_=yes", "row"]
    assert [row[0][:2] for row in rows] == ["'=", "'+", "'-", "'@", "'\t", "' ", "-7", "a,"]
    assert {row[1] for row in rows} == {"'=yes"}


def test_a_kaggle_file_from_standard_input_has_every_row(demo):
    rows = f"n;A;B;label\n7;{PAIR[0]};{PAIR[1]};-\n8;n/a;;\n"
    flags = ["--premise-column=a", "--hypothesis-column=b", "--id-column=n", "--format=kaggle"]
    result = dman("predict", "--model", "runs/demo", "-", *flags, input=rows, cwd=demo[0])
    assert re.fullmatch(r"pairID,gold_label\n7,contradiction\n8,[a-z]+\n", result.stdout)


def test_an_explanation_keeps_a_dollar_a_dollar(demo, predictor, tmp_path):
    from dman_tf.inference.drawing import explanation_figure
    from dman_tf.plotting import save_figure

    seen = predictor.explain("A dog paid it 犬", "A dog")
    assert seen.similarity.shape == (len(seen.premise), 2)
    assert (seen.premise_weights.sum(), seen.hypothesis_weights.sum()) == pytest.approx((1, 1))
    seen = seen._replace(hypothesis=["A", r"x$\nosuch$y"])  # one token, to some annotators
    save_figure(explanation_figure(seen), tmp_path / "pair.svg")  # as maths, it would not parse
    assert r"x$\nosuch$y" in (tmp_path / "pair.svg").read_text()


def test_the_encoder_alone_gives_markers_and_the_vectors_of_equation_3(demo):
    from tests.dman_tf import oracle, tiny

    with load_encoder(demo[0] / "runs/demo-encoder") as encoder:
        pairs = [("a dog is running,", "nobody noticed the cat"), (PAIR[0], "The cat had to wait.")]
        assert [answer["label"] for answer in encoder.predict(pairs)] == ["but", "so"]
        vectors = encoder.embed(["A dog is running", "", "cat"])
    ids = Run.open(demo[0] / "runs/demo-encoder").vocabulary.word_ids(["A", "dog", "is", "running"])
    assert_allclose(
        vectors[0], oracle.sentence_vector(tiny.weights_of(encoder.model), ids), 0, 0.02
    )
    assert len(np.unique(vectors, axis=0)) == 3


def examples(language):
    """The blocks of the manual that use only the demo's files."""
    pages = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    blocks = (re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S) for page in pages)
    return [block for page in blocks for block in page if "runs/demo" in block]


def test_the_documented_commands_work(demo, monkeypatch, capsys):
    monkeypatch.chdir(demo[0])
    (demo[0] / "sentences.txt").write_text(PAIR[0])
    lines = "".join(examples("sh")).replace("\\\n", " ").splitlines()
    commands = [shlex.split(line, True) for line in lines if re.match(r"(\S+/)?dman ", line)]
    assert {"info", "explain", "marker", "embed", "train"} <= {words[1] for words in commands}
    for words in commands:
        dispatch(parse_arguments(words))
        assert capsys.readouterr().out, words
    assert (demo[0] / "pair.png").read_bytes().startswith(b"\x89PNG")


def test_the_documented_python_works(demo, monkeypatch):
    monkeypatch.chdir(demo[0])
    blocks = examples("python")
    assert len(blocks) >= 3
    for folder, flags in (("serving/onnx", ["--format=onnx"]), ("serving/nli/1", [])):
        if not os.path.exists(folder):  # the documented commands have not been run
            dispatch(
                parse_arguments(["dman", "export", "--model=runs/demo", "--out", folder, *flags])
            )
    for block in blocks:
        exec(block, {})

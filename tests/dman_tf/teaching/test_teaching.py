"""`dman teach`, with a tiny transformer whose own PyTorch answers are the oracle."""

import json
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from data_prep.annotators.names import STANZA_HOME, installed_version
from data_prep.readers.files import InputFile
from data_prep.readers.nli import read_labelled_pairs
from dman_tf import Config, InputError, teach
from dman_tf.teaching import lessons
from dman_tf.teaching.teacher import Teacher
from tests.shell import dman, run

PAIRS = [("a dog is running", "a cat"), ("a cat is not running", "a dog is"), ("cat", "dog " * 6)]
MAKER = f"""
import json, sys
sys.path.append({str(STANZA_HOME)!r})
import torch, transformers as t
words = "[PAD] [UNK] [CLS] [SEP] [MASK] a dog cat is not running".split()
tokenizer = t.BertTokenizer(vocab=dict(zip(words, range(99))))
torch.manual_seed(0)
model = t.BertForSequenceClassification(t.BertConfig(
    vocab_size=len(words), hidden_size=32, num_hidden_layers=1, num_attention_heads=2,
    intermediate_size=32, max_position_embeddings=24, initializer_range=0.25,
    id2label=dict(enumerate(["CONTRADICTION", "Entailment", "neutral"])))).eval()
for part in (tokenizer, model):
    part.save_pretrained("teacher")
answers = [model(**tokenizer(*pair, return_tensors="pt")).logits.softmax(1) for pair in {PAIRS}]
print(json.dumps(torch.cat(answers)[:, [1, 2, 0]].tolist()))
"""


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    if not installed_version("stanza"):
        pytest.skip("needs PyTorch, which comes with Stanza")
    home = tmp_path_factory.mktemp("teaching")
    result = run(sys.executable, "-c", MAKER, cwd=home)
    assert result.returncode == 0, result.stderr
    return str(home / "teacher"), np.array(json.loads(result.stdout))


def rows_of(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def test_the_votes_are_the_teachers_probabilities_in_our_order(tiny, tmp_path):
    teacher, expected = tiny
    assert np.ptp(expected, axis=0).max() > 0.1
    assert_allclose(Teacher(teacher, "float32").probabilities(PAIRS), expected, atol=1e-5)
    labels = ["neutral", "", "-"]
    lines = [
        "premise,hypothesis,label",
        *(f"{p},{h},{n}" for (p, h), n in zip(PAIRS, labels, strict=True)),
    ]
    long = "dog " * 30
    (tmp_path / "pairs.csv").write_text("\n".join([*lines, f"{long},a,", f"{long},cat,entailment"]))
    result = dman("teach", "pairs.csv", "--teacher", teacher, "--out", "new.jsonl", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert (json.loads(result.stdout)["pairs"], "2 pair(s) have over 24" in result.stderr) == (
        4,
        True,
    )
    taught = read_labelled_pairs(InputFile(tmp_path / "new.jsonl"))
    assert_allclose([pair.votes for pair in taught], [*expected, [1, 0, 0]], atol=0.05)
    assert [pair.label for pair in taught] == [1, *expected[1:].argmax(1), 0]
    assert [row["origin"] for row in rows_of(tmp_path / "new.jsonl")[:2]] == [
        "given label",
        "model-labelled",
    ]
    with pytest.raises(InputError, match="name a new file"):
        teach(PAIRS, teacher, tmp_path / "new.jsonl")


def test_two_way_pairs_get_two_way_votes(tiny, tmp_path):
    teach([(*PAIRS[0], "not_entailment")], tiny[0], tmp_path / "two.jsonl")
    yes = tiny[1][0, 0]
    [row] = rows_of(tmp_path / "two.jsonl")
    assert row["votes"] == pytest.approx({"entailment": yes, "not_entailment": 1 - yes}, abs=0.05)


def test_no_held_out_sentence_is_taught_even_as_a_variant(tiny, tmp_path):
    (tmp_path / "vectors.txt").write_text("dog 1 0\ncat 1 1\n")
    options = {"variants": 20, "config": Config(word_vectors=tmp_path / "vectors.txt")}
    held_out = [("A dog is not running.", "Cat!")]
    teach(PAIRS, tiny[0], tmp_path / "all.jsonl", **options)
    counts = teach(PAIRS, tiny[0], tmp_path / "some.jsonl", exclude=[held_out], **options)
    every, kept = (
        {row[side] for row in rows_of(tmp_path / name) for side in ("premise", "hypothesis")}
        for name in ("all.jsonl", "some.jsonl")
    )
    assert {"a dog is not running", "cat"} <= every - kept
    assert (counts["excluded"], counts["variants"] > 10) == (1, True)


def test_a_stopped_job_resumes_and_leaves_no_half_file(tiny, tmp_path, monkeypatch):
    pairs, asked = [(f"a {'cat ' * n}", "running") for n in range(6)], []
    model = Teacher(tiny[0])
    answer = model.probabilities

    def stopping_once(batch):
        asked.append(len(batch))
        if len(asked) == 2:
            raise KeyboardInterrupt
        return answer(batch)

    monkeypatch.setattr(model, "probabilities", stopping_once)
    monkeypatch.setattr(lessons, "_faithful_teacher", lambda *_: model)
    monkeypatch.setattr(lessons, "_CHUNK", 4)
    with pytest.raises(KeyboardInterrupt):
        teach(pairs, tiny[0], tmp_path / "new.jsonl")
    assert not list(tmp_path.iterdir())
    assert teach(pairs, tiny[0], tmp_path / "new.jsonl")["pairs"] == 6
    assert asked == [4, 2, 2]

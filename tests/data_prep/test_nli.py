import csv
import gzip
import io
import json
import random
import zipfile

import pytest

from data_prep.downloads import DataFolder
from data_prep.errors import InputError
from data_prep.files import TextFile
from data_prep.nli import LABELS, Pair, dataset_files, read_labelled_pairs, read_pairs

CLEAN = 'premise,hypothesis,label\nA café opens.,"It is open, now.",entailment\nOne,Two,neutral\n'
PAIRS = [Pair("A café opens.", "It is open, now.", 0, (0,)), Pair("One", "Two", 1, (1,))]
ROW = {"sentence1": "A b", "sentence2": "C", "gold_label": "neutral"}


@pytest.fixture
def write(tmp_path):
    def written(content, name="pairs.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return TextFile(tmp_path / name)

    return written


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "My pairs,,\n\n" + CLEAN.replace("\n", "\n,,\n\n"),
        CLEAN.replace("premise,hypothesis,label", "Sentence 1, Sentence_2, GOLD LABEL"),
        CLEAN.replace("neutral", " Neutral ").replace("é", "e\u0301"),
        *(CLEAN.replace(",", s).replace(f"open{s}", "open,") for s in "\t;|"),
    ],
)
def test_files_as_people_save_them(write, content):
    assert read_labelled_pairs(write(content)) == PAIRS


@pytest.mark.parametrize("separator", ",;\t")
def test_whatever_a_csv_writer_wrote_is_read_back(write, separator):
    generator, text = random.Random(0), io.StringIO()
    words = ['"', "a", ",", ";", "é", "'b'", '"c"', "=1+1", "\\", "{"]
    rows = [[" ".join(generator.choices(words, k=3)) for _ in range(2)] for _ in range(200)]
    csv.writer(text, delimiter=separator).writerows([["premise", "hypothesis"], *rows])
    assert [[p.premise, p.hypothesis] for p in read_pairs(write(text.getvalue()))] == rows


def test_curly_quotes_are_read_as_plain_ones(write):
    [pair] = read_pairs(write("premise,hypothesis\nI didn\u2019t.,\u201cNo\u201d"))
    assert (pair.premise, pair.hypothesis) == ("I didn't.", '"No"')


def test_votes_ids_and_genres_are_kept_and_no_consensus_is_dropped(write):
    votes = ["neutral", "entailment", "neutral"]
    rows = [
        ROW | {"annotator_labels": votes, "pairID": "7n", "genre": "slate"},
        ROW | {"gold_label": "-"},
    ]
    file = write(gzip.compress("\n".join(map(json.dumps, rows)).encode()), "pairs.jsonl.gz")
    assert read_labelled_pairs(file) == [Pair("A b", "C", 1, (1, 0, 1), "7n", "slate")]
    assert len(list(read_pairs(file))) == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "x,y,nutral\n", "row 4: the label 'nutral'"),
        (CLEAN + "x,y,2\n", "row 4: .*numbered_labels"),
        (CLEAN + "x,y\n", "row 4: there is no label"),
        (CLEAN + "x, ,neutral\n", "row 4: the hypothesis is empty"),
        (CLEAN + "x,y,z,neutral\n", "row 4: 4 cells under 3"),
        (CLEAN + '"x,y,neutral\nx,y,neutral\n', "row 4: broken quoting"),
        (CLEAN + "x" * 5001 + ",y,neutral\n", "row 4: .*limit is 5,000"),
        (CLEAN.encode("cp1252"), "row 2: this is not UTF-8"),
        (CLEAN.encode("utf-16"), "row 1: this is not UTF-8"),
        ("premise,premise,hypothesis\na,b,c", "two columns"),
        (json.dumps(ROW) + "\n{oops", "row 2: expected one JSON object"),
        (json.dumps(ROW | {"sentence1": 3}), "row 1: the premise is not text"),
        ("a\tb\tneutral\n", "header"),
        (json.dumps(ROW)[1:] + "\n" + json.dumps(ROW), "row 1: expected one JSON object"),
        ('premise\thypothesis\tlabel\na\t"b\nc"\tneutral\n', "row 2: a quoted cell runs"),
        ("premise,hypothesis,label\n", "no labelled pairs"),
    ],
)
def test_bad_input_names_the_file_and_the_row(write, content, message):
    with pytest.raises(InputError, match=f"pairs.txt.*{message}"):
        read_labelled_pairs(write(content))


def test_an_overlong_training_row_is_named_and_left_out(write, caplog):
    file = write(CLEAN + "x" * 5001 + ",y,neutral\n")
    assert read_labelled_pairs(file, is_training=True) == PAIRS
    assert "row 4" in caplog.text


def test_a_dataset_is_read_from_the_official_zip(tmp_path):
    (tmp_path / "snli").mkdir()
    with zipfile.ZipFile(tmp_path / "snli/snli_1.0.zip", "w") as archive:
        archive.writestr("snli_1.0/Icon\r", "")
        archive.writestr("snli_1.0/snli_1.0_train.jsonl", json.dumps(ROW))
    folder = DataFolder(tmp_path)
    assert read_labelled_pairs(dataset_files("snli", folder)["train"]) == [
        Pair("A b", "C", 1, (1,))
    ]
    assert not folder.missing


def test_publishers_layouts_agree(shared_data):
    def read(name, **options):
        return read_labelled_pairs(TextFile(shared_data / "formats" / name), **options)

    def head(pairs, count):
        return [(pair.premise, pair.hypothesis, pair.label) for pair in pairs[:count]]

    snli, multinli = read("snli_1.0_dev.jsonl"), read("multinli_1.0_dev_matched.jsonl")
    assert read("snli_1.0_dev.txt")[:2] == snli[:2]
    assert (
        read("glue_mnli_dev_matched.tsv")[:3]
        == read("multinli_1.0_dev_matched.txt")[:3]
        == multinli[:3]
    )
    assert multinli[0].votes == (1, 0, 1, 1, 1)
    assert head(read("hf_snli_validation.jsonl", numbered=LABELS), 150) == head(snli, 150)
    assert read("SICK_trial.txt")[0].label == 2


def test_snli_dev_has_its_published_size(shared_data):
    assert len(read_labelled_pairs(dataset_files("snli", DataFolder(shared_data))["dev"])) == 9842

import csv
import gzip
import io
import json
import random
import zipfile

import pytest

from data_prep.datasets import dataset_files
from data_prep.downloads import DataFolder
from data_prep.errors import InputError
from data_prep.readers.files import InputFile
from data_prep.readers.labels import LABELS, TWO_WAY
from data_prep.readers.nli import Pair, labels_of, read_labelled_pairs, read_pairs

CLEAN = 'premise,hypothesis,label\nA café opens.,"It is open, now.",entailment\nOne,Two,neutral\n'
PAIRS = [Pair("A café opens.", "It is open, now.", 0, (1, 0, 0)), Pair("One", "Two", 1, (0, 1, 0))]
OBJECTS = list(csv.DictReader(io.StringIO(CLEAN)))
ROW = {"sentence1": "A b", "sentence2": "C", "gold_label": "neutral"}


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
        CLEAN.replace(",", "\t").replace("open\t ", "open,\n"),
        CLEAN.replace(",", "\t").replace("open\t ", "open,\t"),
        CLEAN.partition("\n")[2],
        gzip.compress(CLEAN.encode()),
        json.dumps(OBJECTS),
        json.dumps(OBJECTS, indent=2),
        json.dumps({"version": 1, "data": OBJECTS}),
        json.dumps({"data": OBJECTS}, indent=2),
        json.dumps({"data": OBJECTS}).replace('", "', '",\n"'),
        "\n".join(json.dumps(row, indent=2) for row in OBJECTS),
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
    assert read_labelled_pairs(file) == [Pair("A b", "C", 1, (1 / 3, 2 / 3, 0), "7n", "slate")]
    assert len(list(read_pairs(file))) == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "x,y,nutral\n", "row 4: the label 'nutral'"),
        (CLEAN + "x,y,2\n", "row 4: .*numbered_labels"),
        (CLEAN + "x,y\n", "row 4: there is no label"),
        (CLEAN + "x\n", "row 4: the hypothesis is missing"),
        (CLEAN + "x,y,z,neutral\n", "row 4: 4 cells under 3"),
        (CLEAN + '"x,y,neutral\nx,y,neutral\n', "row 4: broken quoting"),
        (CLEAN + "x " * 5001 + ",y,neutral\n", "row 4: .*5,000 words"),
        (CLEAN + "x" * 30_001 + ",y,neutral\n", "row 4: .*30,000 characters"),
        (CLEAN.encode("cp1252"), "row 2: this is not UTF-8"),
        (CLEAN.encode("utf-16"), "row 1: this is not UTF-8"),
        ("premise,premise,hypothesis\na,b,c", "two columns"),
        (json.dumps(ROW) + "\n{oops", "row 2: expected one JSON object"),
        (json.dumps(ROW | {"sentence1": 3}), "row 1: the premise is not text"),
        ("a\tb\tc\n", "header.*--premise-column"),
        (json.dumps([ROW, ROW], indent=1)[:-30], "row 2: broken JSON"),
        (json.dumps([ROW, 3]), "row 2: expected one JSON object"),
        (json.dumps(ROW | {"votes": {"neutral": -1}}), "row 1: the vote '-1'"),
        (json.dumps({"premise": "a", "hypothesis": "b", "label": 1}), "row 1: .*numbered_labels"),
        (json.dumps({"text": "a", "claim": "b"}), "row 1: .*'claim'.*--premise-column"),
        ("", "empty"),
        (
            "id,premise,hypothesis,entailment,neutral,contradiction\nTotal,,,9,4,2",
            "row 2: .*totals",
        ),
        ("premise,hypothesis,label\n", "no labelled pairs"),
    ],
)
def test_bad_input_names_the_file_and_the_row(write, content, message):
    with pytest.raises(InputError, match=f"pairs.txt.*{message}"):
        read_labelled_pairs(write(content))


def test_json_lines_have_no_title(write):
    with pytest.raises(InputError, match="row 1: expected one JSON object"):
        read_labelled_pairs(write(json.dumps(ROW)[1:] + "\n" + json.dumps(ROW), "pairs.jsonl"))


def test_an_overlong_training_row_is_named_and_left_out(write, caplog):
    file = write(CLEAN + "x " * 5001 + ",y,neutral\n")
    assert read_labelled_pairs(file, is_training=True) == PAIRS
    assert "row 4" in caplog.text


def test_a_dataset_is_read_from_the_official_zip(tmp_path):
    (tmp_path / "snli").mkdir()
    with zipfile.ZipFile(tmp_path / "snli/snli_1.0.zip", "w") as archive:
        archive.writestr("snli_1.0/Icon\r", "")
        archive.writestr("snli_1.0/snli_1.0_train.jsonl", json.dumps(ROW))
    folder = DataFolder(tmp_path)
    assert read_labelled_pairs(dataset_files("snli", folder)["train"]) == [
        Pair("A b", "C", 1, (0, 1, 0))
    ]
    assert not folder.missing


def test_publishers_layouts_agree(shared_data):
    def read(name, **options):
        return read_labelled_pairs(InputFile(shared_data / "formats" / name), **options)

    def head(pairs, count):
        return [(pair.premise, pair.hypothesis, pair.label) for pair in pairs[:count]]

    snli, multinli = read("snli_1.0_dev.jsonl"), read("multinli_1.0_dev_matched.jsonl")
    assert read("snli_1.0_dev.txt")[:2] == snli[:2]
    assert (
        read("glue_mnli_dev_matched.tsv")[:3]
        == read("multinli_1.0_dev_matched.txt")[:3]
        == multinli[:3]
    )
    assert multinli[0].votes == (0.2, 0.8, 0)
    assert head(read("hf_snli_validation.jsonl", numbered=LABELS), 150) == head(snli, 150)
    assert read("SICK_trial.txt")[0].label == 2


def test_snli_dev_has_its_published_size(shared_data):
    assert len(read_labelled_pairs(dataset_files("snli", DataFolder(shared_data))["dev"])) == 9842


def test_every_publishers_file_gives_a_pair_for_each_row(shared_data):
    for path in (shared_data / "formats").iterdir():
        file, lines = InputFile(path), path.read_text().splitlines()
        has_header = path.suffix != ".jsonl" and "scitail" not in path.name
        assert len(list(read_pairs(file))) == len(lines) - has_header
        if "test" not in path.name:
            labels = labels_of(file)
            assert (labels == TWO_WAY) == path.name.startswith(("hans", "scitail"))
            marks = ('"gold_label": "-"', '"label":-1')
            unlabelled = sum(line[:2] == "-\t" or any(m in line for m in marks) for line in lines)
            assert (
                len(read_labelled_pairs(file, labels, LABELS))
                == len(lines) - has_header - unlabelled
            )


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("label1,label2,label3,label4,label5", "neutral,Entailment,neutral,neutral,"),
        ("votes", "\"['neutral', 'entailment', 'neutral', 'neutral']\""),
        ("annotator_labels", "neutral;entailment;neutral;neutral"),
        ("votes", '"{""entailment"": 2, ""neutral"": 6}"'),
        ("entailment,neutral,contradiction", "1,3,"),
        ("Share Neutral,Share Entailment,Share Contradiction", "75%,25%,0%"),
        ("entailment_votes,neutral_votes,contradiction_votes", '"0,25","0,75",0'),
    ],
)
@pytest.mark.parametrize(("column", "gold", "label"), [("label", "entailment", 0), ("x", "", 1)])
def test_votes_in_each_form_and_their_majority(write, header, cells, column, gold, label):
    file = write(f"premise,hypothesis,{column},{header}\na,b,{gold},{cells}\n")
    assert read_labelled_pairs(file) == [Pair("a", "b", label, (0.25, 0.75, 0))]


def test_what_looks_like_nothing_is_a_sentence_and_unlabelled_rows_are_counted(write, caplog):
    file = write("premise,hypothesis,label\nn/a,null,neutral\nNaN,,neutral\na,b,-\nc,d,-1.0\n")
    sentences = [(pair.premise, pair.hypothesis) for pair in read_pairs(file)]
    assert sentences == [("n/a", "null"), ("NaN", ""), ("a", "b"), ("c", "d")]
    assert len(read_labelled_pairs(file)) == 2
    assert "skipped 2 row(s)" in caplog.text


@pytest.mark.parametrize(
    "header",
    ["index\tsentence1\tsentence2", "gold_label\tsentence1\tsentence2\tsentence1_parse\tx"],
)
def test_quotes_in_a_publishers_tsv_are_text(write, header):
    pairs = read_pairs(write(f'{header}\n0\t"Go"\t"He said\n1\ta\tb"\n'))
    assert [(p.premise, p.hypothesis) for p in pairs] == [('"Go"', '"He said'), ("a", 'b"')]


def test_columns_by_name_or_number_and_another_encoding(write):
    fields, body = ("premise", "hypothesis", "label"), CLEAN.partition("\n")[2]
    named = tuple(zip(fields, ("Text", "claim", "verdict"), strict=True))
    content = f"text,Claim,verdict\n{body}".encode("utf-16")
    assert read_labelled_pairs(write(content, columns=named, encoding="utf-16")) == PAIRS
    assert read_labelled_pairs(write(body, columns=tuple(zip(fields, "123", strict=True)))) == PAIRS
    with pytest.raises(InputError, match="no column 'verdict'"):
        read_labelled_pairs(write(CLEAN, columns=named[2:]))


def test_numbers_get_their_order_from_the_user_and_never_from_the_keys(write):
    rows = ({"premise": "a", "hypothesis": "b", "idx": 0, "label": label} for label in (0, -1, 2))
    file = write("\n".join(map(json.dumps, rows)))
    assert [pair.label for pair in read_labelled_pairs(file, LABELS, LABELS)] == [0, 2]
    assert [pair.label for pair in read_labelled_pairs(file, LABELS, LABELS[::-1])] == [2, 0]
    with pytest.raises(InputError, match="numbered_labels=NAME_FOR_0") as caught:
        read_labelled_pairs(file)
    assert "=entailment" not in str(caught.value)  # an example would be copied


@pytest.mark.parametrize(
    "names",
    [("neutral", "entails"), ("non-entailment", "entailment"), ("Not_Entailment", "entailment")],
)
def test_two_way_files_are_known_by_their_labels(write, names):
    file = write("".join(f"a\tb\t{name}\n" for name in names))
    assert labels_of(file) == TWO_WAY
    assert [pair.label for pair in read_labelled_pairs(file, TWO_WAY)] == [1, 0]
    assert labels_of(write(CLEAN)) == LABELS

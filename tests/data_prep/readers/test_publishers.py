"""Small files in each publisher's layout, and files that could mean two things."""

import json

import pytest

from data_prep.errors import InputError
from data_prep.readers.columns import COLUMN_NAMES
from data_prep.readers.labels import LABEL_NAMES, LABELS
from data_prep.readers.nli import labels_of, read_labelled_pairs, read_pairs
from tests.shell import ROOT

P, H = '"Stop," he said.', "He spoke."
PARSES = "sentence1_binary_parse sentence2_binary_parse sentence1_parse sentence2_parse"
FIVE = "label1 label2 label3 label4 label5"
VOTES = ["neutral", "entailment", "neutral", "neutral", "neutral"]
SPLIT, E, N, C = (0.2, 0.8, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)


def tsv(header, *cells):
    return "\t".join(header.split()) + "\n" + "\t".join(cells) + "\n"


def jsonl(**row):
    return json.dumps(row) + "\n"


LAYOUTS = {
    "SNLI": (
        jsonl(annotator_labels=VOTES, gold_label="neutral", pairID="7", sentence1=P, sentence2=H),
        SPLIT,
        "7",
    ),
    "SNLI text": (
        tsv(
            f"gold_label {PARSES} sentence1 sentence2 pairID {FIVE}",
            "neutral",
            *"abcd",
            P,
            H,
            "7",
            *VOTES,
        ),
        SPLIT,
        "7",
    ),
    "GLUE MNLI": (
        tsv(
            f"index pairID {PARSES} sentence1 sentence2 {FIVE} gold_label",
            "0",
            "7",
            *"abcd",
            P,
            H,
            *VOTES,
            "neutral",
        ),
        SPLIT,
        "7",
    ),
    "GLUE SNLI": (
        tsv(
            f"index pairID {PARSES} sentence1 sentence2 label1 gold_label",
            "0",
            "7",
            *"abcd",
            P,
            H,
            *VOTES,
            "neutral",
        ),
        SPLIT,
        "7",
    ),
    "RTE": (tsv("index sentence1 sentence2 label", "7", P, H, "not_entailment"), (0, 1), "7"),
    "QNLI": (tsv("index question sentence label", "7", H, P, "not_entailment"), (0, 1), "7"),
    "HANS": (
        tsv(
            f"gold_label {PARSES} sentence1 sentence2 pairID", "non-entailment", *"abcd", P, H, "7"
        ),
        (0, 1),
        "7",
    ),
    "SciTail": (f"{P}\t{H}\tentails\n", (1, 0), None),
    "SICK trial": (
        tsv(
            "pair_ID sentence_A sentence_B relatedness_score entailment_judgment",
            "7",
            P,
            H,
            "3",
            "CONTRADICTION",
        ),
        C,
        "7",
    ),
    "SICK": (
        tsv(
            "pair_ID sentence_A sentence_B entailment_label entailment_AB",
            "7",
            P,
            H,
            "ENTAILMENT",
            "A_entails_B",
        ),
        E,
        "7",
    ),
    "XNLI": (tsv("premise hypo label", P, H, "contradictory"), C, None),
    "ANLI": (jsonl(uid="7", context=P, hypothesis=H, label="c", model_label="n"), C, "7"),
    "WANLI": (jsonl(id=7, premise=P, hypothesis=H, gold="neutral", pairID=99), N, 7),
    "VitaminC": (jsonl(unique_id="7", label="NOT ENOUGH INFO", claim=H, evidence=P), N, "7"),
    "FEVER": (jsonl(query=H, context=P, label="REFUTES", verifiable="VERIFIABLE"), C, None),
    "ChaosNLI": (
        jsonl(
            uid="7",
            label_counter={"n": 80, "e": 20},
            majority_label="n",
            label_count=[20, 80, 0],
            example={"premise": P, "hypothesis": H},
            old_label="e",
        ),
        SPLIT,
        "7",
    ),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_publishers_file_needs_no_flag(write, name):
    content, votes, id_ = LAYOUTS[name]
    file = write(content)
    [pair] = read_labelled_pairs(file, labels_of(file))
    assert (pair.premise, pair.hypothesis, pair.votes, pair.id) == (P, H, votes, id_)
    assert pair.label == votes.index(max(votes))


def test_the_manual_repeats_every_name():
    manual = (ROOT / "docs/data.md").read_text()
    names = " ".join(COLUMN_NAMES.values()).replace("|", "").split()
    assert not [n for n in (*names, *sum(LABEL_NAMES.values(), ())) if f"`{n}`" not in manual]


def test_two_columns_that_could_be_the_label_must_agree(write):
    header = "premise,hypothesis,gold,label\n"
    for agreeing in ("a,b,neutral,N\nc,d,entailment,e", "a,b,neutral,0\nc,d,entailment,2"):
        assert [pair.label for pair in read_labelled_pairs(write(header + agreeing))] == [1, 0]
    for differing in ("a,b,neutral,n\nc,d,neutral,c", "a,b,entailment,0\nc,d,neutral,0"):
        with pytest.raises(InputError, match=r"row 3: .*'gold' and 'label'.*--label-column"):
            read_labelled_pairs(write(header + differing))
    chosen = write(header + "a,b,neutral,c", columns=(("label", "gold"),))
    assert read_labelled_pairs(chosen)[0].label == 1
    with pytest.raises(InputError, match="--premise-column"):
        list(read_pairs(write("premise,sentence1,hypothesis\na,b,c")))


@pytest.mark.parametrize(
    ("column", "cast", "lists", "votes"),
    [
        ("label_counts", [0, 0, 2], "auto", C),
        ("annotator_labels", [0, 0, 0], "auto", E),
        ("votes", [0, 0, 2], "counts", C),
        ("votes", [1, 1, 1], "labels", N),
        ("votes", [1, 4, 0], "auto", SPLIT),
        ("votes", "[0.2 0.8 0. ]", "auto", SPLIT),
        ("votes", [1, 0, 1, 1, 1, -1], "auto", SPLIT),
        ("votes", "[np.int64(1), np.int64(4), np.int64(0)]", "auto", SPLIT),
        ("votes", "['neutral' '-' 'not enough info']", "auto", N),
        ("votes", "array(['neutral', ''], dtype='<U7')", "auto", N),
        ("votes", "Counter({'n': 4, 'e': 1, None: 2})", "auto", SPLIT),
    ],
)
def test_a_list_of_numbers_may_count_votes_or_be_them(write, column, cast, lists, votes):
    file = write(jsonl(premise="a", hypothesis="b", **{column: cast}))
    assert read_labelled_pairs(file, LABELS, LABELS, lists)[0].votes == votes


@pytest.mark.parametrize(
    ("column", "numbered", "flag"),
    [("votes", LABELS, "vote_lists=counts"), ("label_counts", (), "numbered_labels")],
)
def test_a_list_that_could_mean_two_things_is_refused(write, column, numbered, flag):
    with pytest.raises(InputError, match=flag):
        read_labelled_pairs(
            write(jsonl(premise="a", hypothesis="b", **{column: [0, 0, 2]})), LABELS, numbered
        )


def test_a_quoted_cell_may_look_like_two_rows_and_two_stray_quotes_like_one_cell(write):
    header = "premise\thypothesis\tlabel\n"
    [pair] = read_pairs(write(header + 'The menu.\t"Item\tprice\nTea\t3"\tneutral\n'))
    assert pair.hypothesis == "Item price Tea 3"
    pairs = read_pairs(write(header + 'a\t"Go\tneutral\nb\tStop"\tneutral\n'))
    assert [pair.hypothesis for pair in pairs] == ['"Go', 'Stop"']
    [pair] = read_pairs(write(header + '"Go\tStop"\tneutral\n'))
    assert (pair.premise, pair.hypothesis) == ('"Go', 'Stop"')

"""How the built-in model's lessons are made. tests/dman_tf/test_builtin.py has the model itself."""

import json
import re
import shutil
from collections import Counter
from functools import partial
from itertools import islice, product
from pathlib import Path
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest

from data_prep.readers.files import InputFile
from data_prep.readers.labels import LABELS
from data_prep.readers.nli import Pair, read_pairs
from data_prep.vocabulary import packed
from dman_tf import load, pretrain
from experiments.builtin import build, pairings
from experiments.builtin.blanks import Blanks
from experiments.builtin.claims import Claims
from experiments.builtin.clauses import clauses_of
from experiments.builtin.lexicon import NUMBER_WORDS, Lexicon, inflected, own_lines
from experiments.builtin.materials import SUITES, Materials
from experiments.builtin.word_table import word_table
from experiments.builtin.wordnet import Link, WordNet

LEXICON = Lexicon()


def blanks(seed=0):
    return Blanks(LEXICON, ["Anna", "Boris"], Random(seed))


def test_wordnet_gives_the_relations_of_common_senses():
    if not Path("/usr/share/wordnet").is_dir():
        pytest.skip("needs WordNet, as Debian's wordnet-base installs it")
    links = {(k.relation, k.first, k.second) for k in WordNet(Path("/usr/share/wordnet")).links()}
    assert links >= {
        ("opposite", "accept", "reject"),
        ("same", "car", "automobile"),
        ("broader", "sparrow", "bird"),
        ("rival", "italy", "france"),
    }
    assert not links & {("same", "dog", "frankfurter"), ("broader", "bird", "sparrow")}


def test_links_hold_in_each_form_that_both_words_have():
    known = ["buy", "sell", "bought", "sold", "buys"]
    found = inflected([Link("opposite", "VERB", "buy", "sell")], known)
    assert [link[2:] for link in found] == [("bought", "sold"), ("buy", "sell")]


def test_the_word_table_parts_opposites_that_had_one_vector():
    words = ["approve", "accept", "reject", "approved", "rejected", "nine", "90", "zebra"]
    vectors = np.random.default_rng(0).normal(0, 0.4, (len(words), 12))
    vectors[:5] = vectors[0]
    table = word_table(words, vectors, [], inflected(LEXICON.links(), words))
    codes = table[:, 12:-1] / 3
    likeness = [codes[one] @ codes[other] for one, other in ((0, 1), (0, 2), (3, 4))]
    assert likeness == pytest.approx([1, -1, -1], abs=0.1)
    assert codes[0] @ codes[3] > 0.4 > abs(codes[0] @ codes[-1])
    assert table[5, -1] < table[6, -1]
    distances = [np.linalg.norm(each[0, :12] - each[-1, :12]) for each in (table, vectors)]
    assert distances[0] == pytest.approx(distances[1], abs=0.05)
    assert packed(table.astype(np.float32)).dtype == np.int8


def test_plain_statements_are_denied_and_turned_grammatically_and_others_left_out(english_spacy):
    plain = [
        "The clerk signed the forms on Monday.",
        "The flat has a garden.",
        "Anna will be late.",
    ]
    others = ["It isn't here.", "If so, we go.", "Some men came.", "Anna sang and Boris danced."]
    clauses, choices = clauses_of(plain + others), Random(0)
    found = [{clause.denied(choices) for _ in range(300)} for clause in clauses]
    assert [{each for each in ways if not each.startswith("it is ")} for ways in found] == [
        {f"the clerk {did} sign the forms on Monday" for did in ("did not", "didn't")},
        {f"the flat {d} have {a} garden" for d in ("does not", "doesn't") for a in ("a", "any")}
        | {"the flat has no garden"},
        {"Anna will not be late", "Anna won't be late"},
    ]
    assert clauses[0].passive().said() == "the forms were signed by the clerk on Monday"
    assert [clause.passive() for clause in clauses[1:]] == clauses[1:]


@pytest.mark.parametrize("is_true", [True, False])
def test_a_bound_is_as_true_as_was_asked(is_true):
    values, changed = {word: n for n, word in NUMBER_WORDS.items()}, 0
    for seed, count in enumerate([*range(1, 400), *values]):
        text = blanks(seed).with_bound(f"we sold {count} hats", is_true)
        if found := re.fullmatch(r"we sold (\D+) (\w+) hats", text):
            value, limit = (int(values.get(each, each)) for each in (count, found[2]))
            is_above = found[1] in ("more than", "over", "at least")
            assert value != limit and ((value > limit) == is_above) == is_true, text
            changed += 1
    assert changed > 350


@pytest.mark.parametrize(
    ("text", "exchanged"),
    [
        ("Anna thanked Boris for the help", "Boris thanked Anna for the help"),
        ("we moved from Oslo to Rome", "we moved from Rome to Oslo"),
        ("Anna married Boris", "Anna married Boris"),
        ("Anna visited Rome", "Anna visited Rome"),
    ],
)
def test_names_are_exchanged_only_where_that_changes_the_meaning(text, exchanged):
    assert blanks().with_names_exchanged(text) == exchanged


def test_a_negation_in_the_claim_does_not_give_its_label_away(english_spacy):
    clauses = clauses_of(map(blanks().filled, own_lines("sentences.txt")))
    first, again = (
        list(islice(Claims(LEXICON, blanks(), Random(0)).about(clauses), 3_000)) for _ in range(2)
    )
    assert first == again
    for is_negated in (True, False):
        labels = Counter(c[2] for c in first if bool(re.search(r"n't| not? ", c[1])) == is_negated)
        assert 0.3 < labels["entailment"] / labels.total() < 0.6


def test_new_couples_keep_peoples_sentences():
    pairs = [
        Pair("A zebra grazes.", "An animal eats."),
        Pair("A zebra grazes.", "A zebra sleeps."),
        Pair("The zebra bolts.", "A lion roars."),
    ]
    assert list(pairings.strangers(pairs))[-1] == ("The zebra bolts.", "A zebra sleeps.")
    hypotheses = ("An animal eats.", "A zebra sleeps.")
    assert pairings.siblings(pairs) == [hypotheses, hypotheses[::-1]]
    assert pairings.with_word("A pear, a pear.", "pear", "apple") == "An apple, a pear."


def test_the_suites_share_no_run_of_five_words_with_the_statements_that_are_taught():
    def runs(text):
        words = re.findall(r"[\w{}']+", text.lower())
        return {tuple(words[start : start + 5]) for start in range(len(words) - 4)}

    taught = set().union(*map(runs, own_lines("sentences.txt")))
    for file in SUITES.values():
        for pair in read_pairs(InputFile(file)):
            assert not taught & (runs(pair.premise) | runs(pair.hypothesis))


def test_the_whole_recipe_packs_the_model_that_it_trained_and_teaches_no_held_out_sentence(
    english_spacy, sample, tmp_path, monkeypatch, capsys
):
    """On the synthetic sample, with a teacher that calls every new pair neutral."""
    rows = (sample / "train.jsonl").read_text().splitlines(True)
    held_out = json.loads(rows[0]) | {"sentence2": "Kept apart."}
    for dataset, splits in (("snli", "dev test"), ("multinli", "dev_matched dev_mismatched")):
        (folder := tmp_path / "data" / dataset).mkdir(parents=True)
        (folder / f"{dataset}_1.0_train.jsonl").write_text("".join(rows[:300]))
        for split in splits.split():
            (folder / f"{dataset}_1.0_{split}.jsonl").write_text(json.dumps(held_out))
    (tmp_path / "data/glove").mkdir()
    shutil.copy(sample / "vectors.txt", tmp_path / "data/glove/glove.840B.300d.txt")
    (tmp_path / "wordnet").mkdir()
    for name in (
        "cntlist.rev",
        *map(".".join, product(("data", "index"), ("noun", "verb", "adj", "adv"))),
    ):
        (tmp_path / "wordnet" / name).touch()

    teacher = SimpleNamespace(labels=LABELS, identity="neutral")
    teacher.probabilities = lambda pairs: np.tile([0.2, 0.6, 0.2], (len(pairs), 1))
    monkeypatch.setattr("dman_tf.teaching.lessons._faithful_teacher", lambda *_: teacher)
    monkeypatch.setattr(build, "Materials", partial(Materials, scale=0.001))
    monkeypatch.setattr(build, "pretrain", partial(pretrain, corpus=sample / "markers.tsv"))
    monkeypatch.setattr(build, "RECIPE", build.RECIPE.replace(hidden=4, dmp_epochs=1, epochs=1))
    monkeypatch.setattr(build, "STAGES", [(build.STAGES[-1][0], {"learning_rate": 0.02})])
    monkeypatch.chdir(tmp_path)
    build.build(build.parse_arguments(["build", "--wordnet=wordnet", "--into=packed"]))

    lessons = list(read_pairs(InputFile(tmp_path / "runs/builtin/stage-1.jsonl")))
    assert len(lessons) > 1_000
    assert held_out["sentence1"] not in {
        text for p in lessons for text in (p.premise, p.hypothesis)
    }
    texts = [(pair.premise, pair.hypothesis) for pair in lessons[:50]]
    packed_answers, trained_answers = (
        [answer["probabilities"]["neutral"] for answer in load(run).predict(texts)]
        for run in ("packed", "runs/builtin/stage-1")
    )
    assert packed_answers == pytest.approx(trained_answers, abs=0.02)
    assert json.loads(capsys.readouterr().out)["model"] == "packed"

"""How the built-in model's lessons are made. tests/dman_tf/test_builtin.py has the model itself."""

import re
from collections import Counter
from itertools import islice
from pathlib import Path
from random import Random

import numpy as np
import pytest
import spacy

from data_prep.readers.files import InputFile
from data_prep.readers.nli import Pair, read_pairs
from data_prep.vocabulary import packed
from experiments.builtin import pairings
from experiments.builtin.blanks import Blanks
from experiments.builtin.claims import Claims
from experiments.builtin.clauses import Clause, is_plain_assertion
from experiments.builtin.lexicon import NUMBER_WORDS, Lexicon, inflected, own_lines
from experiments.builtin.materials import SUITES
from experiments.builtin.word_table import word_table
from experiments.builtin.wordnet import Link, WordNet

LEXICON = Lexicon()


@pytest.fixture(scope="module")
def clause_of(english_spacy):
    parser = spacy.load("en_core_web_sm", exclude=["ner"])
    return lambda text: Clause.of(parser(text))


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


@pytest.mark.parametrize(
    ("text", "denials", "passive"),
    [
        (
            "The clerk signed the forms on Monday.",
            {f"the clerk {did} sign the forms on Monday" for did in ("did not", "didn't")},
            "the forms were signed by the clerk on Monday",
        ),
        (
            "The flat has a garden.",
            {f"the flat {d} have {a} garden" for d in ("does not", "doesn't") for a in ("a", "any")}
            | {"the flat has no garden"},
            "the flat has a garden",
        ),
        (
            "Anna will be late.",
            {"Anna will not be late", "Anna won't be late"},
            "Anna will be late",
        ),
    ],
)
def test_a_statement_is_denied_and_turned_grammatically(clause_of, text, denials, passive):
    clause, choices = clause_of(text), Random(0)
    found = {clause.denied(choices) for _ in range(300)}
    assert {each for each in found if not each.startswith("it is ")} == denials
    assert clause.passive().said() == passive


def test_statements_that_assert_nothing_plainly_are_left_out(clause_of):
    assert not any(map(is_plain_assertion, ["It isn't.", "If so, go.", "Some came.", "Is it?"]))
    assert clause_of("Anna sang and Boris danced.") is None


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


def test_a_negation_in_the_claim_does_not_give_its_label_away(clause_of):
    texts = [blanks().filled(line) for line in own_lines("sentences.txt")]
    clauses = list(filter(None, map(clause_of, filter(is_plain_assertion, texts))))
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

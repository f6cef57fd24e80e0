"""Word vectors, vocabularies and batches."""

import gzip
import random
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from data_prep.annotators.interface import Tagged
from data_prep.batches import Batcher
from data_prep.errors import InputError
from data_prep.pairset import POS, distinct_sentences, tagged_pairset
from data_prep.readers import glove as glove_module
from data_prep.readers.files import InputFile
from data_prep.readers.glove import load_glove
from data_prep.readers.nli import Pair
from data_prep.tag_vectors import skip_gram
from data_prep.vocabulary import UNKNOWN, glove_vocabulary, random_vocabulary, tag_tables

VECTORS = "the 1 2\n. . . 3 4\nDog 5 6\ndog 7 8\ncat 9 10\nfox 11 12\nthe 13 14\n"


def pairset(*texts):
    """A word's lemma drops a final s, and its tag is its first letter."""
    pairs = [Pair(*pair, 1, (0.25, 0.75, 0)) for pair in texts]
    sentences = [text.split() for text in distinct_sentences(pairs)]
    tagged = (
        Tagged(s, [w.removesuffix("s") for w in s], [w[0] for w in s], ["O"] * len(s))
        for s in sentences
    )
    return tagged_pairset(pairs, tagged, 3)


def batcher(pairs, train=None):
    words = random_vocabulary(train or pairs, 2, 0)
    return Batcher(pairs, replace(tag_tables(train or pairs, 4, 2, 0), words=words.words), 4)


@pytest.fixture
def vectors(tmp_path):
    (tmp_path / "vectors.txt").write_text(VECTORS)
    return InputFile(tmp_path / "vectors.txt")


def test_vectors_are_parsed_once_and_known_by_their_content(vectors, tmp_path, monkeypatch):
    (tmp_path / "copy.txt.gz").write_bytes(gzip.compress(VECTORS.encode()))
    first = load_glove(vectors)
    assert first.words[1] == ". . ."
    assert_array_equal(first.vectors[[1, 4]], [[3, 4], [9, 10]])
    assert load_glove(InputFile(tmp_path / "copy.txt.gz")).digest == first.digest
    with monkeypatch.context() as patch:
        patch.delattr(glove_module, "_convert")
        assert load_glove(vectors) == first
    vectors.path.write_text(VECTORS.replace("10", "10.5"))
    assert load_glove(vectors).digest != first.digest


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,1,2,3\n", "row 1: expected a word"),
        ("\n\n\na b\n", "row 4: expected a word"),
        ("a 1 2\nb 1\n", "row 2"),
        ("a 1 2\nb 1 x\n", "row 2"),
        ("a 1 2\nb 1 nan\n", "row 2"),
        ("", "no word vectors"),
    ],
)
def test_bad_vectors_name_the_row(vectors, text, message):
    vectors.path.write_text(text)
    with pytest.raises(InputError, match=message):
        load_glove(vectors)


@pytest.mark.parametrize("header", ["", "3 4\n"])
def test_the_width_comes_from_the_file_though_tokens_hold_spaces_and_numbers(vectors, header):
    vectors.path.write_text(f"{header}Route 66 1 2 3 4 \n7 5 6 7 8 \nb -1e-3 .5 0 0 \n")
    loaded = load_glove(vectors)
    assert (loaded.words, loaded.vectors.shape[1]) == (["Route 66", "7", "b"], 4)
    assert_allclose(loaded.vectors[:, 0], [1, 5, -1e-3])


def test_a_word_that_was_cut_inside_a_character_costs_only_itself(vectors, caplog):
    vectors.path.write_bytes(b"3 2\nthe 1 2\ncaf\xc3 3 4\ncaf\xc3\xa9 5 6\n")
    loaded = load_glove(vectors)
    assert (loaded.words, loaded.vectors.tolist()) == (["the", "café"], [[1, 2], [5, 6]])
    assert "row 3" in caplog.text
    vectors.path.write_bytes(b"the 1 2\nna\xefve 3 4\n")
    with pytest.raises(InputError, match=r"row 2: .*--encoding"):
        load_glove(vectors)


def test_binary_vectors_are_named_for_what_they_are(vectors):
    vectors.path.write_bytes(b"1 4\nthe " + np.float32([0.1, -0.2, 0.3, 1]).tobytes() + b"\n")
    with pytest.raises(InputError, match="binary format") as caught:
        load_glove(vectors)
    assert "--encoding" not in str(caught.value)


def test_a_model_knows_common_and_training_words_by_form_then_lower_case(vectors):
    train = pairset(("Dog", "CAT"), ("fox", "fox")).subset(slice(1))
    vocabulary = glove_vocabulary(train, load_glove(vectors), common_words=1)
    ids = vocabulary.word_ids(["The", "Dog", "DOG", "CAT", "fox"])
    assert_array_equal(vocabulary.word_vectors[ids], [[1, 2], [5, 6], [7, 8], [9, 10], [0, 0]])
    assert ids[-1] == UNKNOWN


@pytest.mark.parametrize("most", [0, 10**6], ids=["searched", "compared"])
def test_exact_match_agrees_with_sets(most, monkeypatch):
    monkeypatch.setattr("data_prep.batches._MOST_COMPARISONS", most)
    generator, words = random.Random(0), ["dog", "Dog", "dogs", "cat", "Cats", "a"]
    texts = [
        [" ".join(generator.choices(words, k=generator.randint(1, 4))) for _ in "ph"]
        for _ in range(50)
    ]
    inputs = batcher(pairset(*texts)).inputs(np.arange(50))
    views = (str, str.lower, lambda word: word.removesuffix("s").lower())
    for row, (premise, hypothesis) in enumerate(texts):
        for side, own, other in (
            ("premise", premise, hypothesis),
            ("hypothesis", hypothesis, premise),
        ):
            bits = [[view(w) in map(view, other.split()) for view in views] for w in own.split()]
            assert_array_equal(inputs[f"{side}_match"][row, : len(bits)], bits)
            assert not inputs[f"{side}_match"][row, len(bits) :].any()


def test_batches_hold_characters_tags_and_vote_shares():
    pairs = pairset(("ab", "b"), ("abbaab z", "a"))
    made = batcher(pairs, train=pairs.subset(slice(1)))
    inputs = made.inputs(np.arange(2))
    assert_array_equal(inputs["premise_words"], [[2, 0], [UNKNOWN, UNKNOWN]])
    spelled = [[[2, 3, 0, 0], [0, 0, 0, 0]], [[2, 3, 3, 2], [UNKNOWN, 0, 0, 0]]]
    assert_array_equal(inputs["premise_characters"], spelled)
    assert inputs["premise_pos"][:, 1].tolist() == [0, UNKNOWN]
    assert_allclose(made.targets(np.arange(1))["votes"], [[0.25, 0.75, 0]])


def test_every_pair_is_in_one_batch_and_a_long_one_swells_no_other():
    made = batcher(pairset(*[("a " * (1 + n % 9), "b") for n in range(999)], ("a " * 400, "b")))
    rows = np.arange(1000)
    training = made.training_rows(rows, 36, np.random.default_rng(0))
    assert sorted(map(len, training)) == [28] + [36] * 27
    for batches in (training, made.scoring_rows()):
        assert_array_equal(np.sort(np.concatenate(batches)), rows)
    assert max(made.inputs(batch)["premise_words"].size for batch in made.scoring_rows()) <= 3000


def test_skip_gram_puts_tags_of_like_company_together():
    generator = random.Random(0)
    texts = [
        [" ".join(generator.choices(tags, k=9)) for tags in ("abc", "xyz")] for _ in range(300)
    ]
    tags, table = skip_gram(pairset(*texts), POS, 8, 0)
    unit = dict(zip(tags, table / np.linalg.norm(table, axis=1, keepdims=True), strict=True))
    assert unit["a"] @ unit["b"] > unit["a"] @ unit["x"] + 0.3
    assert_array_equal(skip_gram(pairset(*texts), POS, 8, 0)[1], table)

from collections import Counter

import numpy as np
import pytest

from data_prep.annotators.interface import Parsed
from data_prep.downloads import DataFolder
from data_prep.errors import InputError
from data_prep.markers.books import check_books, pairs_from_books, sentences_with_markers
from data_prep.markers.corpus import clause_tokens, find_corpus, split_pairs
from data_prep.markers.ready_made import read_marker_pairs
from data_prep.markers.rules import MARKERS, extract_pairs
from data_prep.readers.files import InputFile
from tests.data_prep.treebank import as_parsed, read_sentences

LEFT, COLD = "She left the old house .", "The rooms were cold ."
SHE_LEFT = "she/PRP/left/nsubj left/VBD/{} the/DT/house/det old/JJ/house/amod house/NN/left/obj"
UD_COLD = "The/DT/rooms/det rooms/NNS/cold/nsubj were/VBD/cold/cop cold/JJ/{}"
SPACY_COLD = "The/DT/rooms/det rooms/NNS/were/nsubj were/VBD/{} cold/JJ/were/acomp"
MAIN = SHE_LEFT.format("-/root")


def parsed(*parts):
    """From word/tag/head word/relation."""
    words, tags, heads, relations = zip(
        *(t.split("/") for t in " ".join(parts).split()), strict=True
    )
    return Parsed(
        words, tags, [-1 if head == "-" else words.index(head) for head in heads], relations
    )


@pytest.mark.parametrize(
    ("marker", "parts"),
    [
        ("because", (MAIN, "because/IN/cold/mark", UD_COLD.format("left/advcl"))),
        ("because", ("Because/IN/cold/mark", UD_COLD.format("left/advcl"), ",/,/left/punct", MAIN)),
        ("although", (MAIN, "although/IN/were/mark", SPACY_COLD.format("left/advcl"))),
        ("when", (MAIN, "when/WRB/cold/advmod", UD_COLD.format("left/advcl"))),
        ("but", (MAIN, ",/,/cold/punct but/CC/cold/cc", UD_COLD.format("left/conj"))),
        ("but", (MAIN, ",/,/left/punct but/CC/left/cc", SPACY_COLD.format("left/conj"))),
        ("so", (MAIN, ",/,/cold/punct so/RB/cold/advmod", UD_COLD.format("left/parataxis"))),
        ("still", (MAIN, ";/:/cold/punct still/RB/cold/advmod", UD_COLD.format("left/parataxis"))),
        (
            "still",
            (
                SHE_LEFT.format("were/ccomp"),
                ";/:/were/punct still/RB/were/advmod",
                SPACY_COLD.format("-/ROOT"),
            ),
        ),
    ],
)
def test_either_order_and_either_scheme_give_the_same_pair(marker, parts):
    assert list(extract_pairs(parsed(*parts))) == [(LEFT, COLD, marker)]


def test_a_whole_sentence_links_to_the_one_before():
    sentence = parsed("But/CC/cold/cc", UD_COLD.format("-/root"))
    assert list(extract_pairs(sentence, LEFT.split())) == [(LEFT, COLD, "but")]
    for previous in ([], ["She", "left", "."], ["word"] * 25):  # none, too short, too unequal
        assert not list(extract_pairs(sentence, previous))


@pytest.mark.parametrize(
    "parts",
    [
        (MAIN, "before/IN/noon/case noon/NN/left/obl"),
        (MAIN, "as/IN/cold/mark if/IN/cold/mark", UD_COLD.format("left/advcl")),
        (MAIN, "just/RB/because/advmod because/IN/cold/mark", UD_COLD.format("left/advcl")),
        (MAIN, "if/IN/cold/mark", UD_COLD.format("left/ccomp")),
    ],
)
def test_other_uses_of_the_words_give_nothing(parts):
    assert not list(extract_pairs(parsed(*parts)))


def test_the_rules_on_gold_ud_parses(shared_data):
    pairs, previous = [], ()
    for path in sorted((shared_data / "ud").iterdir()):
        for sentence in map(as_parsed, read_sentences(path)):
            for pair in extract_pairs(sentence, previous):
                pairs.append(pair)
                source = " ".join([*previous, *sentence.words]).lower()
                assert all(clause[:-2].lower() in source for clause in pair[:2])
            previous = sentence.words
    counts = Counter(pair.marker for pair in pairs)
    assert set(counts) >= set(MARKERS) - {"still"}
    assert min(counts["but"], counts["if"]) > 50
    assert ("Let me know .", "You have any questions .", "if") not in pairs
    assert all(
        not c[0].islower() and c.endswith(" .") and c[-3] != "," for p in pairs for c in p[:2]
    )


def test_only_sentences_with_markers_are_parsed():
    book = "Mr. Brown was so tired.\nBut Dr. J. Lee\nstayed. It rained.\n\n"
    book += "\u201cIf so,\u201d said I. Done."
    assert list(sentences_with_markers(book)) == [
        ("Mr. Brown was so tired.", "But Dr. J. Lee stayed."),
        ("", '"If so," said I.'),
    ]


def test_a_book_through_spacy(english_spacy, tmp_path):
    (tmp_path / "book.txt").write_text(
        "Because the rooms were cold, she left the old house. But nobody saw her go.\n"
    )
    for _ in ("parsed", "cached"):
        assert list(pairs_from_books([InputFile(tmp_path / "book.txt")], english_spacy)) == [
            (LEFT, COLD, "because"),
            (
                "Because the rooms were cold , she left the old house .",
                "Nobody saw her go .",
                "but",
            ),
        ]


def test_ready_made_pairs_are_read_unquoted(tmp_path):
    file = InputFile(tmp_path / "pairs.tsv")
    file.path.write_text('My pairs\nS1\tS2\tmarker\n" Go .\tNo .\tBUT\r\n\nA .\tB .\tthen\n')
    assert list(read_marker_pairs(file)) == [('" Go .', "No .", "but")]
    file.path.write_text("A\tB\tbut\nA\tbut\n")
    with pytest.raises(InputError, match="row 2"):
        list(read_marker_pairs(file))


def test_ready_made_pairs_are_tokenised_sampled_and_split(tmp_path):
    rows = [f"Don't count {n % 1000}.\tIt ends.\t{MARKERS[n % 8]}\n" for n in range(2000)]
    (tmp_path / "pairs.tsv").write_text("".join(rows))
    corpus = find_corpus(str(tmp_path), DataFolder(tmp_path))
    pairs = corpus.tokenise("stanza", limit=0, seed=0)
    assert " ".join(pairs.strings[t] for t in pairs.tokens[0, :8]) == "Do n't count 0 . It ends ."
    assert pairs.labels[:9].tolist() == [*range(8), 0]
    splits = split_pairs(pairs, 0)
    assert [len(split) for split in splits.values()] == [1800, 100, 100]
    numbers = [{word for word in split.distinct(0) if word.isdigit()} for split in splits.values()]
    assert sum(map(len, numbers)) == 1000  # no repeat crosses a split
    sample = corpus.tokenise("stanza", limit=100, seed=0)
    assert len(sample) == 100
    assert 400 < np.mean([int(word) for word in sample.distinct(0) if word.isdigit()]) < 600


def test_a_tokenised_lower_case_book_reads_as_the_written_one():
    written = "Mr. Lee stayed because I didn't go.\n\"But we've left,\" she said. It rained.\n"
    passed_round = "mr. lee stayed because i did n't go .\n`` but we 've left , '' she said .\n"
    found, expected = (
        [[sentence.lower() for sentence in both] for both in sentences_with_markers(text)]
        for text in (passed_round + "it rained .\n", written)
    )
    assert len(expected) == 2 and found == expected


def test_a_stray_byte_costs_one_sentence_and_a_wrong_encoding_is_refused(tmp_path, caplog):
    book = InputFile(tmp_path / "book.txt")
    stray = b"He paid \xa345 because he had to. She left when he came.\n"
    book.path.write_bytes(b"It rained.\n" * 2000 + stray)
    check_books([book])
    assert "book.txt, row 2001" in caplog.text
    text = "".join(line for _, line in book.lines(strict=False))
    assert list(sentences_with_markers(text)) == [("", "She left when he came.")]
    book.path.write_bytes(stray * 3)
    with pytest.raises(InputError, match=r"row 1: .*--encoding"):
        check_books([book])


def test_published_pairs_are_not_cut_a_second_time():
    written = clause_tokens('We\'ve seen Mr. Lee (a well-known "cook") fall ill.')
    published = "we 've seen mr. lee -lrb- a well-known `` cook '' -rrb- fall ill ."
    assert clause_tokens(published) == [token.lower() for token in written]
    assert written[:5] == ["We", "'ve", "seen", "Mr.", "Lee"] and written[-2:] == ["ill", "."]

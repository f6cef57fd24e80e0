import pytest

from data_prep.annotators.names import DEFAULT_SPACY, parser_for
from data_prep.annotators.plain import tokenize
from data_prep.annotators.pool import AnnotatorPool, tag
from data_prep.readers.files import InputFile
from data_prep.readers.nli import read_pairs


@pytest.mark.parametrize(
    "tokens",
    [
        ("I don't think it's Ann's.", "I do n't think it 's Ann 's ."),
        ("We can't, won't and cannot.", "We ca n't , wo n't and can not ."),
        ("THEY'RE sure it ISN'T", "THEY 'RE sure it IS N'T"),
        ("Dr. Li paid $1,200.50 at 3:30 p.m.", "Dr. Li paid $ 1,200.50 at 3:30 p.m."),
        ("A red-haired man -- 'silent'...", "A red - haired man -- ' silent ' ..."),
        ("Élan at 5 o'clock🙂 犬。", "Élan at 5 o'clock 🙂 犬 。"),
    ],
)
def test_text_is_cut_as_gloves_was(tokens):
    assert tokenize(tokens[0]) == tokens[1].split()


def test_real_text_is_cut_as_spacy_cuts_it_and_loses_nothing(shared_data):
    from data_prep.annotators import spacy_backend

    pairs = read_pairs(InputFile(shared_data / "snli/snli_1.0_dev.jsonl.gz"))
    texts = [pair.hypothesis for pair in pairs][:3_000]
    assert all("".join(tokenize(text)) == text.replace(" ", "") for text in texts)
    assert sum(tokenize(text) != spacy_backend.tokenize(text) for text in texts) < 30


def test_it_needs_no_process_and_leaves_books_to_a_parser(monkeypatch):
    monkeypatch.setattr("data_prep.annotators.pool.Worker", None)
    [[first, blank]] = AnnotatorPool("plain").map(tag, [["A Dog", ""]])
    assert (first.words, first.lemmas, blank.words) == (["A", "Dog"], ["a", "dog"], [""])
    assert parser_for("plain") == DEFAULT_SPACY

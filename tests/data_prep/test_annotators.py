import os

import pytest

from data_prep.annotators import cached
from data_prep.annotators.pool import AnnotatorPool, tag
from data_prep.errors import InputError


def process_id(backend, job):
    return job, os.getpid()


def die(backend, job):
    os._exit(9)


def tag_or_die(backend, texts):
    return die(backend, texts) if "fatal" in texts else tag(backend, texts)


def tag_only_late(backend, texts):
    assert not any(text.startswith("early") for text in texts)
    return tag(backend, texts)


def test_spacy_gives_tokens_lemmas_tags_and_entities(english_spacy):
    [sentence] = cached.tag_with_cache(english_spacy, ["Two dogs didn't visit London."])
    assert sentence.words == ["Two", "dogs", "did", "n't", "visit", "London", "."]
    assert sentence.lemmas[1:4] == ["dog", "do", "not"]
    assert sentence.pos == ["CD", "NNS", "VBD", "RB", "VB", "NNP", "."]
    assert sentence.ner == ["CARDINAL", "O", "O", "O", "O", "GPE", "O"]


def test_jobs_run_in_other_processes_and_come_back_in_order():
    with AnnotatorPool("spacy:blank") as pool:
        jobs, processes = zip(*pool.map(process_id, range(20)), strict=True)
    assert jobs == tuple(range(20))
    assert os.getpid() not in processes


def test_a_dead_annotator_is_an_error_and_the_next_job_goes_on_from_there(empty_cache, monkeypatch):
    monkeypatch.setattr(cached, "CHUNK", 2)
    texts = ["early one", "early two", "fatal", "late"]
    monkeypatch.setattr(cached, "tag", tag_or_die)
    with pytest.raises(InputError, match="process died"):
        list(cached.tag_with_cache("spacy:blank", texts))
    monkeypatch.setattr(cached, "tag", tag_only_late)
    sentences = list(cached.tag_with_cache("spacy:blank", texts))
    assert [sentence.words for sentence in sentences] == [text.split() for text in texts]
    assert sentences[0].pos == ["", ""]
    monkeypatch.setattr(cached, "tag", die)
    assert list(cached.tag_with_cache("spacy:blank", texts)) == sentences


def test_a_missing_pipeline_names_the_command_and_never_falls_back():
    with pytest.raises(InputError, match="-m spacy download en_core_web_none"):
        AnnotatorPool("spacy:en_core_web_none")

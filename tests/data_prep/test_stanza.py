"""The real Stanza library, on tiny models that it fetches from a loopback server."""

import os
import subprocess
import sys

import numpy as np
import pytest

from data_prep.annotators.names import STANZA_HOME, installed_version
from data_prep.annotators.pool import AnnotatorPool, parse, tag
from data_prep.errors import InputError
from data_prep.markers.books import pairs_from_books
from data_prep.readers.files import InputFile
from dman_tf import Config, train
from tests.data_prep.treebank import as_parsed, read_sentences

pytestmark = pytest.mark.skipif(not installed_version("stanza"), reason="needs the stanza extra")


@pytest.fixture
def stanza_server(serve, tmp_path, monkeypatch):
    def use(folder):
        url = serve(folder)
        monkeypatch.setenv("STANZA_RESOURCES_DIR", str(tmp_path / "stanza"))
        monkeypatch.setenv("STANZA_RESOURCES_URL", url)
        monkeypatch.setenv("STANZA_MODEL_URL", url + "/{lang}/{filename}")

    return use


def test_stanza_tags_and_parses_in_its_own_process(
    shared_data, stanza_server, tmp_path, empty_cache
):
    treebank, models = shared_data / "ud/en_ewt-ud-dev.conllu.gz", tmp_path / "models"
    models.mkdir()
    command = [sys.executable, "-m", "tests.data_prep.treebank", treebank, models]
    subprocess.run(
        command,
        check=True,
        env=os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": str(STANZA_HOME)},
    )
    stanza_server(models)

    gold = [as_parsed(rows) for rows in read_sentences(treebank) if 4 < len(rows) < 16][:100]
    texts = [" ".join(sentence.words) for sentence in gold]
    with AnnotatorPool("stanza") as pool:
        [[two_in_one, *tagged]] = pool.map(tag, [["He was here . They were there .", *texts]])
        [parsed] = pool.map(parse, [[*texts, "He was here . They were there ."]])
    assert list(two_in_one.words) == ["He", "was", "here", ".", "They", "were", "there", "."]
    assert two_in_one.lemmas[1] == two_in_one.lemmas[5] == "be"
    assert {entity for sentence in tagged for entity in sentence.ner} == {"O", "NAME"}
    aligned = [n for n, sentence in enumerate(gold) if tuple(tagged[n].words) == sentence.words]
    assert len(aligned) > 50

    def agreement(found, field):
        rows = [(getattr(found[n], field), getattr(gold[n], field)) for n in aligned]
        return np.mean(np.concatenate([np.equal(*row) for row in rows]))

    assert agreement(tagged, "pos") > 0.7
    assert agreement(parsed, "heads") > 0.5
    assert all(sentence.heads.count(-1) == 1 for sentence in parsed)

    # Once fetched, the models need no server.
    stanza_server(tmp_path / "nothing")
    book = tmp_path / "book.txt"
    book.write_text("I do not know what it is. But I do not like the food.")
    for pair in pairs_from_books([InputFile(book)], "stanza"):
        assert pair == ("I do not know what it is .", "I do not like the food .", "but")
    assert not {"stanza", "torch"} & set(sys.modules)


def test_models_that_cannot_be_fetched_are_a_clear_error_before_any_work(
    stanza_server, sample, tmp_path, empty_cache
):
    stanza_server(tmp_path)
    config = Config(word_vectors=sample / "vectors.txt", encoder="none")
    with pytest.raises(InputError, match=r"default_fast.*STANZA_RESOURCES_DIR"):
        train(config, dataset=sample, out=tmp_path / "run")
    assert not (tmp_path / "cache").exists()

import hashlib
import os
import random
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler

import pytest

from data_prep import downloads
from data_prep.downloads import REMOTES, DataFolder
from data_prep.errors import InputError
from data_prep.markers.corpus import find_corpus


@pytest.fixture
def site(tmp_path, serve, monkeypatch, empty_cache):
    """The publishers' files, moved to loopback. Only GloVe is there to begin with."""
    folder = tmp_path / "site"
    folder.mkdir()
    url = serve(folder)
    monkeypatch.setattr(downloads._append.retry, "sleep", lambda _: None)
    for name, remote in REMOTES.items():
        monkeypatch.setitem(REMOTES, name, replace(remote, url=f"{url}/{remote.name}", mirrors=()))
    with zipfile.ZipFile(folder / "glove.840B.300d.zip", "w") as archive:
        archive.writestr("glove.840B.300d.txt", "the 1 2\n")
    digest = hashlib.sha256((folder / "glove.840B.300d.zip").read_bytes()).hexdigest()
    REMOTES["glove"] = replace(REMOTES["glove"], sha256=digest)
    return folder


@pytest.mark.parametrize("is_writable", [True, False])
def test_what_is_missing_is_announced_fetched_and_then_found(
    site, tmp_path, monkeypatch, is_writable
):
    monkeypatch.setattr(os, "access", lambda *_: is_writable)
    folder = DataFolder(tmp_path / "data")
    file = folder.find("glove", "glove.840B.300d.txt")
    [stage] = folder.check_downloads()
    assert "2,177 MB" in stage
    folder.download()
    assert list(file.lines()) == [(1, "the 1 2\n")]
    assert (tmp_path / "data").exists() == is_writable
    again = DataFolder(tmp_path / "data")
    assert again.find("glove", "glove.840B.300d.txt") == file
    assert not again.missing


def test_a_wrong_checksum_leaves_nothing_behind(site, tmp_path):
    (site / "glove.840B.300d.zip").write_text("a proxy's login page")
    folder = DataFolder(tmp_path / "data")
    file = folder.find("glove", "glove.840B.300d.txt")
    with pytest.raises(InputError, match="SHA256"):
        folder.download()
    assert not file.path.exists()


def test_one_error_lists_every_missing_file(site, tmp_path):
    folder = DataFolder(tmp_path / "data")
    folder.find("snli", "snli_1.0/snli_1.0_train.jsonl")
    find_corpus("", folder)
    with pytest.raises(InputError) as caught:
        folder.check_downloads()
    for name in ("snli", "dissent_train", "dissent_valid", "dissent_test"):
        remote = REMOTES[name]
        assert f"{remote.url}\n    -> {tmp_path}/data/{remote.folder}/{remote.name}" in str(
            caught.value
        )
    assert "404" in str(caught.value)
    assert "make demo" in str(caught.value)
    assert "CORPUS=" in str(caught.value)


def test_published_marker_pairs_are_validated(site, tmp_path):
    for split in ("train", "valid", "test"):
        (site / REMOTES[f"dissent_{split}"].name).write_text("A b .\tC d .\tbut\nE .\tF .\tthen\n")
    folder = DataFolder(tmp_path / "data")
    corpus = find_corpus("", folder)
    folder.download()
    assert len(corpus.tokenise("stanza", 0, 0)) == 3
    corpus.files[1].path.write_text("<Error>Access denied</Error>")
    with pytest.raises(InputError, match=r"valid\.tsv.*CORPUS="):
        corpus.check()


def dropping(content, bytes_a_time, sent, honours_ranges=True):
    """A server that hangs up part of the way through each answer."""

    class Dropping(BaseHTTPRequestHandler):
        def do_GET(self):
            start = int(self.headers["Range"][6:-1]) * honours_ranges
            self.send_response(206 if honours_ranges else 200)
            self.send_header("Content-Length", str(len(content) - start))
            self.end_headers()
            size = bytes_a_time if honours_ranges or not sent else len(content)
            sent.append(len(part := content[start : start + size]))
            self.wfile.write(part)

    return Dropping


@pytest.mark.parametrize(("honours_ranges", "repeated"), [(True, 0), (False, 2**16)])
def test_a_dropped_download_resumes_even_in_a_later_command(
    site, serve, tmp_path, honours_ranges, repeated
):
    content, sent = random.Random(0).randbytes(12 * 2**16), []
    url = serve(handler=dropping(content, 2**16, sent, honours_ranges))
    digest = hashlib.sha256(content).hexdigest()
    REMOTES["glove"] = replace(REMOTES["glove"], url=f"{url}/glove.zip", sha256=digest)
    folder = DataFolder(tmp_path / "data")
    file = folder.find("glove")
    if honours_ranges:
        with pytest.raises(InputError, match="IncompleteRead"):
            folder.download()
    folder.download()
    assert (file.path.read_bytes(), sum(sent)) == (content, len(content) + repeated)


def test_a_mirror_serves_under_the_same_checksum(site, tmp_path):
    glove = REMOTES["glove"]
    (site / "wrong").mkdir()
    (site / "wrong" / glove.name).write_text("another file")
    wrong, gone = (glove.url.replace(glove.name, f"{d}/{glove.name}") for d in ("wrong", "gone"))
    REMOTES["glove"] = replace(glove, url=gone, mirrors=(wrong, glove.url))
    folder = DataFolder(tmp_path / "data")
    file = folder.find("glove", "glove.840B.300d.txt")
    folder.download()
    assert list(file.lines()) == [(1, "the 1 2\n")]

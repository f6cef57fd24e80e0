import gc
import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module
from pathlib import Path

import pytest

from data_prep.annotators.names import installed_version
from data_prep.synthetic import write_sample
from dman_tf import tensorflow_setup

# As the commands set it up, which is quicker. test_keras.py starts it as a library does.
tensorflow_setup.fit_to_process()
tensorflow_setup.before_import()
# Optimising a tiny model's graph takes longer than running it. Other processes still do it.
import_module("tensorflow").config.optimizer.set_experimental_options(
    {"disable_meta_optimizer": True}
)
gc.set_threshold(100_000)  # tracing makes objects by the million


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["DMAN_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DMAN_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real data in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def english_spacy():
    if not installed_version("spacy"):
        pytest.skip("needs spaCy's en_core_web_sm")
    return "spacy"


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """The demo's synthetic data."""
    folder = tmp_path_factory.mktemp("synthetic")
    write_sample(folder)
    return folder


@pytest.fixture
def serve():
    """Serve a folder, or run a handler, on loopback. Returns its URL."""
    servers = []

    def start(folder=None, handler=None):
        quiet = type(
            "Quiet", (handler or SimpleHTTPRequestHandler,), {"log_message": lambda *_: None}
        )
        answer = quiet if handler else partial(quiet, directory=folder)
        servers.append(ThreadingHTTPServer(("127.0.0.1", 0), answer))
        threading.Thread(target=servers[-1].serve_forever, args=(0.02,), daemon=True).start()
        return f"http://127.0.0.1:{servers[-1].server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()

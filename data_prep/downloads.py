"""Where the public files are, on disk or at their publishers."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pooch
import requests
import tenacity
from absl import logging

from data_prep.atomic import lock_for
from data_prep.cache import cache_root
from data_prep.errors import InputError
from data_prep.progress import progress
from data_prep.readers.files import InputFile


@dataclass(frozen=True)
class Remote:
    folder: str  # its place in the data folder
    url: str
    size: int | None = None
    sha256: str | None = None
    advice: str = ""  # what else to try when it cannot be had
    mirrors: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.url.rsplit("/", 1)[1]


_DISSENT = (
    "https://dissent.s3-us-west-2.amazonaws.com/data/discourse_EN_ALL_and_then_because_though_"
    "still_after_when_while_but_also_as_so_although_before_if_2017dec21"
)
CORPUS_ADVICE = (
    "To pre-train on your own books or pairs instead, name them with CORPUS= (--corpus)."
)
REMOTES = {
    "snli": Remote(
        "snli",
        "https://nlp.stanford.edu/projects/snli/snli_1.0.zip",
        94550081,
        "afb3d70a5af5d8de0d9d81e2637e0fb8c22d1235c2749d83125ca43dab0dbd3e",
    ),
    "multinli": Remote(
        "multinli",
        "https://cims.nyu.edu/~sbowman/multinli/multinli_1.0.zip",
        226850426,
        "049f507b9e36b1fcb756cfd5aeb3b7a0cfcb84bf023793652987f7e7e0957822",
    ),
    "glove": Remote(
        "glove",
        "https://nlp.stanford.edu/data/glove.840B.300d.zip",
        2176768927,
        "c06db255e65095393609f19a4cfca20bf3a71e20cc53e892aafa490347e3849f",
        mirrors=("https://huggingface.co/stanfordnlp/glove/resolve/main/glove.840B.300d.zip",),
    ),
    **{
        f"dissent_{split}": Remote("dissent", f"{_DISSENT}_{split}.tsv", advice=CORPUS_ADVICE)
        for split in ("train", "valid", "test")
    },
}


class DataFolder:
    """Finds public files, and gathers those that are missing so they can be fetched together."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.missing: dict[Remote, Path] = {}

    def find(self, source: str, member: str | None = None, also: Iterable[str] = ()) -> InputFile:
        """The file `member` of a source's archive: unpacked, gzipped, or still in the zip.

        `also` lists other names it may have. If it is nowhere, this is where `download` puts it.
        """
        remote = REMOTES[source]
        folder = self.root / remote.folder
        for name in (member or remote.name, *also):
            for place in (folder / Path(name).name, folder / name):
                for path in (place, place.with_name(place.name + ".gz")):
                    if path.is_file():
                        return InputFile(path)
        spare = cache_root() / "downloads" / remote.folder
        for path in (folder / remote.name, spare / remote.name):
            if path.is_file():
                return InputFile(path, member)
        existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        self.missing[remote] = (folder if os.access(existing, os.W_OK) else spare) / remote.name
        return InputFile(self.missing[remote], member)

    def check_downloads(self) -> list[str]:
        """Describe each download with its size, or fail with all that cannot be reached."""
        stages = []
        for remote, path in self.missing.items():
            url, reply = self._from_any(remote, _head)
            size = remote.size or int(reply.headers.get("Content-Length", 0))
            stages.append(f"download {url} ({size / 1e6:,.0f} MB) to {path}")
        return stages

    def download(self) -> None:
        for remote, path in list(self.missing.items()):
            with lock_for(path):
                if not path.exists():
                    self._from_any(remote, partial(_fetch, path=path, sha256=remote.sha256))
            del self.missing[remote]

    def _from_any(self, remote: Remote, ask: Callable[[str], Any]) -> tuple[str, Any]:
        causes = []
        for url in (remote.url, *remote.mirrors):
            try:
                return url, ask(url)
            except OSError as error:
                causes.append(f"{url}: {_cause(error)}")
        problem = f"these files are missing, and a download failed ({'; '.join(causes)})"
        raise self._failure(problem, self.missing)

    @staticmethod
    def _failure(problem: str, missing: dict[Remote, Path]) -> InputError:
        files = [f"  {remote.url}\n    -> {path}" for remote, path in missing.items()]
        advice = dict.fromkeys(remote.advice for remote in missing if remote.advice)
        closing = (
            "Fetch them elsewhere and put them in place, or try `make demo`, which needs none."
        )
        return InputError("\n".join([f"{problem}:", *files, closing, *advice]))


def _head(url: str) -> requests.Response:
    reply = requests.head(url, allow_redirects=True, timeout=10)
    reply.raise_for_status()
    return reply


def _fetch(url: str, path: Path, sha256: str | None) -> None:
    """What has arrived stays in a .part file, for the next try or the next command."""
    part = path.with_name(f"{path.name}.part")
    _append(url, part)
    if sha256 and pooch.file_hash(part) != sha256:
        part.unlink()
        raise OSError("its SHA256 is not the published one")
    part.replace(path)


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, requests.HTTPError):
        return error.response.status_code in (408, 429, 500, 502, 503, 504)
    return isinstance(error, requests.RequestException)


@tenacity.retry(
    retry=tenacity.retry_if_exception(_may_pass),
    stop=tenacity.stop_after_attempt(10),
    wait=tenacity.wait_exponential(max=30),
    before_sleep=lambda state: logging.warning(f"Trying {state.args[0]} again"),
    reraise=True,
)
def _append(url: str, part: Path) -> None:
    have = part.stat().st_size if part.exists() else 0
    headers = {"Range": f"bytes={have}-", "Accept-Encoding": "identity"}
    with requests.get(url, headers=headers, stream=True, timeout=30) as reply:
        if reply.status_code == 416:  # it was all here
            return
        reply.raise_for_status()
        have *= reply.status_code == 206  # otherwise the server starts again
        total = have + int(reply.headers.get("Content-Length", 0))
        bar = progress(None, "Downloading", "B", total=total, initial=have, unit_scale=True)
        with bar, open(part, "ab" if have else "wb") as file:
            for chunk in reply.iter_content(2**16):
                bar.update(file.write(chunk))


def _cause(error: BaseException) -> str:
    """requests wraps the reason, such as a name that did not resolve, in several others."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(error).partition("\n")[0] or type(error).__name__

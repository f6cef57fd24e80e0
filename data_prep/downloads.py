"""Where the public files are, on disk or at their publishers."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pooch
import requests

from data_prep.cache import cache_root
from data_prep.errors import InputError
from data_prep.files import TextFile


@dataclass(frozen=True)
class Remote:
    folder: str  # its place in the data folder
    url: str
    size: int | None = None
    sha256: str | None = None
    advice: str = ""  # what else to try when it cannot be had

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

    def find(self, source: str, member: str | None = None, also: Iterable[str] = ()) -> TextFile:
        """The file `member` of a source's archive: unpacked, gzipped, or still in the zip.

        `also` lists other names it may have. If it is nowhere, this is where `download` puts it.
        """
        remote = REMOTES[source]
        folder = self.root / remote.folder
        for name in (member or remote.name, *also):
            for place in (folder / Path(name).name, folder / name):
                for path in (place, place.with_name(place.name + ".gz")):
                    if path.is_file():
                        return TextFile(path)
        spare = cache_root() / "downloads" / remote.folder
        for path in (folder / remote.name, spare / remote.name):
            if path.is_file():
                return TextFile(path, member)
        existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        self.missing[remote] = (folder if os.access(existing, os.W_OK) else spare) / remote.name
        return TextFile(self.missing[remote], member)

    def check_downloads(self) -> list[str]:
        """Describe each download with its size, or fail with all that cannot be reached."""
        stages, unreachable = [], []
        for remote, path in self.missing.items():
            try:
                reply = requests.head(remote.url, allow_redirects=True, timeout=10)
                reply.raise_for_status()
            except requests.RequestException:
                unreachable.append(remote)
                continue
            size = remote.size or int(reply.headers.get("Content-Length", 0))
            stages.append(f"download {remote.url} ({size / 1e6:,.0f} MB) to {path}")
        if unreachable:
            raise self._failure("these files are missing and cannot be downloaded", self.missing)
        return stages

    def download(self) -> None:
        for remote, path in list(self.missing.items()):
            try:
                pooch.retrieve(remote.url, remote.sha256, path.name, path.parent, progressbar=True)
            except (OSError, ValueError) as error:
                raise self._failure(f"a download failed ({error})", self.missing) from error
            del self.missing[remote]

    @staticmethod
    def _failure(problem: str, missing: dict[Remote, Path]) -> InputError:
        files = [f"  {remote.url}\n    -> {path}" for remote, path in missing.items()]
        advice = dict.fromkeys(remote.advice for remote in missing if remote.advice)
        closing = (
            "Fetch them elsewhere and put them in place, or try `make demo`, which needs none."
        )
        return InputError("\n".join([f"{problem}:", *files, closing, *advice]))

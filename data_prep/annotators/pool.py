"""Annotators in processes of their own: both libraries load PyTorch where it is installed, and
PyTorch cannot safely share a process with TensorFlow."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from functools import cache
from typing import Any, Self, TypeVar

from data_prep.annotators.interface import Backend, Parsed, Tagged
from data_prep.annotators.names import (
    BLANK,
    DEFAULT_SPACY,
    PLAIN,
    STANZA_HOME,
    full_name,
    is_stanza,
    require_installed,
)
from data_prep.annotators.plain import PlainBackend
from data_prep.errors import InputError
from data_prep.processes import Worker, cores

Job = TypeVar("Job")
Result = TypeVar("Result")
_BLANK_TOKEN = Tagged([""], [""], [""], [""])


class AnnotatorPool:
    """Runs `task(backend, job)` in worker processes, which start as jobs need them.

    `plain` is quicker than sending it its jobs would be, so it runs in the caller's thread.
    """

    def __init__(self, name: str, use_gpu: bool = True) -> None:
        self.name = full_name(name)
        self.version = require_installed(name)
        # Stanza spreads one process over the cores; spaCy needs a process for each.
        stanza = is_stanza(name)
        self._paths = [str(STANZA_HOME)] if stanza else []
        self._size = 1 if stanza else cores()
        threads = str(cores() if stanza else 1)
        self._environment = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), threads)
        if not use_gpu:
            self._environment["CUDA_VISIBLE_DEVICES"] = ""
        self._workers: list[Worker] = []

    def map(
        self,
        task: Callable[[Backend, Job], Result],
        jobs: Iterable[Job],
        meanwhile: Callable[[], object] = lambda: None,
    ) -> Iterator[Result]:
        """Results in order. Only a few jobs are in flight, so `jobs` may be a long stream.

        `meanwhile` is called before each wait.
        """
        if self.name == PLAIN:
            yield from (_run(PLAIN, task, job) for job in jobs)
            return
        pending: deque[Future[Result]] = deque()

        def oldest() -> Result:
            meanwhile()
            return pending.popleft().result()

        try:
            for number, job in enumerate(jobs):
                pending.append(self._submit(task, job, number % self._size))
                if len(pending) > 2 * self._size:
                    yield oldest()
            while pending:
                yield oldest()
        except BrokenExecutor:
            self.close()
            raise InputError(
                f"the {self.name} annotator's process died, perhaps for lack of memory; "
                "run the command again to resume"
            ) from None

    def _submit(
        self, task: Callable[[Backend, Job], Result], job: Job, worker: int
    ) -> Future[Result]:
        while worker >= len(self._workers):
            self._workers.append(Worker(self._environment, self._paths))
        return self._workers[worker].submit(_run, self.name, task, job)

    def close(self) -> None:
        while self._workers:
            self._workers.pop().close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def tag(backend: Backend, texts: list[str]) -> list[Tagged]:
    """A text with no tokens gets one blank token, since a network needs something to read."""
    found = iter(backend.tag([text for text in texts if text]))
    sentences = (next(found) if text else _BLANK_TOKEN for text in texts)
    return [sentence if sentence.words else _BLANK_TOKEN for sentence in sentences]


def parse(backend: Backend, texts: list[str]) -> list[Parsed]:
    return backend.parse(texts)


def _run(name: str, task: Callable[[Backend, Any], Any], job: Any) -> Any:
    return task(_backend(name), job)


@cache
def _backend(name: str) -> Backend:
    if name == PLAIN:
        return PlainBackend()
    if is_stanza(name):
        from data_prep.annotators.stanza_backend import StanzaBackend

        return StanzaBackend(name.removeprefix("stanza:"))
    if name in (BLANK, DEFAULT_SPACY):
        # spaCy imports PyTorch wherever it is installed, for seconds, and these never use it.
        sys.modules["torch"] = None  # type: ignore[assignment]
    from data_prep.annotators.spacy_backend import SpacyBackend

    return SpacyBackend(name.removeprefix("spacy:"))

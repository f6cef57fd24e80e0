"""Bulk tagging in which each distinct sentence is tagged once, ever."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain

from data_prep.annotators.interface import Tagged
from data_prep.annotators.names import PLAIN, cache_key
from data_prep.annotators.pool import AnnotatorPool, tag
from data_prep.cache import Store, cache_path
from data_prep.progress import progress

CHUNK = 1_000


def tag_with_cache(annotator: str, texts: Sequence[str]) -> Iterator[Tagged]:
    """Tag distinct `texts`. The annotator's processes are gone before the first is yielded."""
    if annotator == PLAIN:  # quicker than looking the sentences up
        parts = (list(texts[start : start + CHUNK]) for start in range(0, len(texts), CHUNK))
        yield from chain.from_iterable(AnnotatorPool(PLAIN).map(tag, parts))
        return
    with closing(Store(cache_path("tags", *cache_key(annotator)))) as store:
        new = [text for text in texts if store.get(text) is None]
        chunks = [new[start : start + CHUNK] for start in range(0, len(new), CHUNK)]
        with (
            AnnotatorPool(annotator) as pool,
            progress(None, "Tagging", "sentences", total=len(new)) as bar,
        ):
            for chunk, sentences in zip(chunks, pool.map(tag, chunks), strict=True):
                stored = ("\n".join(map("\t".join, sentence)) for sentence in sentences)
                store.put(zip(chunk, stored, strict=True))
                bar.update(len(chunk))
        for text in texts:
            yield Tagged(*(field.split("\t") for field in str(store.get(text)).split("\n")))

"""What an annotator gives, whichever library is behind it."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

NO_ENTITY = "O"


class Tagged(NamedTuple):
    """One sentence, with an entry for each token. A missing tag is the empty string."""

    words: Sequence[str]
    lemmas: Sequence[str]
    pos: Sequence[str]  # Penn Treebank tags
    ner: Sequence[str]  # entity types


class Parsed(NamedTuple):
    words: Sequence[str]
    pos: Sequence[str]
    heads: Sequence[int]  # -1 at a root
    relations: Sequence[str]


class Backend(Protocol):
    """Each text is treated as one sentence, and each method runs only the components it needs."""

    def tag(self, texts: Sequence[str]) -> list[Tagged]: ...

    def parse(self, texts: Sequence[str]) -> list[Parsed]: ...

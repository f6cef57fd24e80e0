"""The word vectors that a configuration names, and the vocabulary that they give a model."""

from dataclasses import replace
from pathlib import Path

from data_prep.downloads import DataFolder
from data_prep.errors import InputError
from data_prep.pairset import PairSet
from data_prep.readers.files import InputFile
from data_prep.readers.glove import Glove, glove_digest, is_parsed, load_glove, vector_width
from data_prep.vocabulary import (
    RANDOM,
    RESERVED,
    Vocabulary,
    glove_vocabulary,
    random_origin,
    random_vocabulary,
)
from dman_tf.config import BUILTIN, Config
from dman_tf.runs.folder import BUILTIN_FOLDER, Run

_GLOVE_WIDTH = 300


class WordVectors:
    """GloVe, another file, the built-in model's, or random.

    They must be those of the run that a model `start`s from.
    """

    def __init__(self, config: Config, data: DataFolder, start: Run | None = None) -> None:
        self._config, self.start = config, start
        self._file: InputFile | None = None
        self._table: Glove | None = None
        if config.word_vectors == "glove":
            self._file = data.find("glove", "glove.840B.300d.txt")
        elif config.word_vectors == BUILTIN:
            # A model keeps its own copy, so it trains on if a later release has other vectors.
            is_heir = start and config.init and start.config.word_vectors == BUILTIN
            known = (start if start and is_heir else Run.open(BUILTIN_FOLDER)).vocabulary
            self._table = Glove(known.words, known.word_vectors[RESERVED:], known.origin)
        elif config.word_vectors != RANDOM:
            self._file = InputFile(Path(config.word_vectors))
        self._is_download = bool(self._file and self._file.path in data.missing.values())

    def width(self) -> int:
        if self._file is None:
            return self._table.vectors.shape[1] if self._table else self._config.word_dim
        return _GLOVE_WIDTH if self._is_download else vector_width(self._file)

    def check(self) -> list[str]:
        """Check what can be checked quickly, and name the work that is left."""
        if self._file is None or is_parsed(self._file):
            self.origin()
            return []
        return [f"read the word vectors in {self._file} into the cache"]

    def origin(self) -> str:
        if self._file:
            origin = glove_digest(self._file)
        else:
            origin = self._table.digest if self._table else random_origin(self._config.seed)
        if self.start:
            self.start.check_vectors(origin)
        return origin

    def glove(self) -> Glove:
        if self._table:
            return self._table
        if self._file is None:
            raise InputError("random word vectors have no neighbours; name a file of vectors")
        return load_glove(self._file)

    def vocabulary(self, train: PairSet, tags: Vocabulary | None = None) -> Vocabulary:
        """The words of `train`, joined to `tags` and to all that a fine-tuned model knew."""
        c = self._config
        if c.word_vectors == RANDOM:
            new = random_vocabulary(train, c.word_dim, c.seed)
        else:
            new = glove_vocabulary(train, self.glove(), c.common_words)
        if tags:
            new = replace(tags, words=new.words, word_vectors=new.word_vectors, origin=new.origin)
        return self.start.vocabulary.extended(new) if self.start and c.init else new

"""What the built-in model learns from: its word table, and each file of pairs."""

import random
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from data_prep.datasets import dataset_files
from data_prep.downloads import DataFolder
from data_prep.edits import Editor
from data_prep.readers.glove import Glove
from data_prep.readers.labels import LABELS
from data_prep.readers.nli import Pair, read_labelled_pairs
from data_prep.readers.records import as_source
from dman_tf.config import Config
from dman_tf.data.word_vectors import WordVectors
from dman_tf.teaching.lessons import excluding
from experiments.builtin import pairings
from experiments.builtin.blanks import Blanks
from experiments.builtin.claims import Claim, Claims
from experiments.builtin.clauses import clauses_of
from experiments.builtin.lexicon import Lexicon, inflected, own_lines
from experiments.builtin.pairings import Texts
from experiments.builtin.word_table import common_words, unit_rows, word_table
from experiments.builtin.wordnet import Link, WordNet

SUITES = {name: Path(__file__).with_name(f"everyday-{name}.tsv") for name in ("dev", "test")}
_GIVEN_NAMES = ("susan", "david", "emma", "robert", "carlos", "ahmed", "julia", "peter")
_LEAST_LIKENESS = 0.35  # by GloVe, of two words that WordNet links; less means an unusual sense


class Materials:
    """`scale` multiplies the number of pairs that are made."""

    def __init__(
        self, data: Path, wordnet: Path, more_pairs: Sequence[Path] = (), scale: float = 1
    ) -> None:
        self._folder, self._scale = DataFolder(data), scale
        self._vectors = WordVectors(Config(data=str(data)), self._folder)
        self.snli = dataset_files("snli", self._folder, ("train", "dev", "test"))
        self.multinli = dataset_files("multinli", self._folder)
        self._more_pairs, self.wordnet, self.lexicon = more_pairs, WordNet(wordnet), Lexicon()
        self._folder.download()
        splits = (*self.snli.items(), *self.multinli.items(), *SUITES.items())
        self.held_out = [file for name, file in splits if name != "train"]
        self._is_allowed = excluding(self.held_out)

    @cached_property
    def captions(self) -> list[Pair]:
        files = (self.snli["train"], *self._more_pairs)
        return [pair for file in files for pair in _read(file) if self._is_allowed(pair)]

    @cached_property
    def genres(self) -> list[Pair]:
        return list(filter(self._is_allowed, _read(self.multinli["train"])))

    def dev_pairs(self) -> list[Pair]:
        """These choose the weights and the temperature. MultiNLI's matched set is left to score."""
        return _read(self.snli["dev"]) + _read(self.multinli["dev_mismatched"])

    def word_table(self) -> tuple[list[str], np.ndarray]:
        return self._words[0], word_table(*self._words, self._links, self._own_links)

    def edited(self) -> Iterator[Texts]:
        """Pairs in which one word or phrase matters, for a teacher to label."""
        editor = Editor(self._glove, 0)
        alone = [Pair(text, text) for text in self.examples]
        yield from self._swaps()
        for pairs, count in ((self.genres, 80_000), (self.captions, 30_000), (alone, 20_000)):
            variants = editor.variants(self._sample(pairs, count), 1)
            yield from ((new.premise, new.hypothesis) for new, _ in variants)

    def rearranged(self) -> Iterator[Texts]:
        """People's own sentences in new couples, for a teacher to label."""
        yield from ((p.hypothesis, p.premise) for p in self._sample(self.genres, 45_000))
        yield from ((p.hypothesis, p.premise) for p in self._sample(self.captions, 15_000))
        yield from self._sample(pairings.siblings(self.genres + self.captions), 60_000)
        yield from self._sample(list(pairings.strangers(self.captions)), 80_000)
        yield from self._sample(list(pairings.strangers(self.genres)), 25_000)

    def claims(self, kind: type[Claims], count: int) -> Iterator[Claim]:
        """Labelled by rule: half about everyday statements, and half about people's sentences."""
        choices = random.Random(0)
        blanks = Blanks(self.lexicon, self._people(), choices)
        statements = own_lines("sentences.txt")
        own = [blanks.filled(text) for text in self._sample(statements * 100, 25_000)]
        others = [pair.hypothesis for pair in self.genres] + self.examples
        others = [text for text in dict.fromkeys(others) if text.count(" ") < 13]
        for texts in (own, self._sample(others, 80_000)):
            made = kind(self.lexicon, blanks, choices).about(clauses_of(texts))
            allowed = (claim for claim in made if self._is_allowed(Pair(*claim[:2])))
            yield from islice(allowed, round(count / 2 * self._scale))

    def lengthened(self) -> Iterator[Claim]:
        """Training pairs whose premise stands among others. Their labels still hold."""
        choices = random.Random(0)
        short = [pair for pair in self.genres if pair.premise.count(" ") < 20]
        for pair in self._sample(short, 15_000):
            parts = [
                each.premise for each in (pair, *choices.choices(short, k=choices.randint(1, 3)))
            ]
            choices.shuffle(parts)
            yield " ".join(parts), pair.hypothesis, LABELS[pair.label or 0]

    @cached_property
    def examples(self) -> list[str]:
        """WordNet's, as sentences. They come from no one domain."""
        found = (text.rstrip(".") for text in self.wordnet.examples() if text.count(" ") > 3)
        return [f"{text[0].upper()}{text[1:]}." for text in found if text[-1].isalnum()]

    def _swaps(self) -> Iterator[Texts]:
        words, vectors = self._words
        units = dict(zip(words, unit_rows(vectors), strict=True))
        likely = [k for k in self._links if units[k.first] @ units[k.second] > _LEAST_LIKENESS]
        gold = self.captions + self.genres
        sentences = [text for pair in gold for text in (pair.premise, pair.hypothesis)]
        sentences = list(dict.fromkeys(sentences + self.examples))
        premises = {pair.hypothesis: pair.premise for pair in gold if pair.label == 0}
        links = likely + 2 * [k for k in likely if k.relation == "opposite"] + 4 * self._own_links
        yield from self._sample(list(pairings.swaps(links, sentences, premises, 0)), 170_000)

    def _people(self) -> list[str]:
        """The words that lie nearest to a few given names."""
        words, vectors = self._words
        units = unit_rows(vectors)
        seeds = units[[words.index(name) for name in _GIVEN_NAMES if name in words]]
        nearest = (words[row] for row in np.argsort(-(units @ seeds.sum(0)))[:1_500])
        return [word.title() for word in nearest if word.isalpha() and len(word) > 2]

    def _sample(self, items: Sequence[Any], count: int) -> list[Any]:
        return random.Random(count).sample(items, min(round(count * self._scale), len(items)))

    @cached_property
    def _glove(self) -> Glove:
        return self._vectors.glove()

    @cached_property
    def _words(self) -> tuple[list[str], np.ndarray]:
        return common_words(self._glove)

    @cached_property
    def _links(self) -> list[Link]:
        return inflected(self.wordnet.links(), self._words[0])

    @cached_property
    def _own_links(self) -> list[Link]:
        return inflected(self.lexicon.links(), self._words[0])


def _read(file: Any) -> list[Pair]:
    return read_labelled_pairs(as_source(file, "pairs"), is_training=True)

"""Names, numbers and identifiers: to fill a statement's blanks with, and to change in it."""

import re
from collections.abc import Callable, Sequence
from random import Random

from experiments.builtin.lexicon import NUMBER_VALUES, NUMBER_WORDS, Lexicon
from experiments.builtin.pairings import with_word

_NUMBER = re.compile(
    rf"(?<![\w.,:-])(?:\d+(?:[.,:]\d+)*|{'|'.join(list(NUMBER_VALUES)[1:])})(?![\w-]|[.,:]\d)|"
    r"\b[A-Z]+-?\d+\b"
)
_REWRITTEN = {str(number): word for number, word in NUMBER_WORDS.items()}
_REWRITTEN |= {word: digits for digits, word in _REWRITTEN.items()}
_REWRITABLE = re.compile(rf"(?<![^ ])(?:{'|'.join(_REWRITTEN)})(?= [a-z])")
_NAME = re.compile(r"\b(?!Dr|Mrs?\b|Ms\b|GB)[A-Z][a-z]{2,}\b")
_BELOW, _ABOVE = ("more than", "over", "at least"), ("less than", "fewer than", "under", "at most")


class Blanks:
    """`names` are those of people. Each change returns the text as it was if it does not apply."""

    def __init__(self, lexicon: Lexicon, names: Sequence[str], choices: Random) -> None:
        self._kinds, self._names, self._choices = lexicon.kinds, names, choices
        self._rivals = {
            name: [other[0] for other in things if other is not thing]
            for things in lexicon.kinds.values()
            for thing in things
            for name in thing
        }

    def filled(self, statement: str) -> str:
        return re.sub(r"\{(\w+)\}", lambda blank: self._filling(blank[1]), statement)

    def with_other_number(self, text: str) -> str:
        return self._changed(text, _NUMBER, self._other_number)

    def with_number_rewritten(self, text: str) -> str:
        """Digits as a word, or a word as digits."""
        return self._changed(text, _REWRITABLE, _REWRITTEN.__getitem__)

    def with_bound(self, text: str, is_true: bool) -> str:
        """A count becomes "more than" or "less than" another, which is well apart from it."""

        def bounded(old: str) -> str:
            value, is_below = NUMBER_VALUES.get(old) or int(old), self._choices.random() < 0.5
            factor = self._choices.uniform(1.25, 3)
            limit = max(1, int(value / factor)) if is_below else int(value * factor) + 1
            limit = round(limit, 1 - len(str(limit)))
            if (limit < value) != is_below or limit == value:
                return old
            written = NUMBER_WORDS.get(limit, limit) if old in NUMBER_VALUES else limit
            return f"{self._choices.choice(_BELOW if is_below == is_true else _ABOVE)} {written}"

        counts = (
            rf"(?<![^ ])(?:[1-9]\d?\d?|{'|'.join(NUMBER_VALUES)})(?= [a-z]+s\b| people| percent)"
        )
        return self._changed(text, re.compile(rf"(?<!the )(?<!than ){counts}"), bounded)

    def with_other_name(self, text: str) -> str:
        def other(old: str) -> str:
            return self._choices.choice(self._rivals.get(old) or [self._person(), self._invented()])

        return self._changed(text, _NAME, other)

    def with_names_exchanged(self, text: str) -> str:
        """Only two of one kind whose roles differ: "from" and "to", or who acts on whom."""
        parts = re.fullmatch(
            r"(.*\bfrom |)([A-Z]\w+)( to | (?!met|married|wed|divorced)[a-z]{3,}(?: to)? )"
            r"([A-Z]\w+)(| [a-z].*)",
            text,
        )
        if not parts or self._rivals.get(parts[2], [])[-1:] != self._rivals.get(parts[4], [])[-1:]:
            return text
        return "".join(parts[n] for n in (1, 4, 3, 2, 5))

    def with_rival(self, text: str) -> str:
        """Another colour, unit, animal and so on."""
        words = [w for w in re.findall(r"\w+", text) if w.removesuffix("s") in self._rivals]
        if not words:
            return text
        old = self._choices.choice(words)
        new = self._choices.choice(self._rivals[old.removesuffix("s")])
        return with_word(text, old, new + "s" * (old.endswith("s") and not new.endswith("s")))

    def _changed(self, text: str, pattern: re.Pattern, new_for: Callable[[str], str]) -> str:
        if not (places := list(pattern.finditer(text))):
            return text
        old = self._choices.choice(places)
        return text[: old.start()] + new_for(old[0]) + text[old.end() :]

    def _filling(self, kind: str) -> str:
        choice, number = self._choices.choice, self._choices.randint
        match kind:
            case "n":
                small = choice(list(NUMBER_WORDS)[1:])
                large = [number(2, 99), number(100, 999), f"{number(10, 99) * 100:,}"]
                decimal = f"{number(1, 99)}.{number(1, 99)}"
                return str(choice([small, small, NUMBER_WORDS[small], *large, decimal]))
            case "code":
                return f"{choice(['', '', *'BKQX', 'RM-', 'PO-'])}{number(10, 10 ** number(3, 6))}"
            case "time":
                return f"{number(1, 12)}{choice((' am', ' pm', ':30', f':{number(10, 59)}'))}"
            case "year":
                return str(choice((number(1990, 2035), number(1700, 2035))))
            case "name":
                title = choice(("Dr.", "Mr.", "Ms.", "Mrs.", self._person()))
                surname = choice((self._person(), self._invented()))
                return choice((self._person(), self._person(), surname, f"{title} {surname}"))
            case "firm":
                return self._invented()
        return choice(self._kinds[kind])[0]

    def _other_number(self, old: str) -> str:
        if old in NUMBER_VALUES:
            return self._choices.choice([word for word in NUMBER_VALUES if word != old])
        if old.isdigit() and int(old) in NUMBER_WORDS and self._choices.random() < 0.6:
            number, word = self._choices.choice(
                [n for n in NUMBER_WORDS.items() if n[0] != int(old)]
            )
            return word if self._choices.random() < 0.3 else str(number)
        characters = list(old)
        places = [n for n, character in enumerate(old) if character.isdigit()]
        one, other = self._choices.choices(places, k=2)
        if self._choices.random() < 0.3:
            characters[one], characters[other] = old[other], old[one]
        else:
            characters[one], characters[other] = self._choices.choices("123456789", k=2)
        return "".join(characters)

    def _person(self) -> str:
        return self._choices.choice(self._names)

    def _invented(self) -> str:
        """Most real surnames are unknown words too."""
        sounds = ("bcdfghjklmnprstvwz", "aeiou") * 2 + (
            "klnrstx",
            ("", "a", "o", "en", "is", "ski"),
        )
        return "".join(map(self._choices.choice, sounds)).title()

"""What counts as a sentence, wherever it comes from."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence

from data_prep.errors import InputError

MAX_CHARACTERS = 5_000  # attention is quadratic in length; MultiNLI's longest is under half of this
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"", "\u200b\ufeff")


class TooLongError(InputError):
    pass


def row_values(row: object, fields: Sequence[str]) -> list[object]:
    """A row that was given in Python. A bare string would be read letter by letter."""
    if isinstance(row, str | Mapping) or not isinstance(row, Collection) or len(row) > len(fields):
        raise InputError(f"expected a tuple ({', '.join(fields)})")
    return list(row)


def plain_typography(text: str) -> str:
    """Word processors' curly quotes would make an unknown word of every "n't"."""
    return unicodedata.normalize("NFC", text).translate(_TYPOGRAPHY)


def clean_sentence(text: object, role: str) -> str:
    """Normalise spacing, quotes and accents, and refuse what no model could read."""
    if not isinstance(text, str):
        raise InputError(f"the {role} is {'missing' if text is None else 'not text'}")
    if not text.isascii():
        text = plain_typography(text)
    text = " ".join(text.split())
    if not text:
        raise InputError(f"the {role} is empty")
    if len(text) > MAX_CHARACTERS:
        raise TooLongError(
            f"the {role} has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}"
        )
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InputError(f"the {role} is not valid Unicode") from None
    return text

"""What counts as a sentence, wherever it comes from."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence

from data_prep.errors import InputError

# Attention is quadratic in length. MultiNLI's longest premise is a tenth of these.
MAX_TOKENS, MAX_CHARACTERS = 5_000, 30_000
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
    if len(text) > MAX_CHARACTERS or (
        len(text) > MAX_TOKENS and len(re.findall(r"\w+|\S", text)) > MAX_TOKENS
    ):
        raise TooLongError(
            f"the {role} has {len(text):,} characters; shorten it to {MAX_TOKENS:,} words and "
            f"marks, and {MAX_CHARACTERS:,} characters"
        )
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InputError(f"the {role} is not valid Unicode") from None
    return text

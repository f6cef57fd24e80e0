"""What counts as a sentence, wherever it comes from."""

import re
import unicodedata

from data_prep.errors import InputError

# Attention is quadratic in length. MultiNLI's longest premise is a tenth of these.
MAX_TOKENS, MAX_CHARACTERS = 5_000, 30_000
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"", "\u200b\ufeff")


class TooLongError(InputError):
    pass


def plain_typography(text: str) -> str:
    """Word processors' curly quotes would make an unknown word of every "n't"."""
    return unicodedata.normalize("NFC", text).translate(_TYPOGRAPHY)


def clean_sentence(text: object, role: str) -> str:
    """Normalise spacing, quotes and accents, and refuse what no model could read."""
    if not isinstance(text, str):
        raise InputError(f"the {role} is {'missing' if text is None else 'not text'}")
    if len(text) > 20 * MAX_CHARACTERS:  # before tidying makes copies of it
        raise _too_long(text, role)
    if not text.isascii():
        text = plain_typography(text)
    text = " ".join(text.split())
    if len(text) > MAX_CHARACTERS or (
        len(text) > MAX_TOKENS and len(re.findall(r"\w+|\S", text)) > MAX_TOKENS
    ):
        raise _too_long(text, role)
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InputError(f"the {role} is not valid Unicode") from None
    return text


def wording(text: str) -> str:
    """The same for copies of a sentence that differ only in case, spacing or punctuation."""
    return re.sub(r"\W", "", text.lower())


def _too_long(text: str, role: str) -> TooLongError:
    return TooLongError(
        f"the {role} has {len(text):,} characters; shorten it to {MAX_TOKENS:,} words and marks, "
        f"and {MAX_CHARACTERS:,} characters"
    )

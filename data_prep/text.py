"""What counts as a sentence, wherever it comes from."""

import unicodedata

from data_prep.errors import InputError

MAX_CHARACTERS = 5_000  # attention is quadratic in length; MultiNLI's longest is under half of this


def clean_sentence(text: object, role: str) -> str:
    """Normalise spacing and accents, and refuse what no model could read."""
    if not isinstance(text, str):
        raise InputError(f"the {role} is {'missing' if text is None else 'not text'}")
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\u200b", "").replace("\ufeff", "")
    text = " ".join(text.split())
    if not text:
        raise InputError(f"the {role} is empty")
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"the {role} has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}"
        )
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InputError(f"the {role} is not valid Unicode") from None
    return text

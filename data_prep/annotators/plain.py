"""The `plain` annotator: a tokeniser in two rules, with no model and no process of its own.

Exported graphs apply the same rules with RE2, so the pattern looks neither ahead nor behind. ONNX
Runtime takes the longest alternative where Python takes the first, so those must be the same one.
"""

import re
from collections.abc import Sequence

from data_prep.annotators.interface import Parsed, Tagged

VERSION = "plain 1"  # stored models depend on these rules, so other rules need another name

# GloVe's text was cut in the Penn Treebank's way, which has "do n't" and "can not".
SPACINGS = {"n't": " n't", "N'T": " N'T", "cannot": "can not", "Cannot": "Can not"}

# Listed, since Python and RE2 disagree on what \s and \w hold.
_SPACES = "\t-\r\x1c- \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000"
_MARKS = r"!-/:-@\[-`{-~" "\xa1-\xbf\xd7\xf7\u2010-\u2bff\u3001-\u303f\U0001f000-\U0001faff"
_LETTER = f"[^{_SPACES}{_MARKS}]"  # or digit
TOKEN = "|".join(
    (
        r"n't|N'T|'(?:[sSdDmM]|re|RE|ve|VE|ll|LL)\b",
        r"(?:[A-Za-z]\.){2,}|(?:Mrs|Mr|Ms|Dr|St)\.",
        r"[0-9]+(?:[.,:][0-9]+)+",
        "[Oo]'[A-Za-z]{3,}",  # o'clock
        f"{_LETTER}+",
        r"\.\.\.|--",
        f"[^{_SPACES}]",
    )
)
_find_tokens = re.compile(TOKEN, re.ASCII).findall


def tokenize(text: str) -> list[str]:
    for joined, spaced in SPACINGS.items():
        text = text.replace(joined, spaced)
    return _find_tokens(text)


def untagged(words: list[str]) -> Tagged:
    """Lower case stands in for lemmas."""
    blanks = [""] * len(words)
    return Tagged(words, list(map(str.lower, words)), blanks, blanks)


class PlainBackend:
    def tag(self, texts: Sequence[str]) -> list[Tagged]:
        return [untagged(tokenize(text)) for text in texts]

    def parse(self, texts: Sequence[str]) -> list[Parsed]:
        raise TypeError("plain has no parser; see names.parser_for")

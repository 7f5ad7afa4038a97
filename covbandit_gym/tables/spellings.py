"""Different spellings of one category, such as yes and True, get one key."""

import re
from collections.abc import Iterable

from .cells import MISSING_MARKS

TRUTH = {"true": "1", "false": "0", "yes": "1", "no": "0"}
# These words are truth values only in a column that has no other words.
SHORT_TRUTHS = {"y": "1", "n": "0"}, {"t": "1", "f": "0"}, {"on": "1", "off": "0"}
WHOLE = re.compile(r"(-?\d+)[.,]0")  # as pandas writes the integers of a column with a NaN


def folded(text: str) -> str:
    return text.casefold().rstrip(".")


def key_of(text: str) -> str:
    """Return a key that is equal for ? and NA, or for 1, 1.0 and True, but not for 007 and 7."""
    if text.casefold() in MISSING_MARKS:
        return ""
    text = folded(text).removesuffix(" 00:00:00")  # a date may come back as a time
    return whole[1] if (whole := WHOLE.fullmatch(text)) else TRUTH.get(text, text)


def meaning(text: str) -> str | float:
    """Return a key like that of `key_of`, but which is equal for all spellings of a number."""
    key = key_of(text)
    try:
        return float(key) if len(key) < 16 else key
    except ValueError:
        return key


def short_truths(keys: Iterable[str]) -> dict[str, str]:
    """Return the short words that stand for "1" and "0" in a column with these keys."""
    words = set(keys) - {"", "0", "1"}
    return {word: key for pair in SHORT_TRUTHS if words <= set(pair) for word, key in pair.items()}

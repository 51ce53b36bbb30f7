"""Prepares text for SQLite's full-text search, which finds words only between spaces.

In scripts that are written without spaces, each character is made a word. A word of any length
is then found as a phrase.
"""

import re

# Marks count as letters, or Indic words would fall apart; symbols, so that an emoji is found.
TOKENIZER = "porter unicode61 remove_diacritics 2 categories 'L* N* Co M* So'"

_UNSPACED = (
    (0x0E00, 0x109F),  # Thai, Lao, Tibetan and Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x2190, 0x2BFF),  # Symbols
    (0x2E80, 0x9FFF),  # Chinese and Japanese
    (0xAC00, 0xD7AF),  # Korean, whose particles join their words
    (0xF900, 0xFAFF),
    (0x1F000, 0x3FFFF),  # Emoji, and rare Chinese characters
)
_VARIATION_SELECTORS = range(0xFE00, 0xFE10)

# English words that any question has, and that say nothing of what it is about.
_STOP_WORDS = """
    a about again all also am an and any are as at be because been being both but by can could d did
    didn do does doesn doing done each either else ever for from get got had has have having he her
    here hers him his how i if in into is isn it its just ll m many may me might more most much my
    not of on one or other our out over re s she should so some such t than that the their them then
    there these they this those to too up us ve very was wasn we were what when where which while
    who whom whose why will with would you your
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())
# Where a name such as `parseHTTPTable` or `v1.2.3` has joints that the tokenizer does not see.
_JOINTS = r"(?<=[a-z0-9])(?=[A-Z][A-Za-z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[A-Za-z])(?=\d+\.\d)"
_JOINTED = r"[a-zA-Z](?:[A-Z][a-z]|\d+(?:\.\d|[A-Z][a-z]))|[a-z][A-Z][A-Z]"
_MAX_NAME_CHARS = 200


def is_unspaced(char: str) -> bool:
    code = ord(char)
    return code >= _UNSPACED[0][0] and any(first <= code <= last for first, last in _UNSPACED)


def searchable(text: str) -> str:
    """The text as the index is given it. A query must go through this too."""
    if text.isascii():
        return text
    import unicodedata  # Most text never needs it.

    text = unicodedata.normalize("NFKC", text).casefold()
    spaced = {ord(char): f" {char} " for char in set(text) if is_unspaced(char)}
    return text.translate(spaced | dict.fromkeys(_VARIATION_SELECTORS, ""))


def name_parts(text: str) -> str:
    """The names in a text once more, with spaces at their joints, to be indexed after it."""
    words = dict.fromkeys(word for word in text.split() if not word.islower() or "." in word)
    names = filter(re.compile(_JOINTED).search, words)
    joined = "".join(f" {name}" for name in names if len(name) < _MAX_NAME_CHARS)
    return re.sub(_JOINTS, " ", joined)


def pieces_of(text: str) -> list[str]:
    """A text's words. What is written without spaces is cut into pairs of characters."""
    pieces, runs = [], re.findall(r"[^\W_]+", text)
    if text.isascii():
        return runs
    for run in runs:
        if run.isascii() or not any(map(is_unspaced, run)):
            pieces.append(run)
        else:
            pieces += re.findall("[A-Za-z0-9]+", run)
            for part in re.findall(r"[^\x00-\x7f]+", run):
                pieces += [part[at : at + 2] for at in range(max(1, len(part) - 1))]
    return pieces


def phrase(text: str) -> str:
    """An FTS5 query for these words in a row. Nothing in them is syntax."""
    return '"' + searchable(text).replace('"', '""') + '"'

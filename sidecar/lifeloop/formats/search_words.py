"""Prepares text for SQLite's full-text search, which finds words only between spaces.

In scripts that are written without spaces, each character is made a word. A word of any length
is then found as a phrase.
"""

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

"""Turns any text into a full-text query, and finds the part of a result that answers it."""

import re

from lifeloop.formats.search_words import is_unspaced, searchable

MAX_QUERY_CHARS = 1000
MAX_TERMS = 64
EXCERPT_CHARS = 300

_LEAD_CHARS = 80
_MAX_PLACES_PER_TERM = 20
# The index knows that `tests` and `testing` are one word. Here, the start of a word stands for it.
_MIN_STEM_CHARS = 4


def terms_of(words: str) -> list[str]:
    text = "".join(char if char.isprintable() else " " for char in words[:MAX_QUERY_CHARS])
    return list(dict.fromkeys(text.split()))[:MAX_TERMS]


def looser(terms: list[str]) -> list[str]:
    """The terms, with each that may be a whole sentence without spaces cut into pairs."""
    pieces = []
    for term in terms:
        if any(map(is_unspaced, term)):
            pieces += re.findall("[A-Za-z0-9]+", term)
            for run in re.findall(r"[^\W\x00-\x7f]+", term):
                pieces += [run[at : at + 2] for at in range(max(1, len(run) - 1))]
        else:
            pieces.append(term)
    return list(dict.fromkeys(pieces))[:MAX_TERMS]


def fts_query(terms: list[str], operator: str) -> str:
    """Each term is quoted, so that nothing in it is syntax. Bare punctuation is left out."""
    phrases = [searchable(term).replace('"', '""') for term in terms]
    meant = [each for each in phrases if any(char.isalnum() or is_unspaced(char) for char in each)]
    return f" {operator} ".join(f'"{phrase}"' for phrase in meant)


def excerpt_of(text: str, terms: list[str]) -> str:
    """The stretch of a text that holds the most terms, after a little of its first line."""
    if len(text) <= EXCERPT_CHARS:
        return text
    places = {term: _places_of(term, text) for term in terms}

    def terms_from(start: int) -> int:
        end = start + EXCERPT_CHARS - _LEAD_CHARS
        return sum(any(start <= at < end for at in each) for each in places.values())

    best = max(sorted(at for each in places.values() for at in each), key=terms_from, default=0)
    start = min(best - _LEAD_CHARS, len(text) - EXCERPT_CHARS)
    if start <= _LEAD_CHARS:
        opening, end = "", max(start, 0) + EXCERPT_CHARS
        start = 0
    else:
        opening, end = text[:_LEAD_CHARS].partition("\n")[0] + " … ", start + EXCERPT_CHARS
    return opening + text[start:end] + (" …" if end < len(text) else "")


def _places_of(term: str, text: str) -> list[int]:
    word = max(re.findall(r"[^\W_]+", term), key=len, default=term)
    for spelling in (term, word, word[: max(_MIN_STEM_CHARS, len(word) - 4)]):
        if places := [each.start() for each in re.finditer(re.escape(spelling), text, re.I)]:
            return places[:_MAX_PLACES_PER_TERM]
    return []

"""Turns a question, as a person asks it, into the terms to search for."""

import re
from collections.abc import Callable

from msgspec import Struct

from lifeloop.formats.named_times import Period, named_period
from lifeloop.formats.search_words import STOP_WORDS, is_unspaced, name_parts, phrase, pieces_of

_MAX_QUERY_CHARS = 1000
_MAX_TERMS = 64
_MIN_START_CHARS = 3

# The index knows that `tests` and `testing` are one word, but not that these are.
_IRREGULAR = """
    begin/began/begun break/broke/broken bring/brought build/built buy/bought catch/caught
    child/children choose/chose/chosen come/came draw/drew/drawn drive/drove/driven eat/ate/eaten
    fall/fell/fallen feel/felt find/found fly/flew/flown forget/forgot/forgotten freeze/froze/frozen
    give/gave/given go/went/gone grow/grew/grown hang/hung hear/heard hide/hid/hidden hold/held
    keep/kept know/knew/known lead/led leave/left lose/lost make/made mean/meant meet/met pay/paid
    person/people rewrite/rewrote/rewritten run/ran say/said see/saw/seen sell/sold send/sent
    show/shown speak/spoke/spoken spend/spent stick/stuck take/took/taken teach/taught tell/told
    think/thought throw/threw/thrown win/won write/wrote/written
"""
# People who write software say these for each other.
_SYNONYMS = """
    folder/directory/dir remove/drop/delete config/configuration/settings doc/documentation
    repo/repository function/method/func database/db library/package/dependency name/rename
    argument/arg/parameter/param authenticate/auth environment/env variable/var
"""
_FORMS = {
    form: forms.split("/")
    for forms in (_IRREGULAR + _SYNONYMS).split()
    for form in forms.split("/")
}
# These tell what sort of answer is wanted, and the answer itself seldom has them.
_FRAMING = """
    decide decided decision settle settled agree agreed pick picked remember recall mention
    mentioned say said tell told ask asked talk talked discuss discussed happen happened cause
    caused reason wrong problem issue end ended thing things kind type way point time use used
    command know rid last earlier ago back
"""
_FRAMING_SHARE = 0.4


class Query(Struct, frozen=True):
    words: list[str]
    # The day or the month that it names.
    period: Period | None = None
    # Whether nothing was asked, so that anything in reach will do.
    is_open: bool = False


def read_query(question: str | None, now_s: float) -> Query:
    if question is None:
        return Query([], is_open=True)
    question = question[:_MAX_QUERY_CHARS]
    period, rest = named_period(question, now_s)
    # A date that stands alone may be meant as words.
    words = _telling(_words_of(rest)) if period and rest.strip() else _words_of(question)
    return Query(words, period)


def _words_of(question: str) -> list[str]:
    """Without the words that any question has, unless it has no others."""
    text = "".join(char if char.isprintable() else " " for char in question)
    words = [re.sub(r"['\u2019]s\W*$", "", word) for word in text.split()]
    words = [word.strip(".,;:!?()\"'`") for word in words]
    words = [word for word in words if any(char.isalnum() or is_unspaced(char) for char in word)]
    return list({word.casefold(): word for word in _telling(words) or words}.values())[:_MAX_TERMS]


def _telling(words: list[str]) -> list[str]:
    def is_empty(word: str) -> bool:
        return word.isascii() and STOP_WORDS.issuperset(pieces_of(word.lower()))

    return [word for word in words if not is_empty(word)]


def _spellings(word: str) -> list[str]:
    forms = _FORMS.get(word.lower()) or _FORMS.get(word.lower().removesuffix("s"))
    return forms or [word, *filter(None, [name_parts(word).strip()])]


def importance(word: str) -> float:
    return _FRAMING_SHARE if word.lower() in _FRAMING.split() else 1


def term_of(word: str) -> str:
    """An FTS5 query for any spelling of a word."""
    return f"({' OR '.join(map(phrase, _spellings(word)))})"


def terms_of(words: list[str], is_found: Callable[[str], bool]) -> dict[str, str]:
    """By each word, its term. What nothing holds is asked for more loosely.

    A path, a name or an unspaced sentence is then cut into pieces, and the last word is taken for
    one that is still being typed.
    """
    terms = {}
    for word in words:
        pieces = pieces_of(_spellings(word)[-1])
        may_loosen = len(pieces) > 1 or (word == words[-1] and len(word) >= _MIN_START_CHARS)
        if not may_loosen or is_found(term_of(word)):
            terms[word] = term_of(word)
        elif len(pieces) > 1:
            terms |= {piece: term_of(piece) for piece in _telling(pieces)}
        else:
            terms[word] = f"{phrase(word)}*"
    return dict(list(terms.items())[:_MAX_TERMS])

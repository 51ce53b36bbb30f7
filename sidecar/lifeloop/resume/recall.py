"""`recall`: searches the journal and the notebook, and lays out excerpts of what it finds."""

import re
from contextlib import closing
from itertools import chain, zip_longest

from msgspec.structs import replace

from lifeloop.core.binding import Route
from lifeloop.core.context import Context
from lifeloop.core.failures import as_lifeloop_error
from lifeloop.formats.search_words import TOKENIZER, is_unspaced, searchable
from lifeloop.journal import reading as journal
from lifeloop.notebook.recall import passages
from lifeloop.project.locate import find_project
from lifeloop.storage.sql.sqlite_connection import in_memory
from lifeloop.storage.sql.transaction import Schema
from lifeloop_protocol.errors import StorageFailure, printable
from lifeloop_protocol.journal import RECALL, Excerpt, Recall, Recalled
from lifeloop_protocol.method import Diagnostic

MAX_QUERY_CHARS = 1000
MAX_TERMS = 64
EXCERPT_CHARS = 300

_LEAD_CHARS = 80
_MAX_PLACES_PER_TERM = 20
# The index knows that `tests` and `testing` are one word. Here, the start of a word stands for it.
_MIN_STEM_CHARS = 4


def recall(context: Context, request: Recall) -> Recalled:
    """Look for texts with all of the words, and failing that, for those with the most."""
    project = find_project(request.project)
    notebook, warnings = passages(context, project, request.spec)

    def search(query: str) -> list[Excerpt]:
        if not query:
            return []
        recorded = []
        try:
            recorded = journal.search(context, project, query, request.limit + 1)
        except (StorageFailure, OSError) as error:
            reason = as_lifeloop_error(error).reason
            warnings.append(Diagnostic(warning="journal_unreadable", message=reason))
        # The scores of two indexes cannot be compared, so they take turns.
        turns = zip_longest(_matching(context, notebook, query), recorded)
        return [each for each in chain.from_iterable(turns) if each]

    terms = terms_of(request.words)
    found = search(fts_query(terms, "AND"))
    has_every_word = bool(found)
    if not found:
        terms = looser(terms)
        found = search(fts_query(terms, "OR"))
    excerpts = [replace(each, text=excerpt_of(each.text, terms)) for each in found[: request.limit]]
    recalled = Recalled(
        text="",
        excerpts=excerpts,
        has_every_word=has_every_word,
        truncated=len(found) > len(excerpts),
        warnings=list(dict.fromkeys(warnings)),
    )
    return replace(recalled, text=_laid_out(recalled))


def _matching(context: Context, texts: list[Excerpt], query: str) -> list[Excerpt]:
    """The texts that match an FTS5 query, the best first."""
    with closing(in_memory(Schema("recall", ()), context.clock)) as tx:
        tx.run(f'CREATE VIRTUAL TABLE texts USING fts5(words, tokenize = "{TOKENIZER}")')
        tx.run("BEGIN")
        rows = enumerate(searchable(f"{each.text} {each.label.split(',')[0]}") for each in texts)
        tx.run_many("INSERT INTO texts (rowid, words) VALUES (?, ?)", rows)
        places = tx.column("SELECT rowid FROM texts WHERE texts MATCH ? ORDER BY rank", query)
    return [texts[place] for place in places]


def _laid_out(recalled: Recalled) -> str:
    lines = [_line_of(excerpt) for excerpt in recalled.excerpts]
    if not lines:
        lines = ["Nothing was found."]
    elif not recalled.has_every_word:
        lines.insert(0, "Nothing holds all of the words. These hold some:")
    if recalled.truncated:
        lines.append("More was found: add words, or raise the limit.")
    lines += [f"Warning: {printable(each.message)}" for each in recalled.warnings]
    return "\n".join(lines)


def _line_of(excerpt: Excerpt) -> str:
    when = excerpt.at[:16].replace("T", " ")
    label = f" ({excerpt.label})" if excerpt.label else ""
    text = " ".join(excerpt.text.split())
    return printable(f"- {when} {excerpt.kind.replace('_', ' ')}{label}: {text}")


ROUTES = (Route(RECALL, recall, prose="text", positional="words"),)


# Turns any text into a full-text query, and finds the part of a result that answers it.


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

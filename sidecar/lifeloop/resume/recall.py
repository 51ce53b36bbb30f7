"""`recall`: searches the journal and the notebook, and lays out excerpts of what it finds."""

from contextlib import closing
from itertools import chain, zip_longest

from msgspec.structs import replace

from lifeloop.core.binding import Route
from lifeloop.core.context import Context
from lifeloop.core.failures import as_lifeloop_error
from lifeloop.formats.search_words import TOKENIZER, searchable
from lifeloop.journal import reading as journal
from lifeloop.notebook.recall import passages
from lifeloop.project.locate import find_project
from lifeloop.resume.search_terms import excerpt_of, fts_query, looser, terms_of
from lifeloop.storage.sql.sqlite import in_memory
from lifeloop.storage.sql.transaction import Schema
from lifeloop_protocol.errors import StorageFailure, printable
from lifeloop_protocol.journal import RECALL, Excerpt, Recall, Recalled
from lifeloop_protocol.method import Diagnostic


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

"""`recall`: searches the journal and the notebook, and gives excerpts of the best that it finds."""

import os
from collections.abc import Hashable
from contextlib import closing
from functools import partial

from msgspec.structs import replace

from lifeloop.core.binding import Route
from lifeloop.core.clock import iso_time, milliseconds
from lifeloop.core.context import Context
from lifeloop.core.failures import as_lifeloop_error
from lifeloop.formats.named_times import start_of
from lifeloop.formats.search_words import TOKENIZER, name_parts, searchable
from lifeloop.journal import store, writing
from lifeloop.journal.memory.pins import entry_with_id
from lifeloop.journal.memory.search import Hit, Search
from lifeloop.notebook.recall import passages
from lifeloop.project.locate import Project, find_project
from lifeloop.resume import excerpts, ranking
from lifeloop.resume.excerpts import EXCERPT_CHARS
from lifeloop.resume.query import Query, importance, read_query, term_of, terms_of
from lifeloop.resume.ranking import Found
from lifeloop.storage.sql.sqlite_connection import in_memory
from lifeloop.storage.sql.transaction import Tx
from lifeloop.system.paths import expanduser, join_path, normpath, realpath, spelled
from lifeloop_protocol.errors import InvalidParams, StorageFailure, printable
from lifeloop_protocol.journal import RECALL, Excerpt, Recall, Recalled
from lifeloop_protocol.method import Diagnostic

# How much is shown of the entry that `around` names.
_WHOLE_CHARS = 8000
_MIN_RANKED = 100


def recall(context: Context, request: Recall) -> Recalled:
    project = find_project(request.project)
    since_s = 0 if request.since is None else start_of(request.since.strip(), context.clock())
    if since_s is None:
        reason = "since must be a day, a time or an age, such as 2026-01-14, yesterday or 7d"
        raise InvalidParams(reason, field="since")
    query, repository = read_query(request.words, context.clock()), printable(project.repository)
    notes, warnings = passages(context, project, request.spec) if query.words else ([], [])
    notes = [each for each in notes if not request.file and each.at >= iso_time(max(since_s, 0))]

    def recall_from(tx: Tx) -> Recalled:
        whose = None if request.all_projects else repository
        search = Search(context, tx, whose, milliseconds(since_s))
        if request.around:
            found, has_every_word = _around(search, request.around, request.limit), True
        else:
            if request.file:
                search.narrow_to_file(_as_recorded(project, request))
            found = finder.excerpts(search, query, request.limit)
            every_word = " AND ".join(map(term_of, query.words))
            has_every_word = not every_word or finder.has(search, every_word)
        found = [replace(one, project=None) if one.project == repository else one for one in found]
        recalled = Recalled(
            text="",
            excerpts=found[: request.limit],
            has_every_word=has_every_word and bool(found),
            truncated=len(found) > request.limit,
            warnings=warnings,
        )
        return replace(recalled, text=excerpts.laid_out(recalled))

    with closing(in_memory(store.SCHEMA, context.clock)) as scratch:
        finder = _Finder(scratch, notes)
        try:
            with writing.reading(context) as tx:
                return recall_from(tx)
        except (StorageFailure, OSError) as error:
            if not query.words:
                raise
            reason = as_lifeloop_error(error).reason
            warnings.append(Diagnostic(warning="journal_unreadable", message=reason))
            scratch.migrate(store.SCHEMA)  # An empty journal stands in for it.
            return recall_from(scratch)


def _around(search: Search, entry_id: str, limit: int) -> list[Excerpt]:
    middle = entry_with_id(search.tx, search.repository, entry_id, "around")
    return [
        excerpts.excerpt_of(each, {}, _WHOLE_CHARS if each == middle else EXCERPT_CHARS)
        for each in search.around(middle, limit)
    ]


def _as_recorded(project: Project, request: Recall) -> str:
    """The file's path from the top of its checkout. One that is not there stays as it was given."""
    path = normpath(spelled(expanduser(request.file or "")))
    place = realpath(join_path(request.project or ".", path))
    holder = project.checkout_holding(place)
    if holder and (os.path.lexists(place) or os.path.isabs(path)):
        path = place.removeprefix(f"{holder.checkout}/")
    return printable(path).strip("/")


class _Finder:
    """Has the journal's entries and the notebook's texts ranked as if they were in one index."""

    def __init__(self, scratch: Tx, notes: list[Excerpt]) -> None:
        """The notebook's texts are indexed in `scratch`, for this one search."""
        self._scratch, self._notes = scratch, notes
        scratch.run(f'CREATE VIRTUAL TABLE texts USING fts5(words, tokenize = "{TOKENIZER}")')
        scratch.run("BEGIN")
        texts = (f"{each.text} {each.label.split(',')[0]}" for each in notes)
        rows = enumerate(searchable(text) + name_parts(text) for text in texts)
        scratch.run_many("INSERT INTO texts (rowid, words) VALUES (?, ?)", rows)

    def _notes_with(self, term: str) -> set[int]:
        return set(self._scratch.column("SELECT rowid FROM texts WHERE texts MATCH ?", term))

    def has(self, search: Search, term: str) -> bool:
        return bool(self._notes_with(term)) or search.has(term)

    def excerpts(self, search: Search, query: Query, limit: int) -> list[Excerpt]:
        """The best first, and one more than the limit if there is one."""
        notes, terms = self._notes, terms_of(query.words, partial(self.has, search))
        hits, size = _hits(search, query, " OR ".join(terms.values()), limit), search.size()
        of_notes = [self._notes_with(term) for term in terms.values()]
        of_hits = [search.holders(term, hits) for term in terms.values()]
        rarities = {
            word: importance(word) * ranking.rarity(count + len(noted), size + len(notes))
            for word, (count, _), noted in zip(terms, of_hits, of_notes, strict=True)
        }
        found: list[Found] = []
        shown: dict[Hashable, Hit | Excerpt] = {}
        for at, note in enumerate(notes):
            if held := [term for term, holders in enumerate(of_notes) if at in holders]:
                found.append(Found(note, note.kind, held, 1, note, [note]))
                shown[note] = note
        for hit in hits:
            held = [term for term, (_, holders) in enumerate(of_hits) if hit.number in holders]
            timeliness = ranking.timeliness(hit.at_ms / 1000, query.period)
            if terms and not held and timeliness == 1:
                continue
            density = ranking.density(hit.bm25, (of_hits[term][0] for term in held), size)
            turns = search.turns_up_to(hit, 1 + ranking.TURNS_APART) or [hit.number]
            # A turn is shown by the reply that was found, or else by its prompt.
            name: Hashable = (turns[0], "edit") if hit.kind == "edit" else hit.number
            name = turns[0] if hit.kind in ("prompt", "reply") or not terms else name
            if name not in shown or hit.kind == ("reply" if terms else "prompt"):
                shown[name] = hit
            session = hit.repository, hit.session_id
            found.append(Found(name, hit.kind, held, density, session, turns, timeliness))
        best = (shown[each] for each in ranking.ranked(found, list(rarities.values())))
        return excerpts.within_budget(search, best, rarities, limit)


def _hits(search: Search, query: Query, any_term: str, limit: int) -> list[Hit]:
    """The latest first, which so wins among equals."""
    period = query.period and (milliseconds(query.period[0]), milliseconds(query.period[1]))
    count = max(_MIN_RANKED, 3 * limit)
    hits = search.latest(period, count) if period or query.is_open else []
    for within in dict.fromkeys([None, period]) if any_term else ():
        hits += search.best(any_term, within, count)
    by_number = {hit.number: hit for hit in sorted(hits, key=lambda hit: hit.bm25)}
    return sorted(by_number.values(), key=lambda hit: -hit.position)


ROUTES = (Route(RECALL, recall, prose="text", positional="words"),)

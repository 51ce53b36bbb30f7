"""`journal.pin` and `journal.unpin`. A pin is a mark on an entry, so erasing the entry ends it."""

import re

from lifeloop.core.context import Context
from lifeloop.journal import store, writing
from lifeloop.journal.memory.choosing import LINE_CHARS
from lifeloop.journal.memory.listing import PINS_SESSION_ID, listed
from lifeloop.journal.recording import Recorder
from lifeloop.journal.store import FOR_ALL_PROJECTS, FOR_PROJECT, IS_PINNED_FOR, Entry
from lifeloop.journal.wording import same_words
from lifeloop.project.locate import Project, find_project, home_folder
from lifeloop.storage.sql.transaction import Tx
from lifeloop_protocol import journal as wire
from lifeloop_protocol.errors import NotFound, NotPermitted, check_limit, printable

# Half of the smallest host's budget, so that all of them fit into every brief.
MAX_PINNED_CHARS = 5000


def pin(context: Context, request: wire.Pin) -> wire.JournalEntry:
    if not context.settings.keeps_journal:
        raise NotPermitted("The journal is turned off, so no brief has pins", field="journal")
    project = find_project(request.project)
    with writing.writing(context) as tx:
        entry = _named(context, tx, project, request)
        pins = store.select(tx, IS_PINNED_FOR, printable(project.repository))
        words = same_words(entry.text)
        others = {same_words(each.text) for each in pins} - {words}
        size = sum(len(text) + LINE_CHARS for text in (*others, entry.text))
        check_limit("max_pinned_chars", size, MAX_PINNED_CHARS, "The text of all pins together")
        pinned = FOR_ALL_PROJECTS if request.all_projects else FOR_PROJECT
        if entry.kind == "pin":  # The same words again are the same pin.
            twins = (each for each in pins if same_words(each.text) == words)
            entry = next((each for each in twins if each.pinned >= pinned), entry)
        store.add(tx, entry)
        return listed(store.amend(tx, entry, pinned=max(pinned, entry.pinned)))


def unpin(context: Context, request: wire.Unpin) -> wire.Unpinned:
    project = find_project(request.project)
    field = "entry_id" if request.entry_id else "text"
    with writing.writing(context) as tx:
        entry = _named(context, tx, project, request)
        pins = store.select(tx, IS_PINNED_FOR, printable(project.repository))
        if _id_in(request):
            pins = [each for each in pins if same_words(each.text) == same_words(entry.text)]
        named = store.pins_named(pins, entry.text)
        if named and not store.are_one_pin(named):
            reason = "Several pins hold those words; give more of them, or an id"
            raise NotFound(f"{reason} from `lifeloop journal list --pinned`", field=field)
        loosened = [each for each in named if request.all_projects or each.pinned == FOR_PROJECT]
        if not loosened:
            reason = "That is not pinned; see `lifeloop journal list --pinned`"
            reason = "That pin is for all projects, so give all_projects" if named else reason
            raise NotFound(reason, field=field)
        for each in loosened:
            store.unpin(tx, each)
    return wire.Unpinned(unpinned=len(loosened))


def _id_in(request: wire.Pin) -> str | None:
    text = (request.text or "").strip()
    return request.entry_id or (text if re.fullmatch("[0-9a-f]{20}", text) else None)


def _named(context: Context, tx: Tx, project: Project, request: wire.Pin) -> Entry:
    """The entry with the request's id, or else one that is made of its text, and not yet stored."""
    if entry_id := _id_in(request):
        return entry_with_id(tx, printable(project.repository), entry_id, "entry_id")
    # Words for every project must outlast the erasing of this one.
    home = Project(home_folder(), home_folder()) if request.all_projects else project
    return Recorder(context, home, PINS_SESSION_ID).pin(
        (request.text or "").strip(), context.clock()
    )


def entry_with_id(tx: Tx, repository: str | None, entry_id: str, field: str) -> Entry:
    if number := store.number_of(tx, repository, entry_id):
        return store.numbered(tx, number)
    reason = f"This project has no entry {entry_id}; see `lifeloop journal list`"
    raise NotFound(reason, field=field)

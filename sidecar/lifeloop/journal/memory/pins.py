"""`journal.pin` and `journal.unpin`. A pin is a mark on an entry, so erasing the entry ends it."""

import re

from lifeloop.core.context import Context
from lifeloop.journal import store, writing
from lifeloop.journal.memory.choosing import LINE_CHARS
from lifeloop.journal.memory.listing import IS_PINNED_FOR, PINS_SESSION_ID, listed
from lifeloop.journal.recording import Recorder
from lifeloop.journal.store import FOR_ALL_PROJECTS, FOR_PROJECT, NOT_PINNED, Entry
from lifeloop.journal.wording import REQUEST, WITHDRAWS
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
        others = {same_words(each) for each in pins} - {same_words(entry)}
        size = sum(len(text) + LINE_CHARS for text in (*others, entry.text))
        check_limit("max_pinned_chars", size, MAX_PINNED_CHARS, "The text of all pins together")
        pinned = FOR_ALL_PROJECTS if request.all_projects else FOR_PROJECT
        if entry.kind == "pin":  # The same words again are the same pin.
            twins = (each for each in pins if same_words(each) == same_words(entry))
            entry = next((each for each in twins if each.pinned >= pinned), entry)
        store.add(tx, entry)
        return listed(store.amend(tx, entry, pinned=max(pinned, entry.pinned)))


def unpin(context: Context, request: wire.Unpin) -> wire.Unpinned:
    project = find_project(request.project)
    with writing.writing(context) as tx:
        words = same_words(_named(context, tx, project, request))
        pins = store.select(tx, IS_PINNED_FOR, printable(project.repository))
        named = [each for each in pins if same_words(each) == words]
        loosened = [each for each in named if request.all_projects or each.pinned == FOR_PROJECT]
        if not loosened:
            reason = "That is not pinned; see `lifeloop journal list --pinned`"
            reason = "That pin is for all projects, so give all_projects" if named else reason
            raise NotFound(reason, field="entry_id" if request.entry_id else "text")
        for entry in loosened:
            if entry.kind == "pin":
                store.remove(tx, entry)
            else:  # It must not come back as a quotation.
                is_words = entry.kind in store.USERS_KINDS
                weight = REQUEST + (entry.weight & WITHDRAWS) if is_words else entry.weight
                store.amend(tx, entry, pinned=NOT_PINNED, weight=weight)
    return wire.Unpinned(unpinned=len(loosened))


def same_words(entry: Entry) -> str:
    """Equal for two pins that differ only in spacing, letter case or how they were asked for."""
    plain = " ".join(entry.text.casefold().split())
    return re.sub(r"^(?:remember|from now on)\W+", "", plain).rstrip(".!")


def _named(context: Context, tx: Tx, project: Project, request: wire.Pin) -> Entry:
    """The entry with the request's id, or else one that is made of its text, and not yet stored."""
    text = (request.text or "").strip()
    if entry_id := request.entry_id or (text if re.fullmatch("[0-9a-f]{20}", text) else None):
        return entry_with_id(tx, printable(project.repository), entry_id, "entry_id")
    # Words for every project must outlast the erasing of this one.
    home = Project(home_folder(), home_folder()) if request.all_projects else project
    return Recorder(context, home, PINS_SESSION_ID).pin(text, context.clock())


def entry_with_id(tx: Tx, repository: str | None, entry_id: str, field: str) -> Entry:
    if number := store.number_of(tx, repository, entry_id):
        return store.numbered(tx, number)
    reason = f"This project has no entry {entry_id}; see `lifeloop journal list`"
    raise NotFound(reason, field=field)

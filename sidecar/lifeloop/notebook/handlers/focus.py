"""The focus and the requirements. A requirement that the ledger evicts moves to the archive."""

import re

from msgspec.structs import replace

from lifeloop.core.context import Context
from lifeloop.core.paging import page_of
from lifeloop.formats import javascript
from lifeloop.formats.session_ids import native_id
from lifeloop.notebook.files import focus_md as focus_file
from lifeloop.notebook.files.bindings_json import NOTEBOOK_FILE, NotebookFile
from lifeloop.notebook.files.focus_md import NO_SESSION, TRUNCATED, Entry, FocusFile, Ledger
from lifeloop.notebook.files.folder import Store
from lifeloop.notebook.handlers.citing import latest_turn
from lifeloop_protocol.errors import AlreadyExists, InvalidParams, NotFound, check_limit
from lifeloop_protocol.notebook import focus as wire

ARCHIVE = "requirements-archive.md"


def set_focus(context: Context, request: wire.SetFocus) -> wire.Focus:
    check_limit("max_chars", javascript.length(request.body), request.max_chars, "The focus")
    body = request.body.replace("\r\n", "\n")
    if re.search(r"<!-- crewhaus:|[\r\0]", body):
        reason = "body must hold no crewhaus marker, no NUL and no lone carriage return"
        raise InvalidParams(reason, field="body")
    store = Store(context, request)
    with store.locked():
        focus = FocusFile(store)
        focus.raw_body = body
        store.save({focus_file.NAME: focus.text()})
    return wire.Focus(body=focus.body, active_plan_id=focus.active_plan_id, warnings=store.warnings)


def read_archive(store: Store) -> Ledger:
    return Ledger(store, ARCHIVE, (store.read(ARCHIVE) or "").split("\n"), 1)


def evicted_entries(store: Store, held: set[str]) -> list[Entry]:
    # A crash in the middle of an eviction leaves an entry in both files.
    archived = {entry.requirement_id: entry for entry in read_archive(store).entries}
    return [entry for entry in archived.values() if entry.requirement_id not in held]


def shown(entry: Entry, own: NotebookFile, *, evicted: bool = False) -> wire.Requirement:
    session_id = own.session_ids.get(entry.session_id, entry.session_id)
    source = wire.Attribution(session_id=session_id, turn=entry.turn)
    return wire.Requirement(
        requirement_id=entry.requirement_id,
        status=entry.status,
        text=entry.text,
        source=None if session_id == NO_SESSION else source,
        evicted=evicted,
    )


class _Requirements:
    """The ledger and its archive, read under the lock in order to change them."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.own = NotebookFile.read(store)
        self.focus = FocusFile(store)
        self.archive = read_archive(store)

    def find(self, requirement_id: str | None) -> Entry | None:
        entries = self.focus.ledger.entries + self.archive.entries
        return next((entry for entry in entries if entry.requirement_id == requirement_id), None)

    def add(self, request: wire.AddRequirement) -> Entry:
        own, ledger = self.own, self.focus.ledger
        highest = max(own.last_requirement, ledger.highest_number, self.archive.highest_number)
        if request.requirement_id is None:
            check_limit("max_requirements", highest + 1, 10**9 - 1, "The next requirement's number")
        entry = Entry(request.requirement_id or f"REQ-{highest + 1:03}", "open", request.text)
        own.last_requirement = max(highest, int(entry.requirement_id.removeprefix("REQ-")))
        if source := request.source:
            entry.session_id, entry.turn = native_id(source.session_id), source.turn or 0
            if entry.session_id != source.session_id:
                own.session_ids[entry.session_id] = source.session_id
        ledger.append(entry)
        return entry

    def save(self, changed: Entry) -> wire.Requirement:
        ledger = self.focus.ledger
        size = sum(map(_size, ledger.entries)) - 1
        for oldest in ledger.entries[:-1]:
            if size <= wire.MAX_LEDGER_BYTES:
                break
            size -= _size(oldest)
            ledger.lines.remove(oldest)
            self.archive.append(oldest)
            if TRUNCATED not in ledger.lines:
                ledger.lines.insert(0, TRUNCATED)
        texts = {NOTEBOOK_FILE: self.own.text()}
        if self.archive.entries:
            texts[ARCHIVE] = self.archive.text() + "\n"
        self._store.save(texts | {focus_file.NAME: self.focus.text()})
        requirement = shown(changed, self.own, evicted=changed not in ledger.entries)
        return replace(requirement, warnings=self._store.warnings)


def _size(entry: Entry) -> int:
    return len(str(entry).encode()) + 1


def add_requirement(context: Context, request: wire.AddRequirement) -> wire.Requirement:
    if not request.text.strip(javascript.WHITESPACE):
        raise InvalidParams("text must not be blank", field="text")
    longest = Entry("REQ-" + "9" * 9, "confirmed", request.text, turn=10**9)
    check_limit("max_ledger_bytes", _size(longest), wire.MAX_LEDGER_BYTES, "The requirement")
    store = Store(context, request)
    if (source := request.source) and source.turn is None:
        request = replace(
            request, source=replace(source, turn=latest_turn(store, source.session_id))
        )
    with store.locked():
        requirements = _Requirements(store)
        entry = requirements.find(request.requirement_id) or requirements.add(request)
        if entry.text != request.text:
            reason = f"{entry.requirement_id} has other words, and requirements are never reworded"
            raise AlreadyExists(reason, field="requirement_id")
        entry.status = request.status or entry.status
        return requirements.save(entry)


def update_requirement(context: Context, request: wire.UpdateRequirement) -> wire.Requirement:
    store = Store(context, request)
    with store.locked(must_exist=request.requirement_id):
        requirements = _Requirements(store)
        entry = requirements.find(request.requirement_id)
        if entry is None:
            raise NotFound(f"There is no {request.requirement_id}", field="requirement_id")
        entry.status = request.status
        return requirements.save(entry)


def _in_order(requirement: wire.Requirement) -> str:
    return requirement.requirement_id.removeprefix("REQ-").zfill(9)


def list_requirements(context: Context, request: wire.ListRequirements) -> wire.RequirementPage:
    store = Store(context, request)
    own, held, evicted = NotebookFile(), [], []
    with store.tolerating_damage():
        own = NotebookFile.read(store)
    with store.tolerating_damage():
        held = FocusFile(store).ledger.entries
    with store.tolerating_damage():
        evicted = evicted_entries(store, {entry.requirement_id for entry in held})
    every = [shown(entry, own, evicted=True) for entry in evicted]
    every += [shown(entry, own) for entry in held]
    every.sort(key=_in_order)
    page, cursor = page_of(every, request, _in_order)
    return wire.RequirementPage(requirements=page, next_cursor=cursor, warnings=store.warnings)

"""Stores what has just happened. If the journal is busy or damaged, it waits in a file.

Invariants: a write has had its secrets blanked before it comes here; and those that wait are
stored first, in order, by whichever process next gets at the journal.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import dropwhile, islice

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from lifeloop.core.context import Context
from lifeloop.hosts.conversation import PlanChange, PlanItem
from lifeloop.journal import retention, store
from lifeloop.journal.store import END_OF_TIME_MS, IN_SESSION, LAST_FIRST, POSITION, Entry
from lifeloop.storage.files import read_text, write_files
from lifeloop.storage.folder import Busy, Folder
from lifeloop.storage.sql.transaction import Tx
from lifeloop_protocol.errors import StorageFailure, UnusableFile
from lifeloop_protocol.limits import MIB

_MAX_PLAN_ITEMS = 200
# So that a hook that runs out of time has stored some of a long backlog.
_MAX_STORED_AT_ONCE = 500
# How long a read waits for its turn to store what is waiting.
_READERS_WAIT_S = 0.2
_MAX_WAITING_FILE_BYTES = 64 * MIB
# How much of the ends of two replies is compared. A hook may hear more at the start than the log.
_COMPARED_CHARS = 500


class Write(Struct, omit_defaults=True):
    """One session's entries, to be stored in one commit."""

    entries: list[Entry]
    # Whether they replace entries with the same identity.
    overwrite: bool = True
    # What to make of the session's todo list, whose entry is then the only one.
    plan_change: PlanChange | None = None
    # The log's id of a prompt that was taken back just before these.
    rewound_to: str | None = None


def write_now(context: Context, write: Write) -> None:
    with writing(context) as tx:
        _apply(context, tx, write)


def write_or_wait(context: Context, write: Write) -> None:
    """Any failure but a busy journal is still raised, once the write is safe."""
    try:
        write_now(context, write)
    except (StorageFailure, OSError) as error:
        wait_s = context.database_wait_s
        with Folder.make(_folder(context), follow=True) as folder, folder.lock(wait_s):
            number = max((int(path[-12:]) for path in waiting(context)), default=0) + 1
            write_files({f"{folder.path}/{number:012}": store.encoded(write)})
        if not isinstance(error, Busy):
            raise


def _folder(context: Context) -> str:
    return f"{context.settings.state_dir}/journal.waiting"


def waiting(context: Context) -> list[str]:
    """The paths of the writes that wait, oldest first."""
    with suppress(FileNotFoundError, NotADirectoryError):
        names = filter(str.isdecimal, os.listdir(_folder(context)))
        return [f"{_folder(context)}/{name}" for name in sorted(names)]
    return []


def read_waiting(path: str) -> Write | None:
    """None if it has just been stored, or is damaged."""
    with suppress(UnusableFile, ValueError, RecursionError):
        return msgspec.json.decode(read_text(path, _MAX_WAITING_FILE_BYTES) or "", type=Write)
    return None


@contextmanager
def writing(context: Context) -> Iterator[Tx]:
    """A write to the journal, which by then holds all that was waiting."""
    _store_waiting(context)
    with store.database(context).write("") as tx:
        yield tx


def _store_waiting(context: Context) -> None:
    """The folder stays locked until the files have gone, so no other process stores them again."""
    while any(map(read_waiting, waiting(context))):
        with Folder(_folder(context), follow=True) as folder, ExitStack() as lock:
            with store.database(context).write("") as tx:
                lock.enter_context(folder.lock(context.database_wait_s))
                paths = waiting(context)
                sound = ((path, write) for path in paths if (write := read_waiting(path)))
                writes = dict(islice(sound, _MAX_STORED_AT_ONCE))
                for write in writes.values():
                    _apply(context, tx, write)
            for path in writes:
                folder.remove(os.path.basename(path))
            folder.sync()


@contextmanager
def reading(context: Context) -> Iterator[Tx]:
    """A read of the journal, with what was waiting if that can be stored at once."""
    journal = store.database(context)
    if waiting(context):
        with suppress(StorageFailure, OSError):
            os.close(journal.files.take_write_lock(_READERS_WAIT_S))
            _store_waiting(context)
    with journal.read() as tx:
        yield tx


def _apply(context: Context, tx: Tx, write: Write) -> None:
    for entry in write.entries:
        session = entry.repository, entry.session_id
        if write.rewound_to and entry is write.entries[0]:
            withdraw(tx, *session, write.rewound_to, END_OF_TIME_MS)
        if write.plan_change:
            earlier = store.find(tx, *entry.identity)
            entry = with_plan(entry, earlier.plan_lines() if earlier else [], write.plan_change)
        if write.overwrite:
            if _was_caught_up(tx, entry):
                continue
            entry = _after_every_call(tx, entry) if entry.is_call else entry
        entry = entry.at_position(max(entry.at_ms, store.last_position(tx, *session) + 1))
        ended = store.pins_ended_by(tx, entry)
        if ended and not store.find(tx, *entry.identity):  # A repeat could name another pin.
            for pin in ended:
                store.unpin(tx, pin)
        (store.put if write.overwrite else store.add)(tx, entry)
        retention.tidy(context, tx, entry.repository)


def _after_every_call(tx: Tx, entry: Entry) -> Entry:
    """A call that has just happened is the latest, though the clock may have stepped back."""
    query = f"SELECT max(at_ms) FROM journal_entries WHERE repository = ? AND {store.IS_CALL}"
    latest_ms = tx.value(query, entry.repository) or 0
    if latest_ms <= entry.at_ms:
        return entry
    details = msgspec.json.decode(entry.details) | {"follows_s": latest_ms / 1000}
    return replace(entry, details=store.encoded(details))


def _was_caught_up(tx: Tx, entry: Entry) -> bool:
    """A log has a reply or a summary before its hook runs, so another process may be first."""
    if entry.kind not in ("reply", "summary"):
        return False
    query = f"{IN_SESSION} AND kind IN ('prompt', ?) ORDER BY {LAST_FIRST}"
    last = store.first(tx, query, entry.repository, entry.session_id, entry.kind)
    return bool(last and last.kind == entry.kind and last.log_id and ends_alike(entry, last))


def ends_alike(heard: Entry, logged: Entry) -> bool:
    ending = retention.squeezed(logged.text)[-_COMPARED_CHARS:]
    return retention.squeezed(heard.text).endswith(ending)


def withdraw(tx: Tx, repository: str, session_id: str, log_id: str, before: int) -> None:
    if first := standing_prompt(tx, repository, session_id, log_id):
        withdraw_from(tx, first, before)


def withdraw_from(tx: Tx, first: Entry, before: int) -> None:
    """Mark a prompt as taken back, with what was said from there to the position `before`."""
    query = f"{IN_SESSION} AND {POSITION} >= ? AND {POSITION} < ? AND kind IN {store.SPOKEN_KINDS}"
    arguments = first.repository, first.session_id, first.position, before
    found = store.select(tx, f"{query} ORDER BY {store.IN_ORDER}", *arguments)
    for entry in dropwhile(lambda each: each != first, found):
        # The prompt that takes its place may be stored before the log has it.
        if before < END_OF_TIME_MS or entry.log_id:
            store.amend(tx, entry, is_withdrawn=1, weight=0, pinned=store.NOT_PINNED)


def standing_prompt(tx: Tx, repository: str, session_id: str, log_id: str) -> Entry | None:
    kinds = ("prompt", "approved_plan")
    found = (store.find_logged(tx, repository, session_id, kind, log_id) for kind in kinds)
    return next((entry for entry in found if entry and not entry.is_withdrawn), None)


def changed_plan(earlier: Iterable[PlanItem], change: PlanChange) -> PlanChange:
    """The whole list after a change. Each of its items has a text and a status."""
    items = {} if change.is_whole else {item.item_id: item for item in earlier}
    for item in change.items:
        old = items.get(item.item_id) or replace(item, text="", status="pending")
        # An update to an item that was never seen says nothing.
        if text := old.text if item.text is None else item.text:
            items[item.item_id] = replace(item, text=text, status=item.status or old.status)
    # Past the limit, what is finished goes first.
    by_need = sorted(items.values(), key=lambda item: item.status in ("completed", "cancelled"))
    needed = set(by_need[:_MAX_PLAN_ITEMS])
    return PlanChange(items=tuple(item for item in items.values() if item in needed), is_whole=True)


def with_plan(entry: Entry, earlier: Iterable[PlanItem], change: PlanChange) -> Entry:
    items = changed_plan(earlier, change).items
    text = "\n".join(f"[{item.status}] {item.text}" for item in items)
    return replace(entry, text=text, details=store.encoded(items))

"""What a project's journal keeps: the limits that its user has set, and what they have erased.

Both are files in `retention/`, outside the database, so that they outlive any damage to it.
Invariants: words leave only by erasure, or by a time limit that was set for their own project; and
a note of an erasure holds none of the words.
"""

import hashlib
from contextlib import suppress
from typing import TypeVar
from zlib import crc32

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from lifeloop.core.clock import milliseconds
from lifeloop.core.context import Context
from lifeloop.journal import store
from lifeloop.journal.sessions import name_of
from lifeloop.journal.store import IS_CALL, Entry
from lifeloop.storage.files import read_text, unusable, write_files
from lifeloop.storage.sql.transaction import Tx
from lifeloop_protocol.errors import UnusableFile
from lifeloop_protocol.limits import KIB, MIB, Limits

# One write lets go of no more than this, so that no hook pays for a long absence.
MAX_PRUNED_ENTRIES = 100
MAX_PRUNED_BYTES = 128 * KIB
# Nothing is deleted for its age until this many writes agree on the time, as the clock may be off.
WRITES_THAT_AGREE = 20
# However many words there are, calls have this share of the room, since proofs rest on them.
CALLS_LEAST_SHARE = 0.25
# Takes the two values of `Bounds.since_ms`.
IS_KEPT = f"(at_ms >= CASE WHEN {IS_CALL} THEN ? ELSE ? END OR pinned)"
_MAX_FILE_BYTES = 256 * MIB
_DEFAULTS = Limits()


class Bounds(Struct, frozen=True):
    """A project's limits. Each is None until its user sets it."""

    repository: str
    journal_ttl_s: int | None = None
    journal_max_bytes: int | None = None

    @property
    def max_bytes(self) -> int:
        return self.journal_max_bytes or _DEFAULTS.journal_max_bytes

    def since_ms(self, now_s: float) -> tuple[int, int]:
        """The times before which calls, and all else, have expired. Those are never read."""
        if self.journal_ttl_s is None:
            return milliseconds(now_s - _DEFAULTS.journal_ttl_s), 0
        since_ms = milliseconds(now_s - self.journal_ttl_s) if self.journal_ttl_s else 0
        return since_ms, since_ms

    def has_expired(self, at_ms: int, now_s: float, *, is_call: bool) -> bool:
        return at_ms < self.since_ms(now_s)[0 if is_call else 1]

    def room_for_calls(self, tx: Tx) -> float:
        """How many more bytes of calls fit. It is negative if some must go."""
        of_words, of_calls = store.sizes(tx, self.repository)
        return max(self.max_bytes - of_words, self.max_bytes * CALLS_LEAST_SHARE) - of_calls


class Erasures(Struct):
    """Keeps what was erased from coming back through a log or a backup."""

    repository: str
    # By a digest that stands for a session or an entry, the time up to which it is erased.
    until_ms: dict[str, int] = {}

    def add_session(self, session_id: str, now_ms: int) -> None:
        self._add(_digest(session_id), now_ms)

    def add_entry(self, entry: Entry, now_ms: int, *, alone: bool) -> None:
        """Unless it is erased `alone`, only a fork's copy needs a mark of its own."""
        marks = [_digest(entry.kind, entry.log_id or entry.key)]
        if alone:
            marks += [entry.entry_id, *([] if entry.log_id else [_mark_of_text(entry)])]
        for mark in marks:
            self._add(mark, max(now_ms, entry.at_ms))

    def add_all(self, other: "Erasures") -> None:
        for mark, until_ms in other.until_ms.items():
            self._add(mark, until_ms)

    def _add(self, mark: str, until_ms: int) -> None:
        self.until_ms[mark] = max(until_ms, self.until_ms.get(mark, 0))

    def cover(self, entry: Entry, *, is_from_log: bool = False) -> bool:
        if not self.until_ms:
            return False
        marks = [_digest(entry.session_id), entry.entry_id]
        if is_from_log:
            marks += [_digest(entry.kind, entry.log_id), _digest(entry.kind, entry.key)]
            marks.append(_mark_of_text(entry))
        return any(entry.at_ms <= self.until_ms.get(mark, -1) for mark in marks)


Note = TypeVar("Note", bound=Bounds | Erasures)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _mark_of_text(entry: Entry) -> str:
    """For one that has not been found in the log yet. Two bytes are too few to give it away."""
    return _digest(entry.session_id, entry.kind, crc32(squeezed(entry.text).encode()) & 0xFFFF)


def squeezed(text: str) -> str:
    """A text without the blanks and quotes in which a hook's and a log's copies may differ."""
    return "".join(text.replace('"', "").replace("\\", "").split())


def folder_in(state_dir: str) -> str:
    return f"{state_dir}/retention"


def path_of(state_dir: str, kind: type[Bounds | Erasures], repository: str) -> str:
    return f"{folder_in(state_dir)}/{name_of(repository)}.{kind.__name__.lower()}.json"


def read_note(path: str, kind: type[Note]) -> Note | None:
    try:
        text = read_text(path, _MAX_FILE_BYTES)
        return None if text is None else msgspec.json.decode(text, type=kind)
    except (ValueError, RecursionError) as error:
        raise unusable(path, f"The file is damaged ({error}); see `lifeloop check`") from None


def save(state_dir: str, note: Bounds | Erasures) -> None:
    """Hold the journal's write lock, unless no other process can be changing the same note."""
    path = path_of(state_dir, type(note), note.repository)
    write_files({path: msgspec.json.encode(note).decode()})


def erasures_of(state_dir: str, repository: str) -> Erasures:
    return read_note(path_of(state_dir, Erasures, repository), Erasures) or Erasures(repository)


def remembered_bounds(state_dir: str, repository: str) -> Bounds:
    with suppress(UnusableFile):  # `check` names it, and meanwhile no words go.
        return read_note(path_of(state_dir, Bounds, repository), Bounds) or Bounds(repository)
    return Bounds(repository)


def bounds_of(context: Context, repository: str) -> Bounds:
    """Those in force: what this process was told, or else what is remembered."""
    remembered = remembered_bounds(context.settings.state_dir, repository)
    return replace(remembered, **context.settings.journal_limits)


def since_ms(context: Context, repository: str) -> tuple[int, int]:
    return bounds_of(context, repository).since_ms(context.clock())


def remember_bounds(context: Context, repository: str) -> None:
    """Make the limits that this process was told the project's own, for every door."""
    state_dir = context.settings.state_dir
    if context.settings.journal_limits:
        bounds = bounds_of(context, repository)
        if bounds != remembered_bounds(state_dir, repository):
            save(state_dir, bounds)


def tidy(context: Context, tx: Tx, repository: str) -> None:
    """What goes with each write. Projects that are no longer written to take turns at it."""
    store.seal(tx, store.SEALED_PER_WRITE)
    other = tx.value(
        "SELECT repository FROM journal_sizes WHERE size > 0 ORDER BY random() LIMIT 1"
    )
    for each in {repository, other or repository}:
        prune(context, tx, each)


def prune(context: Context, tx: Tx, repository: str) -> list[int]:
    """Delete some of a project's oldest entries that are past a bound, and give their numbers."""
    bounds = remembered_bounds(context.settings.state_dir, repository)
    latest = f"SELECT at_ms FROM journal_entries ORDER BY number DESC LIMIT {WRITES_THAT_AGREE}"
    agreed_s = min(context.clock(), (tx.value(f"SELECT min(at_ms) FROM ({latest})") or 0) / 1000)
    calls_since_ms, words_since_ms = bounds.since_ms(agreed_s)
    oldest = (
        "SELECT number, at_ms, size FROM journal_entries INDEXED BY %s WHERE repository = ? AND %s"
        f" AND NOT pinned ORDER BY %s LIMIT {MAX_PRUNED_ENTRIES}"
    )
    ways = [(("journal_calls", IS_CALL, "at_ms"), calls_since_ms, -bounds.room_for_calls(tx))]
    if words_since_ms > 0:
        ways.append((("journal_in_order", "TRUE", store.POSITION), words_since_ms, 0))
    numbers = []
    for query, kept_since_ms, excess in ways:
        freed = 0
        for number, at_ms, size in (rows := tx.run(oldest % query, repository)):
            if freed >= MAX_PRUNED_BYTES or (at_ms >= kept_since_ms and freed >= excess):
                break
            numbers.append(number)
            freed += size
        rows.close()
    tx.run_many("DELETE FROM journal_entries WHERE number = ?", [(each,) for each in numbers])
    return numbers

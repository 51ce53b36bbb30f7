"""What a project's journal keeps: the limits that its user has set, and what they have erased.

Both are files in `retention/`, outside the database, so that they outlive any damage to it.
Invariants: words leave only by erasure, or by a time limit that was set for their own project; and
a note of an erasure holds none of the words.
"""

import hashlib
from collections.abc import Iterable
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
_MAX_PRUNED_ENTRIES = 100
_MAX_PRUNED_BYTES = 128 * KIB
# Nothing is deleted for its age until this many writes agree on the time, as the clock may be off.
WRITES_THAT_AGREE = 20
# However many words there are, calls have this share of the room, since proofs rest on them.
_CALLS_LEAST_SHARE = 0.25
# Takes the two values of `Bounds.since_ms`.
IS_KEPT = f"(at_ms >= CASE WHEN {IS_CALL} THEN ? ELSE ? END OR pinned)"
FOLDER = "retention"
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

    def has_expired(self, kind: str, at_ms: int, now_s: float) -> bool:
        """For one that is not pinned. `IS_KEPT` says the opposite in SQL."""
        return at_ms < self.since_ms(now_s)[0 if kind in store.CALL_KINDS else 1]

    def with_ours(self, state_dir: str) -> "Bounds | None":
        """For those of a backup or a former path: None if they add nothing, as ours stand."""
        unset = Bounds(self.repository)
        return self if remembered_bounds(state_dir, self.repository) == unset != self else None

    def room_for_calls(self, tx: Tx) -> float:
        """How many more bytes of calls fit. It is negative if some must go."""
        of_words, of_calls = store.sizes(tx, self.repository)
        return max(self.max_bytes - of_words, self.max_bytes * _CALLS_LEAST_SHARE) - of_calls

    def would_crowd_out(self, tx: Tx, call: Entry) -> bool:
        """Whether a call would be the first to go, to make room for itself."""
        if self.room_for_calls(tx) >= store.size_of(call):
            return False
        query = f"SELECT min(at_ms) FROM journal_entries WHERE repository = ? AND {IS_CALL}"
        return bool(call.at_ms <= (tx.value(query, self.repository) or 0))


class Erasures(Struct):
    """Keeps what was erased from coming back through a log or a backup."""

    repository: str
    # By a digest that stands for the project, a session or an entry: until when it is erased.
    until_ms: dict[str, int] = {}

    def add(self, marks: Iterable[str], until_ms: int) -> None:
        for mark in marks:
            self.until_ms[mark] = max(until_ms, self.until_ms.get(mark, 0))

    def with_ours(self, state_dir: str) -> "Erasures | None":
        """For those of a backup or a former path: these and ours, or None if they add nothing."""
        ours = erasures_of(state_dir, self.repository).until_ms
        more = {mark: until for mark, until in self.until_ms.items() if until > ours.get(mark, -1)}
        return Erasures(self.repository, ours | more) if more else None

    def cover(self, entry: Entry) -> bool:
        """Whether it, or its session, was erased."""
        return self._has_any([mark_of(entry.session_id), entry.entry_id], entry.at_ms)

    def cover_logged(self, entry: Entry) -> bool:
        """The same for what a log holds, which may be a copy, or be new to the journal."""
        if not self.until_ms:
            return False
        ids = (mark_of(entry.kind, each) for each in (entry.log_id, entry.key) if each)
        marks = [mark_of(), mark_of_text(entry), *ids]
        return self.cover(entry) or self._has_any(marks, entry.at_ms)

    def _has_any(self, marks: list[str], at_ms: int) -> bool:
        return any(at_ms <= self.until_ms.get(mark, -1) for mark in marks)


Note = TypeVar("Note", bound=Bounds | Erasures)


def mark_of(*parts: object) -> str:
    """The digest of a session's id; of an entry's kind and id; or with no parts, of the project."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def mark_of_text(entry: Entry) -> str:
    """For one that has not been found in the log yet. Two bytes are too few to give it away."""
    return mark_of(entry.session_id, entry.kind, crc32(squeezed(entry.text).encode()) & 0xFFFF)


def squeezed(text: str) -> str:
    """A text without the blanks and quotes in which a hook's and a log's copies may differ."""
    return "".join(text.replace('"', "").replace("\\", "").split())


def path_of(state_dir: str, kind: type[Bounds | Erasures], repository: str) -> str:
    return f"{state_dir}/{FOLDER}/{name_of(repository)}.{kind.__name__.lower()}.json"


def read_note(path: str, kind: type[Note]) -> Note | None:
    try:
        text = read_text(path, _MAX_FILE_BYTES)
        return None if text is None else msgspec.json.decode(text, type=kind)
    except (ValueError, RecursionError) as error:
        raise unusable(path, f"The file is damaged ({error}); see `lifeloop check`") from None


def save(state_dir: str, note: Bounds | Erasures) -> None:
    """Hold the journal's write lock, unless no other process can be changing the same note."""
    write_files({path_of(state_dir, type(note), note.repository): store.encoded(note)})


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
        prune(context, tx, remembered_bounds(context.settings.state_dir, each))


def prune(context: Context, tx: Tx, bounds: Bounds) -> list[int]:
    """Delete some of a project's oldest entries that are past a bound, and give their numbers."""
    latest = f"SELECT at_ms FROM journal_entries ORDER BY number DESC LIMIT {WRITES_THAT_AGREE}"
    agreed_s = min(context.clock(), (tx.value(f"SELECT min(at_ms) FROM ({latest})") or 0) / 1000)
    calls_since_ms, words_since_ms = bounds.since_ms(agreed_s)
    oldest = (
        "SELECT number, at_ms, size FROM journal_entries INDEXED BY %s WHERE repository = ? AND %s"
        f" AND NOT pinned ORDER BY %s LIMIT {_MAX_PRUNED_ENTRIES}"
    )
    ways = [(("journal_calls", IS_CALL, "at_ms"), calls_since_ms, -bounds.room_for_calls(tx))]
    if words_since_ms > 0:
        ways.append((("journal_in_order", "TRUE", store.POSITION), words_since_ms, 0))
    numbers = []
    for query, kept_since_ms, excess in ways:
        freed = 0
        for number, at_ms, size in (rows := tx.run(oldest % query, bounds.repository)):
            if freed >= _MAX_PRUNED_BYTES or (at_ms >= kept_since_ms and freed >= excess):
                break
            numbers.append(number)
            freed += size
        rows.close()
    tx.run_many("DELETE FROM journal_entries WHERE number = ?", [(each,) for each in numbers])
    return numbers

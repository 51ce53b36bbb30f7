"""Brings the journal into line with a host's log. It serves the hooks and the importer alike.

A hook stores words at once, and mostly without the id that the log will give them. So each thing in
the log is looked for in turn: by its id in the session; by its text among what the hooks heard,
which then gets that id; and by its id in another session, which makes this one a fork. Only what
is found nowhere is added, between its neighbours.

Changes are planned in a read, and then stored in one short write, so hooks never wait for long.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial

from msgspec import Struct
from msgspec.structs import asdict, replace

from lifeloop.core.clock import milliseconds
from lifeloop.core.context import Context
from lifeloop.hosts.conversation import (
    Forked,
    NotTyped,
    PlanChange,
    PlanItem,
    Rewound,
    Said,
    Talk,
    with_last_replies,
)
from lifeloop.hosts.log_contract import (
    Log,
    ToolEnd,
    ToolUse,
    epoch_s,
    extent_of,
    logged_call,
    text_of,
)
from lifeloop.journal import retention, store, writing
from lifeloop.journal.recording import MAX_WORDS_CHARS, Recorder, is_made_up, kept
from lifeloop.journal.retention import Erasures, squeezed
from lifeloop.journal.sessions import Session, editing_session
from lifeloop.journal.store import Entry
from lifeloop.storage.sql.transaction import Tx
from lifeloop_protocol.errors import printable
from lifeloop_protocol.limits import KIB, MIB

# A hook reads this much again, for a call that began before its last reading and ended after.
# If no call was under way then, it needs only enough to find its place.
OVERLAP_BYTES, SHORT_OVERLAP_BYTES = 256 * KIB, 16 * KIB
# What a hook has time for: how much of a log it reads, at first and at most, and how much it takes.
FIRST_CATCH_UP_BYTES, MAX_CATCH_UP_BYTES = 4 * MIB, 16 * MIB
MAX_CAUGHT_UP_WORDS, MAX_CAUGHT_UP_CALLS = 1000, 300
_MAX_CALLS_UNDER_WAY = 1000
_MAX_REMEMBERED_ENTRIES = 100_000


class Ran(Struct, gc=False):
    """A shell call that has ended."""

    use: ToolUse
    end: ToolEnd


Happening = Talk | Ran


def happenings(log: Log, start: int, under_way: dict[str, ToolUse]) -> Iterator[Happening]:
    """What a log holds for the journal, from a byte offset on. Unended calls go in `under_way`."""
    for event in with_last_replies(log.events(start, with_talk=True), ToolUse):
        if type(event) is ToolUse:
            under_way[event.id] = event
            if len(under_way) > _MAX_CALLS_UNDER_WAY:
                del under_way[next(iter(under_way))]
        elif type(event) is ToolEnd:
            # One whose outcome is unknown may end again.
            if (use := under_way.get(event.id)) and use.is_shell and event.has_run:
                yield Ran(use, event)
            if event.outcome != "unknown":
                under_way.pop(event.id, None)
        elif isinstance(event, Talk) and (type(event) is not Said or event.text.strip()):
            yield event


def catch_up(recorder: Recorder, log: Log, session: Session) -> None:
    """Store what the log has gained since it was last read, and note how far that is."""
    heard_to, off_until = session.heard_to.get(log.path, 0), session.off_until.get(log.path, 0)
    size = extent_of(log).size
    earliest = max(min(off_until, size), size - MAX_CATCH_UP_BYTES)
    heard_to = min(heard_to, size)

    def read_from(offset: int) -> tuple[int, list[Happening], dict[str, ToolUse]]:
        start, under_way = max(earliest, offset), dict[str, ToolUse]()
        return start, list(happenings(log, start, under_way)), under_way

    found: list[Happening] = []
    if heard_to and session.was_between_calls:
        start, found, under_way = read_from(heard_to - SHORT_OVERLAP_BYTES)
    if session.last_heard_id not in map(_id_of, found) or Rewound("") in found:
        offset = heard_to - OVERLAP_BYTES if heard_to else size - FIRST_CATCH_UP_BYTES
        start, found, under_way = read_from(offset)
    if Rewound("") in found and start > earliest:
        start, found, under_way = read_from(earliest)
    ids = list(map(_id_of, found))
    heard = ids.index(session.last_heard_id) if session.last_heard_id in ids else 0
    del found[:heard]
    calls = [id(each) for each in found if isinstance(each, Ran)]
    passed_over = set(calls[:-MAX_CAUGHT_UP_CALLS])
    found = [each for each in found if id(each) not in passed_over]
    del found[: -MAX_CAUGHT_UP_WORDS - MAX_CAUGHT_UP_CALLS]
    changes = Changes(recorder.context)
    with writing.reading(recorder.context) as tx:
        Alignment(recorder, changes, is_tail=bool(start or heard)).plan(tx, found)
    changes.commit()
    with editing_session(recorder.context, session.session_id) as session:
        session.heard_to = {log.path: size}
        session.was_between_calls = not under_way
        session.last_heard_id = next(filter(None, reversed(ids)), "")


def _id_of(found: Happening) -> str | None:
    if isinstance(found, Said):
        return f"{found.kind} {found.log_id}" if found.log_id else None
    return found.use.id if isinstance(found, Ran) else None


class Changes:
    """What is planned, for any number of sessions, and not yet stored."""

    def __init__(self, context: Context, *, dry_run: bool = False) -> None:
        self.context, self._dry_run = context, dry_run
        self._steps: list[Entry | Callable[[Tx], None]] = []
        # By project, kind and log id: the session, position and text's hash of each planned entry.
        self.planned: dict[tuple[str, str, str], tuple[str, int, int]] = {}
        self.added: Counter[str] = Counter()
        self.past_limits = 0
        self._first_number: int | None = None

    def add(self, entry: Entry) -> None:
        self._steps.append(entry)
        where = entry.session_id, entry.position, hash(entry.text)
        self.planned[entry.repository, entry.kind, entry.log_id] = where

    def then(self, step: Callable[[Tx], None]) -> None:
        self._steps.append(step)

    def __len__(self) -> int:
        return len(self._steps)

    def commit(self) -> None:
        steps, self._steps = self._steps, []
        if self._dry_run:
            self.added.update(step.kind for step in steps if isinstance(step, Entry))
        elif steps:
            with writing.writing(self.context) as tx:
                self._store(tx, steps)
        if not self._dry_run or len(self.planned) > _MAX_REMEMBERED_ENTRIES:
            self.planned.clear()

    def _store(self, tx: Tx, steps: list[Entry | Callable[[Tx], None]]) -> None:
        if self._first_number is None:
            self._first_number = 1 + (tx.value("SELECT max(number) FROM journal_entries") or 0)
        # Read afresh, since something may have been erased since the planning.
        repositories = {step.repository for step in steps if isinstance(step, Entry)}
        state_dir = self.context.settings.state_dir
        erasures = {each: retention.erasures_of(state_dir, each) for each in repositories}
        for step in steps:
            if not isinstance(step, Entry):
                step(tx)
            elif not erasures[step.repository].cover(step, is_from_log=True):
                self.added[step.kind] += store.add(tx, step)
        for repository in repositories:
            retention.remember_bounds(self.context, repository)
            bounds = retention.remembered_bounds(state_dir, repository)
            while bounds.room_for_calls(tx) < 0 and (
                gone := retention.prune(self.context, tx, repository)
            ):
                ours = sum(number >= self._first_number for number in gone)
                self.added["command"] -= ours
                self.past_limits += ours


class _Line(Struct):
    """One thing in the log, and the stored entry that stands for it, if any does."""

    entry: Entry
    stored: Entry | None = None
    sent_as: str = ""


class Alignment:
    """Plans the changes that one log calls for. It is given the log's parts in order."""

    def __init__(self, recorder: Recorder, changes: Changes, *, is_tail: bool = False) -> None:
        self._recorder, self._changes = recorder, changes
        self._context = recorder.context
        self._session = recorder.repository, recorder.session_id
        self._is_tail = is_tail
        # The position, and the time, of the last thing that was dealt with.
        self._position: int | None = None
        self._at_s = 0.0
        self._fork: Entry | None = None
        # The keys of what the hooks heard and the log has now accounted for.
        self._matched: set[str] = set()
        self._plan: list[store.PlanLine] = []

    @cached_property
    def _erasures(self) -> Erasures:
        return retention.erasures_of(self._context.settings.state_dir, self._recorder.repository)

    @cached_property
    def _bounds(self) -> retention.Bounds:
        return retention.bounds_of(self._context, self._recorder.repository)

    def plan(self, tx: Tx, found: Iterable[Happening]) -> None:
        lines: dict[object, _Line | Talk] = {}
        for number, each in enumerate(found):
            if isinstance(each, Said | Ran):
                name = (each.kind, each.log_id or number) if isinstance(each, Said) else each.use.id
                if line := self._line(tx, each):
                    lines[name] = line  # Of two tellings, the later is the fuller.
            elif isinstance(each, PlanChange):
                self._plan = writing.changed_plan(self._plan, each)
            else:
                lines[number] = each
        self._match_by_text(tx, list(lines.values()))
        self._place(tx, list(lines.values()))

    def finish(self, tx: Tx) -> None:
        """Give a session that no hook has seen its last todo list."""
        if self._plan and not store.find(tx, (*self._session, "plan", "")):
            items = (PlanItem(**asdict(line)) for line in self._plan)
            entry = self._recorder.plan(
                PlanChange(items=tuple(items), is_whole=True), self._at_s, ""
            )
            if not (self._has_expired(is_call=False) or self._erasures.cover(entry)):
                self._changes.add(entry.at_position(max(entry.at_ms, self._position or 0)))

    def _line(self, tx: Tx, found: Said | Ran) -> _Line | None:
        """None if it is not to be kept. Texts are blanked only if they are new, as that is slow."""
        kind: str
        if isinstance(found, Said):
            kind, log_id, at = found.kind, found.log_id, found.at
        else:
            kind, log_id, at = "command", found.use.id, found.end.at or found.use.at
        self._at_s = epoch_s(at) or self._at_s
        if log_id and (stored := store.find_logged(tx, *self._session, kind, printable(log_id))):
            return _Line(stored, stored)
        if self._at_s and self._has_expired(is_call=kind == "command"):
            self._changes.past_limits += 1
            return None
        if isinstance(found, Said):
            line = _Line(self._recorder.said(found, self._at_s), sent_as=found.sent_as)
        else:
            call = logged_call(found.use, found.end, self._recorder.session_id)
            call.output, call.was_caught_up = text_of(found.end.output), True
            call.ended_at_epoch_s = self._at_s
            line = _Line(self._recorder.call(call, found.end.branch))
        if not line.entry.text or self._erasures.cover(line.entry, is_from_log=True):
            return None
        return line

    def _has_expired(self, *, is_call: bool) -> bool:
        at_ms = milliseconds(self._at_s)
        return self._bounds.has_expired(at_ms, self._context.clock(), is_call=is_call)

    def _match_by_text(self, tx: Tx, lines: list[_Line | Talk]) -> None:
        """Pair what is new to us with what a hook heard, and drop what nobody typed."""
        new = [line for line in lines if isinstance(line, _Line) and not line.stored]
        untyped = [line.text for line in lines if isinstance(line, NotTyped) and line.text]
        kinds = {line.entry.kind for line in new} | ({"prompt"} if untyped else set())
        heard: dict[tuple[str, str], list[Entry]] = defaultdict(list)
        for entry in (entry for kind in kinds for entry in self._unconfirmed(tx, kind)):
            # An earlier release blanked less.
            heard[entry.kind, squeezed(kept(entry.text, 2 * MAX_WORDS_CHARS))].append(entry)
        if not heard:
            return
        for line in new:
            for text in filter(None, (line.entry.text, kept(line.sent_as, MAX_WORDS_CHARS))):
                self._match(line, heard.get((line.entry.kind, squeezed(text)), []))
        rest = [entry for entries in heard.values() for entry in entries]
        for line in (line for line in new if line.entry.kind in ("reply", "summary")):
            alike = (each for each in rest if each.kind == line.entry.kind and not line.stored)
            self._match(line, [each for each in alike if writing.ends_alike(each, line.entry)])
        for text in untyped if any(each.kind == "prompt" for each in rest) else ():
            same = heard.get(("prompt", squeezed(kept(text, MAX_WORDS_CHARS))), [])
            for entry in [each for each in same if each.key not in self._matched][-1:]:
                self._matched.add(entry.key)
                self._changes.then(partial(store.remove, entry=entry))

    def _unconfirmed(self, tx: Tx, kind: str) -> list[Entry]:
        query = f"{store.OF_SESSION} AND log_id = '' ORDER BY number"
        found = store.select(tx, query, *self._session, kind)
        return [each for each in found if not each.is_call or is_made_up(each.key)]

    def _match(self, line: _Line, heard: list[Entry]) -> None:
        """The same words may be said often. They pair off in order, or at a log's end by time."""
        free = [each for each in heard if each.key not in self._matched]
        if line.stored or not free:
            return
        if self._is_tail:
            free.sort(key=lambda each: abs(each.at_ms - line.entry.at_ms))
        line.stored = free[0]
        self._matched.add(line.stored.key)
        self._changes.then(partial(_confirm, heard=line.stored, logged=line.entry))

    def _place(self, tx: Tx, lines: list[_Line | Talk]) -> None:
        """Plan the new entries, each after the one before it and before the next that is stored."""
        limits: list[int | None] = [None]
        for line in reversed(lines):
            is_stored = isinstance(line, _Line) and line.stored
            limits.append(is_stored.position if is_stored else limits[-1])
        if self._position is None and self._is_tail and limits[-1] is None:
            self._position = store.last_position(tx, *self._session)
        fork_before = self._fork = self._fork or self._stored_fork(tx)
        new = [line.entry for line in lines if isinstance(line, _Line) and not line.stored]
        inherited = self._inherited(tx, new)
        for line, limit in zip(lines, reversed(limits), strict=False):
            if isinstance(line, Rewound) and line.log_id:
                self._rewind(tx, printable(line.log_id), limit)
            elif isinstance(line, Rewound) and (cut_s := epoch_s(line.cut_at)):
                self._rewind_cut(tx, milliseconds(cut_s))
            elif isinstance(line, Forked):
                self._fork_from(tx, line)
            elif isinstance(line, _Line) and line.stored:
                self._pass(line.stored)
            elif isinstance(line, _Line) and id(line.entry) not in inherited:
                self._add(tx, line.entry, limit)
        if self._fork and self._fork != fork_before:
            self._changes.then(partial(store.put, entry=self._fork))

    def _pass(self, stored: Entry) -> None:
        """A hook knew nothing of what it had missed, so its entry may have to make way."""
        if self._position is None or stored.position > self._position:
            self._position = stored.position
        elif stored.key in self._matched:
            self._position += 1
            self._changes.then(partial(_move, entry=stored, position=self._position))

    def _add(self, tx: Tx, entry: Entry, limit: int | None) -> None:
        planned = self._changes.planned.get((entry.repository, entry.kind, entry.log_id))
        if entry.log_id and planned and planned[0] == entry.session_id:
            return
        if entry.is_call and self._would_be_crowded_out(tx, entry):
            self._changes.past_limits += 1
            return
        if not entry.at_ms:  # The log does not say when.
            entry = replace(entry, at_ms=milliseconds(self._context.clock()))
        earliest = self._position or 0
        position = max(entry.at_ms, earliest + 1)
        self._position = position if limit is None else max(earliest, min(position, limit - 1))
        self._changes.add(entry.at_position(self._position))

    def _would_be_crowded_out(self, tx: Tx, call: Entry) -> bool:
        if self._bounds.room_for_calls(tx) >= store.size_of(call):
            return False
        query = f"SELECT min(at_ms) FROM journal_entries WHERE repository = ? AND {store.IS_CALL}"
        return bool(call.at_ms <= (tx.value(query, call.repository) or 0))

    def _rewind(self, tx: Tx, log_id: str, limit: int | None) -> None:
        """It runs after what was planned before it, and before anything later is added."""
        if len(self._changes) or writing.standing_prompt(tx, *self._session, log_id):
            repository, session_id = self._session
            self._changes.then(
                lambda tx: writing.withdraw(tx, repository, session_id, log_id, limit)
            )

    def _rewind_cut(self, tx: Tx, cut_ms: int) -> None:
        """Take back what was stored after the log's previous row, and before the cut."""
        if self._position is None and self._is_tail:
            return
        between = f"{store.POSITION} BETWEEN ? AND ? ORDER BY {store.IN_ORDER} LIMIT 1"
        query = f"{store.OF_SESSION} AND NOT is_withdrawn AND {between}"
        arguments = *self._session, "prompt", (self._position or 0) + 1, cut_ms
        for first in store.select(tx, query, *arguments):
            self._changes.then(partial(writing.withdraw_from, first=first, before=cut_ms))

    def _stored_fork(self, tx: Tx) -> Entry | None:
        query = f"{store.OF_SESSION} LIMIT 1"
        return next(iter(store.select(tx, query, *self._session, "fork")), None)

    def _inherited(self, tx: Tx, new: list[Entry]) -> set[int]:
        """The `id` of each that is a copy. Only the same words show that this is a fork."""
        spoken = [entry for entry in new if entry.kind in store.SPOKEN_KINDS]
        for entry in spoken:
            for session_id, position, text in self._originals(tx, entry):
                if text == hash(entry.text):
                    self._inherit(session_id, position, entry.at_ms / 1000)
        return {id(entry) for entry in new if self._fork and self._originals(tx, entry)}

    def _originals(self, tx: Tx, entry: Entry) -> list[tuple[str, int, int]]:
        """Other sessions' entries with the same log id, as `Changes.planned` gives them."""
        if not entry.log_id:
            return []
        name = entry.repository, entry.kind, entry.log_id
        stored = store.select(tx, "repository = ? AND +kind = ? AND log_id = ?", *name)
        found = [(each.session_id, each.position, hash(each.text)) for each in stored]
        found += filter(None, [self._changes.planned.get(name)])
        return [each for each in found if each[0] != entry.session_id]

    def _fork_from(self, tx: Tx, forked: Forked) -> None:
        at_s = epoch_s(forked.at) or self._context.clock()
        parent = self._recorder.repository, printable(forked.parent_id)
        until, log_id = milliseconds(at_s), printable(forked.before_log_id)
        if log_id and (left_behind := store.find_logged(tx, *parent, "prompt", log_id)):
            until = left_behind.position - 1
        elif log_id and (planned := self._changes.planned.get((parent[0], "prompt", log_id))):
            until = planned[1] - 1
        if not self._fork and not self._erasures.cover(self._recorder.fork("", 0, at_s)):
            self._inherit(parent[1], until, at_s)

    def _inherit(self, parent_id: str, until: int, at_s: float) -> None:
        """Of several ancestors, the one with the latest copied entry is the parent."""
        if self._fork is None or until > int(self._fork.details):
            self._fork = self._recorder.fork(parent_id, until, at_s)


def _move(tx: Tx, entry: Entry, position: int) -> None:
    if stored := store.find(tx, store.identity_of(entry)):
        store.amend(tx, stored, shift_ms=position - stored.at_ms)


def _confirm(tx: Tx, heard: Entry, logged: Entry) -> None:
    """Give an entry its id in the log, and the log's words where those are more surely right."""
    stored = store.find(tx, store.identity_of(heard))
    if stored is None:
        return
    is_scripted = stored.is_scripted or logged.is_scripted
    if squeezed(stored.text) == squeezed(logged.text) or stored.is_withdrawn:
        store.amend(tx, stored, log_id=logged.log_id, is_scripted=is_scripted)
    else:
        better = replace(stored, text=logged.text, log_id=logged.log_id, is_scripted=is_scripted)
        store.put(tx, better.weighed())

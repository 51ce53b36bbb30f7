"""Brings the journal into line with a host's log. It serves the hooks and the importer alike.

A hook stores words at once, and mostly without the id that the log will give them. So each thing in
the log is looked for in turn: by its id in the session; by its text among what the hooks heard,
which then gets that id; and by its id in another session, which makes this one a fork. Only what
is found nowhere is added, between its neighbours.

Changes are planned in a read, and then stored in one short write, so hooks never wait for long.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property, partial

from msgspec import Struct
from msgspec.structs import replace

from lifeloop.core.clock import milliseconds
from lifeloop.core.context import Context
from lifeloop.hosts.conversation import Forked, NotTyped, PlanChange, Rewound, Said, Talk
from lifeloop.hosts.log_contract import ToolEnd, ToolUse, epoch_s, logged_call, text_of
from lifeloop.journal import retention, store, writing
from lifeloop.journal.recording import MAX_WORDS_CHARS, Recorder, is_made_up, kept
from lifeloop.journal.retention import squeezed
from lifeloop.journal.store import Entry
from lifeloop.storage.sql.transaction import Tx
from lifeloop_protocol.errors import printable

_MAX_REMEMBERED_ENTRIES = 100_000


class EndedCall(Struct, gc=False):
    """A shell call that has ended."""

    use: ToolUse
    end: ToolEnd


LogItem = Talk | EndedCall


def name_in_log(item: LogItem) -> str | None:
    """What tells it from all else in its log, if it has an id there."""
    if isinstance(item, Said):
        return f"{item.kind} {item.log_id}" if item.log_id else None
    return item.use.id if isinstance(item, EndedCall) else None


class Changes:
    """What is planned, for any number of sessions, and not yet stored."""

    def __init__(self, context: Context, *, dry_run: bool = False) -> None:
        self._context, self._dry_run = context, dry_run
        # Each is an entry to add, or some other change to make.
        self.steps: list[Entry | Callable[[Tx], None]] = []
        # By project, kind and log id: the session, position and text's hash of each planned entry.
        self.planned: dict[tuple[str, str, str], tuple[str, int, int]] = {}
        self.added: Counter[str] = Counter()
        self.past_limits = 0
        self._first_number = 0

    def add(self, entry: Entry) -> None:
        self.steps.append(entry)
        where = entry.session_id, entry.position, hash(entry.text)
        self.planned[entry.repository, entry.kind, entry.log_id] = where

    def commit(self) -> None:
        if self._dry_run:
            self.added.update(step.kind for step in self.steps if isinstance(step, Entry))
        elif self.steps:
            with writing.writing(self._context) as tx:
                self._store(tx)
        self.steps.clear()
        if not self._dry_run or len(self.planned) > _MAX_REMEMBERED_ENTRIES:
            self.planned.clear()

    def _store(self, tx: Tx) -> None:
        context, state_dir = self._context, self._context.settings.state_dir
        if not self._first_number:
            self._first_number = 1 + (tx.value("SELECT max(number) FROM journal_entries") or 0)
        # Read afresh, since something may have been erased since the planning.
        repositories = {step.repository for step in self.steps if isinstance(step, Entry)}
        erasures = {each: retention.erasures_of(state_dir, each) for each in repositories}
        new: list[Entry] = []
        for step in self.steps:
            if not isinstance(step, Entry):
                self._add_all(tx, new)
                step(tx)
            elif not erasures[step.repository].cover_logged(step):
                new.append(step)
        self._add_all(tx, new)
        for repository in repositories:
            retention.remember_bounds(context, repository)
            bounds = retention.remembered_bounds(state_dir, repository)
            while bounds.room_for_calls(tx) < 0 and (gone := retention.prune(context, tx, bounds)):
                ours = sum(number >= self._first_number for number in gone)
                self.added["command"] -= ours
                self.past_limits += ours

    def _add_all(self, tx: Tx, new: list[Entry]) -> None:
        """Store these, and empty the list."""
        for entry in store.add_all(tx, new):
            self.added[entry.kind] += 1
            _end_pins(tx, entry)
        new.clear()


class _Line(Struct):
    """One thing in the log, and the stored entry that stands for it, if any does."""

    entry: Entry
    stored: Entry | None = None
    sent_as: str = ""


class Alignment:
    """Plans the changes that one log calls for. It is given the log's parts in order."""

    def __init__(self, recorder: Recorder, changes: Changes, *, is_tail: bool = False) -> None:
        self._recorder, self._changes, self._is_tail = recorder, changes, is_tail
        self._context, self._session = recorder.context, (recorder.repository, recorder.session_id)
        self._bounds = retention.bounds_of(self._context, recorder.repository)
        # The position, and the time, of the last thing that was dealt with.
        self._position, self._at_s = 0, 0.0
        self._fork: Entry | None = None
        # The keys of what the hooks heard and the log has now accounted for.
        self._matched: set[str] = set()
        self._plan = PlanChange(items=(), is_whole=True)

    @cached_property
    def _erasures(self) -> retention.Erasures:
        return retention.erasures_of(self._context.settings.state_dir, self._recorder.repository)

    def plan(self, tx: Tx, items: Iterable[LogItem]) -> None:
        lines: dict[object, _Line | Talk] = {}
        for number, item in enumerate(items):
            if isinstance(item, PlanChange):
                self._plan = writing.changed_plan(self._plan.items, item)
            elif not isinstance(item, Said | EndedCall):
                lines[number] = item
            elif line := self._line(tx, item):
                lines[name_in_log(item) or number] = line  # Of two tellings, the later is fuller.
        self._match_by_text(tx, list(lines.values()))
        self._place(tx, list(lines.values()))

    def finish(self, tx: Tx) -> None:
        """Give a session that no hook has seen its last todo list."""
        if self._plan.items and not store.find(tx, *self._session, "plan", ""):
            entry = self._recorder.plan(self._plan, self._at_s, "")
            if not (self._has_expired("plan") or self._erasures.cover_logged(entry)):
                self._changes.add(entry.at_position(max(entry.at_ms, self._position)))

    def _line(self, tx: Tx, item: Said | EndedCall) -> _Line | None:
        """None if it is not to be kept. Texts are blanked only if they are new, as that is slow."""
        kind: str
        if isinstance(item, Said):
            kind, log_id, at = item.kind, item.log_id, item.at
        else:
            kind, log_id, at = "command", item.use.id, item.end.at or item.use.at
        self._at_s = epoch_s(at) or self._at_s
        if log_id and (stored := store.find_logged(tx, *self._session, kind, printable(log_id))):
            return _Line(stored, stored)
        if self._at_s and self._has_expired(kind):
            self._changes.past_limits += 1
            return None
        if isinstance(item, Said):
            line = _Line(self._recorder.said(item, self._at_s), sent_as=item.sent_as)
        else:
            call = logged_call(item.use, item.end, self._recorder.session_id)
            call.output, call.was_caught_up = text_of(item.end.output), True
            call.ended_at_epoch_s = self._at_s
            line = _Line(self._recorder.call(call, item.end.branch))
        return line if line.entry.text and not self._erasures.cover_logged(line.entry) else None

    def _has_expired(self, kind: str) -> bool:
        return self._bounds.has_expired(kind, milliseconds(self._at_s), self._context.clock())

    def _match_by_text(self, tx: Tx, lines: list[_Line | Talk]) -> None:
        """Pair what is new to us with what a hook heard, and drop what nobody typed."""
        new = [line for line in lines if isinstance(line, _Line) and not line.stored]
        untyped = [line.text for line in lines if isinstance(line, NotTyped) and line.text]
        # By kind, and then by text, what the hooks heard and no log has accounted for.
        heard: dict[str, dict[str, list[Entry]]] = defaultdict(dict)
        for kind in {line.entry.kind for line in new} | ({"prompt"} if untyped else set()):
            query = f"{store.OF_SESSION} AND log_id = '' ORDER BY number"
            for entry in store.select(tx, query, *self._session, kind):
                if not entry.is_call or is_made_up(entry.key):
                    # An earlier release blanked less.
                    text = squeezed(kept(entry.text, 2 * MAX_WORDS_CHARS))
                    heard[kind].setdefault(text, []).append(entry)
        new = [line for line in new if line.entry.kind in heard]
        for line in new:
            for text in filter(None, (line.entry.text, kept(line.sent_as, MAX_WORDS_CHARS))):
                self._match(line, heard[line.entry.kind].get(squeezed(text), []))
        for line in new:
            if line.entry.kind in ("reply", "summary") and not line.stored:
                others = (each for same in heard[line.entry.kind].values() for each in same)
                self._match(line, [each for each in others if writing.ends_alike(each, line.entry)])
        for text in untyped if "prompt" in heard else ():
            same = heard["prompt"].get(squeezed(kept(text, MAX_WORDS_CHARS)), [])
            for entry in [each for each in same if each.key not in self._matched][-1:]:
                self._matched.add(entry.key)
                self._changes.steps.append(partial(store.remove, entry=entry))

    def _match(self, line: _Line, heard: list[Entry]) -> None:
        """The same words may be said often. They pair off in order, or at a log's end by time."""
        free = [each for each in heard if each.key not in self._matched]
        if line.stored or not free:
            return
        if self._is_tail:
            free.sort(key=lambda each: abs(each.at_ms - line.entry.at_ms))
        line.stored = free[0]
        self._matched.add(line.stored.key)
        self._changes.steps.append(partial(_confirm, heard=line.stored, logged=line.entry))

    def _place(self, tx: Tx, lines: list[_Line | Talk]) -> None:
        """Plan the new entries, each after the one before it and before the next that is stored."""
        limits = [store.END_OF_TIME_MS]
        for line in reversed(lines):
            stored = isinstance(line, _Line) and line.stored
            limits.append(stored.position if stored else limits[-1])
        if self._is_tail and limits[-1] == store.END_OF_TIME_MS:
            self._position = store.last_position(tx, *self._session)
        fork_before = self._fork = self._fork or store.find(tx, *self._session, "fork", "")
        self._notice_copies(tx, lines)
        for line, limit in zip(lines, reversed(limits), strict=False):
            if isinstance(line, Rewound):
                self._rewind(tx, line, limit)
            elif isinstance(line, Forked):
                self._fork_from(tx, line)
            elif isinstance(line, _Line) and line.stored:
                self._pass(line.stored)
            elif isinstance(line, _Line) and not (self._fork and self._originals(tx, line.entry)):
                self._add(tx, line.entry, limit)
        if self._fork and self._fork != fork_before:
            self._changes.steps.append(partial(store.put, entry=self._fork))

    def _pass(self, stored: Entry) -> None:
        """A hook knew nothing of what it had missed, so its entry may have to make way."""
        if stored.position > self._position:
            self._position = stored.position
        elif stored.key in self._matched:
            self._position += 1
            self._changes.steps.append(partial(_move, entry=stored, position=self._position))

    def _add(self, tx: Tx, entry: Entry, limit: int) -> None:
        planned = self._changes.planned.get((entry.repository, entry.kind, entry.log_id))
        if entry.log_id and planned and planned[0] == entry.session_id:
            return
        if entry.is_call and self._bounds.would_crowd_out(tx, entry):
            self._changes.past_limits += 1
            return
        if not entry.at_ms:  # The log does not say when.
            entry = replace(entry, at_ms=milliseconds(self._context.clock()))
        position = max(entry.at_ms, self._position + 1)
        self._position = max(self._position, min(position, limit - 1))
        self._changes.add(entry.at_position(self._position))

    def _rewind(self, tx: Tx, rewound: Rewound, limit: int) -> None:
        """Its step runs after what was planned before it, and before anything later is added."""
        steps, log_id = self._changes.steps, printable(rewound.log_id)
        cut_ms = milliseconds(epoch_s(rewound.cut_at) or 0)
        if log_id and (steps or writing.standing_prompt(tx, *self._session, log_id)):
            steps.append(lambda tx: writing.withdraw(tx, *self._session, log_id, limit))
        elif cut_ms and (self._position or not self._is_tail):
            # What was cut from the log was stored after the log's previous row.
            query = f"{store.OF_SESSION} AND NOT is_withdrawn AND {store.POSITION} BETWEEN ? AND ?"
            arguments = *self._session, "prompt", self._position + 1, cut_ms
            if first := store.first(tx, f"{query} ORDER BY {store.IN_ORDER}", *arguments):
                steps.append(partial(writing.withdraw_from, first=first, before=cut_ms))

    def _notice_copies(self, tx: Tx, lines: list[_Line | Talk]) -> None:
        """Only another session's words, under the same id, show that this one is its fork."""
        for entry in (line.entry for line in lines if isinstance(line, _Line) and not line.stored):
            originals = self._originals(tx, entry) if entry.kind in store.SPOKEN_KINDS else ()
            for session_id, position, text in originals:
                # Of several ancestors, the one with the latest copied entry is the parent.
                is_latest = self._fork is None or position > int(self._fork.details)
                if is_latest and text == hash(entry.text):
                    self._fork = self._recorder.fork(session_id, position, entry.at_ms / 1000)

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
        repository, parent_id = self._recorder.repository, printable(forked.parent_id)
        until, log_id = milliseconds(at_s), printable(forked.before_log_id)
        if log_id and (left := store.find_logged(tx, repository, parent_id, "prompt", log_id)):
            until = left.position - 1
        elif log_id and (planned := self._changes.planned.get((repository, "prompt", log_id))):
            until = planned[1] - 1
        fork = self._recorder.fork(parent_id, until, at_s)
        if not (self._fork or self._erasures.cover_logged(fork)):
            self._fork = fork


def _end_pins(tx: Tx, new: Entry) -> None:
    """Logs are read in any order, so a `forget:` may be stored before the pin that it names."""
    for pin in store.pins_ended_by(tx, new):
        store.unpin(tx, pin)
    if new.pinned:
        query = f"repository = ? AND {store.POSITION} >= ? AND {store.IS_USERS} AND text LIKE ?"
        later = store.select(tx, query, new.repository, new.at_ms, "%forget%")
        if any(new in store.pins_ended_by(tx, each) for each in later):
            store.unpin(tx, new)


def _move(tx: Tx, entry: Entry, position: int) -> None:
    if stored := store.find(tx, *entry.identity):
        store.amend(tx, stored, shift_ms=position - stored.at_ms)


def _confirm(tx: Tx, heard: Entry, logged: Entry) -> None:
    """Give an entry its id in the log, and the log's words where those are more surely right."""
    if stored := store.find(tx, *heard.identity):
        is_scripted = stored.is_scripted or logged.is_scripted
        stored = store.amend(tx, stored, log_id=logged.log_id, is_scripted=is_scripted)
        if squeezed(stored.text) != squeezed(logged.text) and not stored.is_withdrawn:
            store.put(tx, replace(stored, text=logged.text).weighed())

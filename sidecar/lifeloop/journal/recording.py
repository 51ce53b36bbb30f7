"""Makes entries, for hooks, logs, `lifeloop run` and `journal.record` alike.

Invariant: each text has its secrets blanked here, and is cut to what is kept of it.
"""

import os
import re

from msgspec.structs import replace

from lifeloop.core.clock import milliseconds
from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Move
from lifeloop.formats.secrets import blanked_ends
from lifeloop.hosts.conversation import PlanChange, PlanItem, Said
from lifeloop.journal import retention, store, writing
from lifeloop.journal.store import Entry
from lifeloop.journal.writing import Write
from lifeloop.project.git_layout import head_of
from lifeloop.project.locate import Project
from lifeloop.shell.call import Call
from lifeloop.shell.checks import verdict_of
from lifeloop.shell.outputs import without_colours
from lifeloop.system.paths import normpath, spelled
from lifeloop_protocol.errors import printable
from lifeloop_protocol.journal import EntryKind

MAX_WORDS_CHARS = 16_000
_MAX_QUESTION_CHARS = 1000
MAX_COMMAND_CHARS = 4096
_MAX_OUTPUT_CHARS = 2000
_MAX_PLAN_ITEM_CHARS = 500


def is_made_up(key: str) -> bool:
    """Whether it stands in for an id that the host did not give."""
    return bool(re.fullmatch(r"[0-9a-f]{16}( \d+)?", key))


class Recorder:
    """Makes entries of what one session did in a checkout, and stores them."""

    def __init__(
        self,
        context: Context,
        project: Project,
        session_id: str,
        *,
        is_scripted: bool = False,
        is_past: bool = False,
        move: Move | None = None,
    ) -> None:
        """What `is_past` was not on today's commit. `move` leads from the paths of its time."""
        self.context = context
        self.repository = printable(project.repository)
        self.session_id = printable(session_id)
        self._checkout = printable(project.checkout)
        self._is_scripted = int(is_scripted)
        self._head = ("", "") if is_past else head_of(project.checkout)
        self._move = move

    def said(self, said: Said, at_s: float) -> Entry:
        text = said.text
        if said.kind == "edit":
            text = self._present(normpath(spelled(text))).removeprefix(f"{self._checkout}/")
        entry = self._entry(said.kind, said.key or said.log_id or None, at_s, said.branch)
        return replace(
            entry,
            text=kept(text, MAX_WORDS_CHARS),
            output=kept(said.question, _MAX_QUESTION_CHARS),
            log_id="" if is_made_up(said.log_id) else printable(said.log_id),
            commit_id=entry.commit_id or printable(said.commit),
        ).weighed()

    def plan(self, change: PlanChange, at_s: float, key: str | None = None) -> Entry:
        return writing.with_plan(self._entry("plan", key, at_s), [], _blanked(change))

    def call(self, call: Call, branch: str = "") -> Entry:
        """A run comes with its secrets blanked, since its record must name the whole command."""
        command = kept(call.command, MAX_COMMAND_CHARS)
        rest = replace(call, call_id="", session_id="", checkout="", output="", is_run=False)
        if call.is_run:
            entry = self._entry("run", call.call_id, call.at_s)
            return replace(entry, text=command, output=call.output, details=store.encoded(rest))
        rest.command, rest.ended_at_epoch_s = "", None
        rest.cwd = call.cwd and self._present(call.cwd)
        rest.verdict = verdict_of(call, command, rest.cwd or self._checkout)
        entry = self._entry("command", call.call_id or None, call.at_s, branch)
        return replace(
            entry,
            text=command,
            output=kept(without_colours(call.output), _MAX_OUTPUT_CHARS),
            weight=1 if rest.verdict or rest.is_check else 0,
            details=store.encoded(rest),
            log_id="" if is_made_up(entry.key) else entry.key,
        )

    def fork(self, parent_id: str, until: int, at_s: float) -> Entry:
        """The session inherits its parent's entries up to a position."""
        return replace(self._entry("fork", "", at_s), text=parent_id, details=str(until))

    def pin(self, text: str, at_s: float) -> Entry:
        return replace(self._entry("pin", None, at_s), text=kept(text, MAX_WORDS_CHARS))

    def _present(self, path: str) -> str:
        return self._move.place(printable(path)) if self._move else printable(path)

    def _entry(self, kind: EntryKind, key: str | None, at_s: float, branch: str = "") -> Entry:
        """An entry that has no text yet. Without a key, it gets one that is made up."""
        key = os.urandom(8).hex() if key is None else printable(key)
        branch, commit = self._head if branch in ("", "HEAD", self._head[0]) else (branch, "")
        place = self.repository, self.session_id, kind, key, self._checkout, milliseconds(at_s)
        return Entry(
            *place, "", branch=printable(branch), commit_id=commit, is_scripted=self._is_scripted
        )

    def record(self, *entries: Entry, rewound_to: str | None = None) -> None:
        """Store the entries in one commit, now or as soon as can be."""
        self.write(Write(list(entries), rewound_to=rewound_to))

    def change_plan(self, change: PlanChange, at_s: float) -> None:
        """Bring the one plan that a session's hooks keep up to date."""
        self.write(Write([self._entry("plan", "", at_s)], plan_change=_blanked(change)))

    def write(self, write: Write) -> None:
        retention.remember_bounds(self.context, self.repository)
        writing.write_or_wait(self.context, write)

    def retract_stop_reason(self, turn_began_with: str) -> None:
        """Remove a prompt that came after the one which began the turn: a hook wrote it."""
        if not store.database(self.context).exists():
            return
        with writing.reading(self.context) as tx:
            query = f"{store.OF_SESSION} ORDER BY {store.LAST_FIRST} LIMIT 2"
            latest = store.select(tx, query, self.repository, self.session_id, "prompt")
        typed = kept(turn_began_with, MAX_WORDS_CHARS)
        if [entry.text == typed for entry in latest] == [False, True]:
            with writing.writing(self.context) as tx:
                store.remove(tx, latest[0])


def kept(text: str, max_chars: int) -> str:
    """As much of a text as is kept. SQLite can store no half of a surrogate pair."""
    return text and blanked_ends(text, max_chars).encode(errors="replace").decode()


def _blanked(change: PlanChange) -> PlanChange:
    def blanked(item: PlanItem) -> PlanItem:
        text = item.text and kept(item.text, _MAX_PLAN_ITEM_CHARS)
        return replace(item, item_id=printable(item.item_id), text=text)

    return replace(change, items=tuple(map(blanked, change.items)))

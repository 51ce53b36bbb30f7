"""The one way into the journal, for hooks, `lifeloop run` and `journal.record` alike.

Invariant: each text has its secrets blanked here, and is cut to what is kept of it.
"""

import os

import msgspec
from msgspec.structs import replace

from lifeloop.core.clock import milliseconds
from lifeloop.core.context import Context
from lifeloop.formats.secrets import blanked_ends
from lifeloop.hosts.hook_contract import PlanChange
from lifeloop.journal import store
from lifeloop.journal.store import Entry, PlanLine
from lifeloop.journal.wording import weight_of
from lifeloop.project.locate import Project
from lifeloop.shell.call import Call
from lifeloop.shell.checks import verdict_of
from lifeloop.storage.sql.transaction import Tx
from lifeloop_protocol.errors import printable
from lifeloop_protocol.journal import EntryKind

MAX_PROMPT_CHARS = 16_000
MAX_COMMAND_CHARS = 4096
MAX_OUTPUT_CHARS = 2000
MAX_PLAN_LINES = 200
MAX_PLAN_LINE_CHARS = 500


class Recorder:
    """Makes entries of what one session did in a checkout, and stores them."""

    def __init__(self, context: Context, project: Project, session_id: str) -> None:
        self._context = context
        self._repository = printable(project.repository)
        self._checkout = printable(project.checkout)
        self._session_id = printable(session_id)

    def prompt(self, text: str, at_s: float, key: str | None = None) -> Entry:
        kept = _kept(text, MAX_PROMPT_CHARS)
        return replace(self._entry("prompt", key, at_s, kept), weight=weight_of(kept))

    def plan(self, lines: list[PlanLine], at_s: float, key: str | None = None) -> Entry:
        # Past the limit, what is finished goes first.
        by_need = sorted(lines, key=lambda line: line.status in ("completed", "cancelled"))
        needed = set(by_need[:MAX_PLAN_LINES])
        lines = [
            replace(line, text=_kept(line.text, MAX_PLAN_LINE_CHARS))
            for line in lines
            if line in needed
        ]
        text = "\n".join(f"[{line.status}] {line.text}" for line in lines)
        return replace(self._entry("plan", key, at_s, text), details=_encoded(lines))

    def call(self, call: Call) -> Entry:
        """A run comes with its secrets blanked, since its record must name the whole command."""
        command = _kept(call.command, MAX_COMMAND_CHARS)
        rest = replace(call, call_id="", session_id="", checkout="", output="", is_run=False)
        if call.is_run:
            entry = self._entry("run", call.call_id, call.at_s, command)
            return replace(entry, output=call.output, details=_encoded(rest))
        rest.command, rest.ended_at_epoch_s = "", None
        rest.cwd = call.cwd and printable(call.cwd)
        rest.verdict = verdict_of(call, command, rest.cwd or self._checkout)
        return replace(
            self._entry("command", call.call_id or None, call.at_s, command),
            output=_kept(call.output, MAX_OUTPUT_CHARS),
            weight=1 if rest.verdict else 0,
            details=_encoded(rest),
        )

    def _entry(self, kind: EntryKind, key: str | None, at_s: float, text: str) -> Entry:
        key = os.urandom(8).hex() if key is None else printable(key)
        at_ms = milliseconds(at_s)
        return Entry(self._repository, self._session_id, kind, key, self._checkout, at_ms, text)

    def record(self, *entries: Entry, overwrite: bool = True) -> None:
        """Store the entries in one commit. Without `overwrite`, those that are known stay."""
        with store.database(self._context).write("") as tx:
            for entry in entries:
                if overwrite or not store.find(tx, store.identity_of(entry)):
                    self._put(tx, entry)

    def _put(self, tx: Tx, entry: Entry) -> None:
        store.put(tx, entry)
        store.tidy(self._context, tx)

    def change_plan(self, change: PlanChange, at_s: float) -> None:
        """Bring the one plan that a session's hooks keep up to date."""
        with store.database(self._context).write("") as tx:
            identity = self._repository, self._session_id, "plan", ""
            earlier = None if change.is_whole else store.find(tx, identity)
            lines = {line.item_id: line for line in earlier.plan_lines()} if earlier else {}
            for item in change.items:
                item_id = printable(item.item_id)
                old = lines.get(item_id) or PlanLine(item_id, "", "pending")
                # An update to an item that was never seen says nothing.
                if text := old.text if item.text is None else item.text:
                    lines[item_id] = PlanLine(item_id, text, item.status or old.status)
            self._put(tx, self.plan(list(lines.values()), at_s, key=""))

    def retract_stop_reason(self, turn_began_with: str) -> None:
        """Remove a prompt that came after the one which began the turn: a hook wrote it."""
        journal = store.database(self._context)
        if not journal.exists():
            return
        with journal.read() as tx:
            query = f"{store.OF_SESSION} ORDER BY {store.NEWEST_FIRST} LIMIT 2"
            latest = store.select(tx, query, self._repository, self._session_id, "prompt")
        typed = _kept(turn_began_with, MAX_PROMPT_CHARS)
        if [entry.text == typed for entry in latest] == [False, True]:
            with journal.write("") as tx:
                store.remove(tx, latest[0])


def _kept(text: str, max_chars: int) -> str:
    """As much of a text as is kept. SQLite can store no half of a surrogate pair."""
    return blanked_ends(text, max_chars).encode(errors="replace").decode()


def _encoded(details: object) -> str:
    return msgspec.json.encode(details).decode()

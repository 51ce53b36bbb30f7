"""What the hooks write into the journal. Each event pays for what this file imports."""

import os

from lifeloop.core.clock import milliseconds
from lifeloop.core.context import Context
from lifeloop.formats.secrets import blanked_ends
from lifeloop.hosts.hook_contract import PlanChange, ShellCall
from lifeloop.journal import details, store
from lifeloop.journal.details import CommandDetails, PlanLine
from lifeloop.journal.store import Entry, EntryKind
from lifeloop.project.locate import Project
from lifeloop_protocol.errors import printable

MAX_PROMPT_CHARS = 16_000
MAX_COMMAND_CHARS = 4096
MAX_OUTPUT_CHARS = 2000
MAX_PLAN_LINES = 200
MAX_PLAN_LINE_CHARS = 500

# A line with none of these runs no check, and is not parsed.
_CHECK_HINTS = (
    *("test", "check", "lint", "spec", "verify", "build", "make", "tox", "nox", "mypy", "pyright"),
    *("flake8", "tsc", "jest", "mocha", "clippy", "vet", "unit", "pre-commit", "bats", "rubocop"),
)


def record_prompt(context: Context, project: Project, session_id: str, text: str) -> None:
    if not context.settings.keeps_journal or not text.strip():
        return
    from lifeloop.journal.wording import weight_of

    kept = kept_text(text, MAX_PROMPT_CHARS)
    place = place_of(context, project, session_id, "prompt", os.urandom(8).hex())
    store.save(context, Entry(*place, kept, weight=weight_of(kept)))


def retract_stop_reason(
    context: Context, project: Project, session_id: str, turn_began_with: str
) -> None:
    """Remove a prompt that came after the one which began the turn: a hook wrote it."""
    journal = store.database(context)
    if not (context.settings.keeps_journal and journal.exists()):
        return
    prompts = place_of(context, project, session_id, "prompt", "")[:3]
    with journal.read() as tx:
        query = f"{store.OF_SESSION} ORDER BY at_ms DESC, number DESC LIMIT 2"
        latest = store.select(tx, query, *prompts)
    typed = kept_text(turn_began_with, MAX_PROMPT_CHARS)
    if [entry.text == typed for entry in latest] == [False, True]:
        with journal.write("") as tx:
            store.remove(tx, latest[0])


def record_plan(context: Context, project: Project, session_id: str, change: PlanChange) -> None:
    """Bring the session's one plan up to date."""
    if not context.settings.keeps_journal:
        return
    place = place_of(context, project, session_id, "plan", "")
    with store.database(context).write("") as tx:
        earlier = None if change.is_whole else store.find(tx, place[:4])
        lines = _changed(details.plan_lines(earlier.details) if earlier else [], change)
        text = "\n".join(f"[{line.status}] {line.text}" for line in lines)
        store.put(tx, Entry(*place, text, details=details.encode(lines)))
        store.prune(context, tx)


def _changed(earlier: list[PlanLine], change: PlanChange) -> list[PlanLine]:
    lines = {line.item_id: line for line in earlier}
    for item in change.items:
        item_id = printable(item.item_id)
        old = lines.get(item_id) or PlanLine(item_id, "", "pending")
        text = old.text if item.text is None else kept_text(item.text, MAX_PLAN_LINE_CHARS)
        if text:  # An update to an item that was never seen says nothing.
            lines[item_id] = PlanLine(item_id, text, item.status or old.status)
    # Past the limit, what is finished goes first.
    by_need = sorted(lines.values(), key=lambda line: line.status in ("completed", "cancelled"))
    kept = set(by_need[:MAX_PLAN_LINES])
    return [line for line in lines.values() if line in kept]


def record_command(context: Context, project: Project, session_id: str, call: ShellCall) -> None:
    if not context.settings.keeps_journal:
        return
    command = kept_text(call.command, MAX_COMMAND_CHARS)
    verdict = None
    if any(hint in command for hint in _CHECK_HINTS):
        from lifeloop.journal.verdicts import verdict_of

        verdict = verdict_of(command, call, printable(call.cwd or project.checkout))
    cwd = None if call.cwd is None else printable(call.cwd)
    about = CommandDetails(
        call.outcome, cwd, call.duration_s, call.hid_failure, verdict, call.shell
    )
    place = place_of(context, project, session_id, "command", printable(call.call_id))
    output = kept_text(call.output, MAX_OUTPUT_CHARS)
    weight = 1 if verdict else 0
    store.save(context, Entry(*place, command, output, weight, details.encode(about)))


def place_of(
    context: Context, project: Project, session_id: str, kind: EntryKind, key: str
) -> tuple[str, str, EntryKind, str, str, int]:
    """The first fields of an entry that is made now."""
    repository, checkout = printable(project.repository), printable(project.checkout)
    return repository, printable(session_id), kind, key, checkout, milliseconds(context.clock())


def kept_text(text: str, max_chars: int) -> str:
    """As much of a text as is kept. SQLite can store no half of a surrogate pair."""
    return blanked_ends(text, max_chars).encode(errors="replace").decode()

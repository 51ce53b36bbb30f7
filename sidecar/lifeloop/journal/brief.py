"""Chooses what a brief says of a session. Every query here is bounded, and walks an index."""

from collections.abc import Collection
from functools import cache, partial

from lifeloop.core.brief_contract import OF_EARLIER_SESSION, OF_THIS_SESSION, BriefDraft
from lifeloop.core.clock import iso_time, milliseconds
from lifeloop.core.context import Context
from lifeloop.formats.markdown import code_span
from lifeloop.journal import store
from lifeloop.journal.sessions import read_session
from lifeloop.journal.store import NEWEST_FIRST, OF_SESSION, Entry
from lifeloop.project.locate import Project
from lifeloop.shell.call import Call, Check, latest_first, standing_failure
from lifeloop.shell.checks import covers, verdict_of
from lifeloop.storage.sql.transaction import Tx
from lifeloop_protocol.errors import printable
from lifeloop_protocol.journal import EntryKind
from lifeloop_protocol.resume import Kind

MAX_PROMPTS = 40
MAX_PROMPT_CHARS = 1200
MAX_PLAN_LINES = 30
MAX_FAILURES = 5
MAX_CHECKS_READ = 200

_OLDEST_FIRST = "at_ms, number"
_END_OF_TIME_MS = 2**62
_PLAN_RANKS = {"in_progress": 1, "pending": 2, "completed": 3}


class _Session:
    """One session's entries that have not expired."""

    def __init__(self, tx: Tx, project: Project, session_id: str, since_ms: int) -> None:
        self.tx = tx
        self.since_ms = since_ms
        self._name = printable(project.repository), session_id
        self.label_end = ""

    def label(self, text: str) -> str:
        return text + self.label_end

    def entries(self, kind: EntryKind, condition: str, order: str, limit: int) -> list[Entry]:
        query = f"{OF_SESSION} AND at_ms >= ? AND {condition} ORDER BY {order} LIMIT ?"
        return store.select(self.tx, query, *self._name, kind, self.since_ms, limit)

    def prompts(self, order: str, limit: int) -> list[Entry]:
        """Those that say something."""
        return self.entries("prompt", "weight > 0", order, limit)

    def weightiest_prompts(self) -> list[Entry]:
        """Oldest first. Among those of one weight, the newest are chosen."""
        chosen = (
            f"SELECT number FROM journal_entries WHERE {OF_SESSION} AND at_ms >= ? AND weight > 0"
            f" ORDER BY weight DESC, {NEWEST_FIRST} LIMIT {MAX_PROMPTS}"
        )
        query = f"number IN ({chosen}) ORDER BY {_OLDEST_FIRST}"
        return store.select(self.tx, query, *self._name, "prompt", self.since_ms)

    def prompt_count(self) -> int:
        query = f"SELECT count(*) FROM journal_entries WHERE {OF_SESSION}"
        query += " AND weight > 0 AND at_ms >= ?"
        return int(self.tx.value(query, *self._name, "prompt", self.since_ms))

    def plan(self) -> Entry | None:
        return next(iter(self.entries("plan", "TRUE", NEWEST_FIRST, 1)), None)

    def checks(self) -> list[Call]:
        found = self.entries("command", "weight > 0 AND weight = 1", NEWEST_FIRST, MAX_CHECKS_READ)
        return [entry.call() for entry in found]

    def last_active(self) -> str:
        query = f"SELECT max(at_ms) FROM journal_entries WHERE {OF_SESSION}"
        kinds = ("prompt", "plan", "command")
        at_ms = max(self.tx.value(query, *self._name, kind) or 0 for kind in kinds)
        return iso_time(at_ms / 1000)[:16].replace("T", " ") + " UTC"


def add_session(
    context: Context,
    draft: BriefDraft,
    project: Project,
    session_id: str | None,
    kinds: Collection[Kind],
) -> None:
    """Add a session's words, plan and failures, or those of the checkout's last session."""
    if not (context.settings.keeps_journal and store.database(context).exists()):
        return
    since_ms = store.kept_since_ms(context)
    with store.database(context).read() as tx:
        own = _Session(tx, project, printable(session_id or ""), since_ms)
        speaker = own
        if not own.prompts("weight", 1):
            # One that first spoke after this one began is beside it, and not before it.
            began_s = read_session(context, session_id).started_at_epoch_s
            until_ms = milliseconds(began_s) if began_s else _END_OF_TIME_MS
            speaker = _last_speaker(tx, project, since_ms, until_ms) or own
        if speaker is not own:
            own.label_end, speaker.label_end = OF_THIS_SESSION, OF_EARLIER_SESSION
            draft.earlier_session_at = speaker.last_active()
        if "prompt" in kinds:
            _add_prompts(draft, speaker)
        # A session that was only told to go on may yet have made a plan, which is the newer.
        if "host_plan" in kinds:
            _add_plan(draft, own if own.plan() else speaker)
        if "failure" in kinds:
            _add_failures(draft, list(dict.fromkeys([own, speaker])))


def _last_speaker(tx: Tx, project: Project, since_ms: int, until_ms: int) -> _Session | None:
    session_id = tx.value(
        "SELECT session_id FROM journal_entries WHERE checkout = ? AND kind = 'prompt'"
        f" AND weight > 0 AND at_ms BETWEEN ? AND ? ORDER BY {NEWEST_FIRST} LIMIT 1",
        *(printable(project.checkout), since_ms, until_ms),
    )
    return _Session(tx, project, session_id, since_ms) if session_id else None


def _add_prompts(draft: BriefDraft, session: _Session) -> None:
    """Add the first request, the latest, and between them those that instruct the most."""
    weightiest = session.weightiest_prompts()
    if not weightiest:
        return
    [first], [latest] = session.prompts(_OLDEST_FIRST, 1), session.prompts(NEWEST_FIRST, 1)
    ranks: dict[str, int] = {}
    for rank, entry in enumerate(sorted(weightiest, key=lambda each: each.weight)[::-1], 1):
        ranks.setdefault(entry.text, rank)
    # What was said again stands where it was last said.
    texts = list(dict.fromkeys(entry.text for entry in reversed(weightiest)))[::-1]
    between = [text for text in texts if text not in (first.text, latest.text)]
    draft.add("prompt", session.label("first request"), _ends_of(first.text), rank=-2)
    for text in between:
        draft.add("prompt", session.label("then"), _ends_of(text), rank=ranks[text])
    if latest.text != first.text or (between and latest.key != first.key):
        draft.add("prompt", session.label("latest request"), _ends_of(latest.text), rank=-1)
    read = {entry.key for entry in (first, latest, *weightiest)}
    if unread := session.prompt_count() - len(read):
        draft.unread["prompt"] += unread


def _ends_of(text: str) -> str:
    text = text.strip()
    if len(text) <= MAX_PROMPT_CHARS:
        return text
    half = MAX_PROMPT_CHARS // 2
    return f"{text[:half]} […] {text[-half:]}"


def _add_plan(draft: BriefDraft, session: _Session) -> None:
    plan = session.plan()
    lines = plan.plan_lines() if plan else []
    lines = [line for line in lines if line.status != "cancelled"]
    kept = sorted(lines, key=lambda line: _PLAN_RANKS[line.status])[:MAX_PLAN_LINES]
    for line in lines:
        if line not in kept:
            draft.unread["host_plan"] += 1
            continue
        is_current = line is kept[0] and line.status != "completed"
        rank = -1 if is_current else _PLAN_RANKS[line.status]
        draft.add("host_plan", session.label(line.status), line.text, rank=rank)


def _add_failures(draft: BriefDraft, sessions: list[_Session]) -> None:
    """Add each failed check, the newest first, unless it has been run again since."""
    results = [(session, call) for session in sessions for call in session.checks()]

    @cache
    def known_in(checkout: str) -> list[Call]:
        own = (call for _, call in results if call.checkout == checkout)
        return latest_first([*own, *_passes_in(sessions[0].tx, checkout)])

    seen: set[tuple[str, Check]] = set()
    shown = 0
    for session, call in results:
        checks = call.verdict.checks if call.verdict else ()
        unseen = [check for check in checks if (call.checkout, check) not in seen]
        seen.update((call.checkout, check) for check in checks)
        if not (call.verdict and unseen) or call.verdict.passed:
            continue
        if shown == MAX_FAILURES:
            draft.unread["failure"] += 1
        elif any(
            standing_failure(known_in(call.checkout), partial(_has_passed, check)) is call
            for check in unseen
        ):
            label = session.label(f"{code_span(call.command)} failed")
            text = "\n".join(call.verdict.failing_lines or call.output.strip().splitlines()[-3:])
            draft.add("failure", label, _ends_of(text), rank=shown or -1)
            shown += 1


def _has_passed(check: Check, call: Call) -> bool | None:
    if call.verdict and any(covers(each, check) for each in call.verdict.checks):
        return call.verdict.passed
    return None


def _passes_in(tx: Tx, checkout: str) -> list[Call]:
    """What any session or run has lately passed in a checkout. They share its files."""
    calls = [
        entry.call()
        for kind in ("kind = 'command' AND weight > 0", "kind = 'run'")
        for entry in store.select(
            tx, f"checkout = ? AND {kind} ORDER BY {NEWEST_FIRST} LIMIT {MAX_CHECKS_READ}", checkout
        )
    ]
    for call in calls:
        if call.exit_status == 0:
            call.verdict = verdict_of(call, call.command, call.cwd or checkout)
            call.ended_at_epoch_s = None  # It says nothing of what failed while it ran.
    return [call for call in calls if call.verdict and call.verdict.passed]

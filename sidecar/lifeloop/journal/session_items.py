"""Chooses what a brief says of a session. Every query here is bounded, and walks an index."""

from collections.abc import Collection
from functools import cache, partial

from lifeloop.core.brief_contract import BriefDraft
from lifeloop.core.clock import iso_time, milliseconds
from lifeloop.core.context import Context
from lifeloop.evidence.known_sessions import known_session
from lifeloop.formats.markdown_text import code_span
from lifeloop.formats.session_labels import OF_EARLIER_SESSION, OF_THIS_SESSION
from lifeloop.journal import details, store
from lifeloop.journal.details import Check, Verdict
from lifeloop.journal.store import OF_SESSION, Entry, EntryKind
from lifeloop.project.locate import Project
from lifeloop.storage.sql.transaction import Tx
from lifeloop_protocol.errors import printable
from lifeloop_protocol.resume import Kind

MAX_PROMPTS = 40
MAX_PROMPT_CHARS = 1200
MAX_PLAN_LINES = 30
MAX_FAILURES = 5
MAX_CHECKS_READ = 200

_OLDEST_FIRST = "at_ms, number"
_NEWEST_FIRST = "at_ms DESC, number DESC"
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

    def prompt_count(self) -> int:
        query = f"SELECT count(*) FROM journal_entries WHERE {OF_SESSION}"
        query += " AND weight > 0 AND at_ms >= ?"
        return int(self.tx.value(query, *self._name, "prompt", self.since_ms))

    def plan(self) -> Entry | None:
        return next(iter(self.entries("plan", "TRUE", _NEWEST_FIRST, 1)), None)

    def checks(self) -> list[Entry]:
        return self.entries("command", "weight > 0 AND weight = 1", _NEWEST_FIRST, MAX_CHECKS_READ)

    def last_active(self) -> str:
        query = f"SELECT max(at_ms) FROM journal_entries WHERE {OF_SESSION}"
        kinds = ("prompt", "plan", "command")
        at_ms = max(self.tx.value(query, *self._name, kind) or 0 for kind in kinds)
        return iso_time(at_ms / 1000)[:16].replace("T", " ") + " UTC"


def add_items(
    context: Context,
    draft: BriefDraft,
    project: Project,
    session_id: str | None,
    kinds: Collection[Kind],
) -> None:
    since_ms = store.kept_since_ms(context)
    with store.database(context).read() as tx:
        own = _Session(tx, project, printable(session_id or ""), since_ms)
        speaker = own
        if not own.prompts("weight", 1):
            # One that first spoke after this one began is beside it, and not before it.
            known = known_session(context, session_id) if session_id else None
            until_ms = milliseconds(known.started_at_epoch_s) if known else _END_OF_TIME_MS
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
        f" AND weight > 0 AND at_ms BETWEEN ? AND ? ORDER BY {_NEWEST_FIRST} LIMIT 1",
        *(printable(project.checkout), since_ms, until_ms),
    )
    return _Session(tx, project, session_id, since_ms) if session_id else None


def _add_prompts(draft: BriefDraft, session: _Session) -> None:
    """Add the first request, the latest, and between them those that instruct the most."""
    weightiest = session.prompts(f"weight DESC, {_NEWEST_FIRST}", MAX_PROMPTS)
    if not weightiest:
        return
    [first], [latest] = session.prompts(_OLDEST_FIRST, 1), session.prompts(_NEWEST_FIRST, 1)
    between: dict[str, tuple[int, Entry]] = {}
    for rank, entry in enumerate(weightiest, 1):
        if entry.text not in (first.text, latest.text):
            between.setdefault(entry.text, (rank, entry))
    draft.add("prompt", session.label("first request"), _ends_of(first.text), rank=-2)
    for rank, entry in sorted(between.values(), key=lambda each: (each[1].at_ms, -each[0])):
        draft.add("prompt", session.label("then"), _ends_of(entry.text), rank=rank)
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
    lines = details.plan_lines(plan.details) if plan else []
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
    results = [(session, entry) for session in sessions for entry in session.checks()]
    passes_in = cache(partial(_passes_in, sessions[0].tx))
    # By checkout: the checks that these sessions ran later than the one being looked at.
    later: dict[str, set[Check]] = {}
    shown = 0
    for session, entry in results:
        verdict = _verdict_in(entry.details)
        ran_since = later.setdefault(entry.checkout, set())
        may_stand = not (verdict.passed or ran_since.issuperset(verdict.checks))
        if may_stand and shown == MAX_FAILURES:
            draft.unread["failure"] += 1
        elif may_stand:
            passed_since = {check for at, check in passes_in(entry.checkout) if at > entry.at_ms}
            if not _is_covered(verdict, ran_since | passed_since):
                label = session.label(f"{code_span(entry.text)} failed")
                text = "\n".join(verdict.failing_lines or entry.output.strip().splitlines()[-3:])
                draft.add("failure", label, _ends_of(text), rank=shown or -1)
                shown += 1
        ran_since.update(verdict.checks)


def _verdict_in(about: str) -> Verdict:
    return details.command_details(about).verdict or Verdict((), passed=True)


def _is_covered(verdict: Verdict, others: set[Check]) -> bool:
    if others.issuperset(verdict.checks) or not others:
        return bool(others)
    from lifeloop.journal.checks import covers

    return all(any(covers(other, check) for other in others) for check in verdict.checks)


def _passes_in(tx: Tx, checkout: str) -> list[tuple[int, Check]]:
    """What any session or run has lately passed in a checkout, and when. They share its files."""
    rows = tx.run(
        "SELECT at_ms, details FROM journal_entries WHERE checkout = ? AND kind = 'command'"
        f" AND weight > 0 ORDER BY {_NEWEST_FIRST} LIMIT ?",
        *(checkout, MAX_CHECKS_READ),
    )
    verdicts = [(at_ms, _verdict_in(about)) for at_ms, about in rows]
    verdicts += _verdicts_of_runs(tx, checkout)
    return [(at_ms, check) for at_ms, each in verdicts if each.passed for check in each.checks]


def _verdicts_of_runs(tx: Tx, checkout: str) -> list[tuple[int, Verdict]]:
    """Those of the checks that exited 0 under `lifeloop run`, each with when it began."""
    query = f"checkout = ? AND kind = 'run' ORDER BY {_NEWEST_FIRST} LIMIT ?"
    entries = store.select(tx, query, checkout, MAX_CHECKS_READ)
    if not entries:
        return []
    from lifeloop.hosts.hook_contract import ShellCall
    from lifeloop.journal.run_entries import decode_run
    from lifeloop.journal.verdicts import verdict_of

    verdicts = []
    for entry in entries:
        run = decode_run(entry.details)
        call = ShellCall(
            call_id=run.run_id, command=run.command, outcome="succeeded", output=entry.output
        )
        if run.exit_status == 0 and (verdict := verdict_of(run.command, call, run.cwd)):
            verdicts.append((milliseconds(run.started_at_epoch_s), verdict))
    return verdicts

"""Chooses what a brief says of a session. Every query here is bounded, and walks an index."""

from collections.abc import Collection
from functools import cache, cached_property, partial

from lifeloop.core.brief_contract import OF_EARLIER_SESSION, OF_THIS_SESSION, BriefDraft
from lifeloop.core.clock import iso_time, milliseconds
from lifeloop.core.context import Context
from lifeloop.formats.markdown import code_span
from lifeloop.journal import retention, store, writing
from lifeloop.journal.sessions import read_session
from lifeloop.journal.store import (
    IN_ORDER,
    IN_SESSION,
    LAST_FIRST,
    NEWEST_FIRST,
    POSITION,
    Entry,
)
from lifeloop.project.locate import Project
from lifeloop.shell.call import Call, Check, latest_first, standing_failure
from lifeloop.shell.checks import covers, verdict_of
from lifeloop.storage.sql.transaction import Row, Tx
from lifeloop_protocol.errors import printable
from lifeloop_protocol.journal import EntryKind
from lifeloop_protocol.resume import Kind

MAX_PROMPTS = 40
MAX_PROMPT_CHARS = 1200
MAX_PLAN_LINES = 30
MAX_FAILURES = 5
MAX_CHECKS_READ = 200
MAX_QUESTION_CHARS = 200
MAX_ANCESTORS = 16

_END_OF_TIME_MS = 2**62
_PLAN_RANKS = {"in_progress": 1, "pending": 2, "completed": 3}


class _Session:
    """One session's entries that have not expired, with those that it inherits as a fork."""

    def __init__(
        self, tx: Tx, project: Project, session_id: str, since_ms: tuple[int, int]
    ) -> None:
        self.tx = tx
        self._since_ms = since_ms
        self._repository = printable(project.repository)
        self.label_end = ""
        # By each session's id, its own first, the last position that counts.
        self._lineage = {session_id: _END_OF_TIME_MS}
        while len(self._lineage) <= MAX_ANCESTORS:
            fork = store.find(tx, (self._repository, session_id, "fork", ""))
            if fork is None or fork.text in self._lineage:
                break
            self._lineage[fork.text] = min(int(fork.details), self._lineage[session_id])
            session_id = fork.text

    def label(self, text: str) -> str:
        return text + self.label_end

    def _numbers(self, index: str, condition: str, order: str, limit: int = -1) -> list[list[Row]]:
        """For it and each ancestor, the numbers and weights of some entries."""
        query = (
            f"SELECT number, weight FROM journal_entries INDEXED BY {index} WHERE {IN_SESSION}"
            f" AND {condition} AND {POSITION} <= ? AND {retention.IS_KEPT} ORDER BY {order} LIMIT ?"
        )
        return [
            self.tx.run(query, self._repository, name, until, *self._since_ms, limit).fetchall()
            for name, until in self._lineage.items()
        ]

    @cached_property
    def words(self) -> list[Row]:
        """The number and weight of each entry in which the user says something, in order."""
        found = self._numbers("journal_users_words", "weight > 0 AND kind != 'command'", IN_ORDER)
        return [row for rows in reversed(found) for row in rows]

    def latest(self, kind: EntryKind) -> Entry | None:
        """SQLite would seek a rare kind among all of the session's entries, so it is told where."""
        condition = f"kind = '{kind}' AND NOT is_withdrawn"
        found = self._numbers("sqlite_autoindex_journal_entries_1", condition, LAST_FIRST, 1)
        return next((self.entry(rows[0][0]) for rows in found if rows), None)

    def entry(self, number: int) -> Entry:
        return store.select(self.tx, "number = ?", number)[0]

    def checks(self) -> list[Call]:
        condition = "weight > 0 AND kind = 'command'"
        found = self._numbers("journal_checks", condition, LAST_FIRST, MAX_CHECKS_READ)
        numbers = [number for rows in found for number, _ in rows][:MAX_CHECKS_READ]
        return [self.entry(number).call() for number in numbers]

    def last_active(self) -> str:
        query = (
            f"SELECT at_ms FROM journal_entries WHERE {IN_SESSION} ORDER BY {LAST_FIRST} LIMIT 1"
        )
        at_ms = self.tx.value(query, self._repository, next(iter(self._lineage)))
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
    since_ms = retention.since_ms(context, printable(project.repository))
    with writing.reading(context) as tx:
        if waiting := len(writing.waiting(context)):
            draft.add_damage(
                "journal", f"{waiting} write(s) have yet to be stored, and are left out"
            )
        own = _Session(tx, project, printable(session_id or ""), since_ms)
        speaker = own
        if not own.words:
            # One that first spoke after this one began is beside it, and not before it.
            began_ms = milliseconds(read_session(context, session_id).started_at_epoch_s)
            # What is dated in the future was said under a wrong clock, unless this one is wrong.
            limits_ms = [began_ms] if began_ms else [milliseconds(context.clock()), _END_OF_TIME_MS]
            earlier = _last_speaker(tx, project, since_ms[1], limits_ms)
            speaker = _Session(tx, project, earlier, since_ms) if earlier else own
        if speaker is not own:
            own.label_end, speaker.label_end = OF_THIS_SESSION, OF_EARLIER_SESSION
            draft.earlier_session_at = speaker.last_active()
        if "prompt" in kinds:
            _add_prompts(draft, speaker)
        # A session that was only told to go on may yet have made a plan, which is the newer.
        if "host_plan" in kinds:
            _add_approved_plan(draft, own if own.latest("approved_plan") else speaker)
            _add_plan(draft, own if own.latest("plan") else speaker)
        if "failure" in kinds:
            _add_failures(draft, list(dict.fromkeys([own, speaker])))


def _last_speaker(tx: Tx, project: Project, since_ms: int, limits_ms: list[int]) -> str | None:
    """A scripted run counts only where no person has spoken."""
    query = (
        "SELECT session_id FROM journal_entries INDEXED BY journal_requests WHERE checkout = ?"
        " AND is_scripted = ? AND kind = 'prompt' AND weight > 0 AND at_ms BETWEEN ? AND ?"
        f" ORDER BY {NEWEST_FIRST} LIMIT 1"
    )
    checkout = printable(project.checkout)
    found = (
        tx.value(query, checkout, is_scripted, since_ms, until_ms)
        for is_scripted in (0, 1)
        for until_ms in limits_ms
    )
    return next(filter(None, found), None)


def _add_prompts(draft: BriefDraft, session: _Session) -> None:
    """Add the user's first words, their latest, and between them those that instruct the most."""
    words = session.words
    if not words:
        return
    # Among those of one weight, the newest are chosen.
    by_weight = sorted(range(len(words)), key=lambda at: (words[at][1], at), reverse=True)
    chosen = by_weight[:MAX_PROMPTS]
    read = {at: session.entry(words[at][0]) for at in sorted({0, len(words) - 1, *chosen})}
    ranks: dict[tuple[str, str], int] = {}
    for rank, at in enumerate(chosen, 1):
        ranks.setdefault(_gist(read[at]), rank)
    first, latest = read[0], read[len(words) - 1]
    # What was said again stands where it was last said.
    lasts = {_gist(entry): entry for entry in reversed(read.values())}
    ends = _gist(first), _gist(latest)
    between = [entry for gist, entry in reversed(lasts.items()) if gist not in ends]

    def add(entry: Entry, place: str, rank: int) -> None:
        draft.add("prompt", session.label(_label_of(entry, place)), _ends_of(entry.text), rank=rank)

    add(first, "first request", -2)
    for entry in between:
        add(entry, "then", ranks[_gist(entry)])
    if ends[0] != ends[1] or between:
        add(latest, "latest request", -1)
    if unread := len(words) - len(read):
        draft.unread["prompt"] += unread


def _gist(entry: Entry) -> tuple[str, str]:
    return entry.text, entry.output


def _label_of(entry: Entry, place: str) -> str:
    about = " ".join(entry.output.split())
    about = about if len(about) <= MAX_QUESTION_CHARS else f"{about[:MAX_QUESTION_CHARS]}…"
    if entry.kind == "answer":
        return f"asked {code_span(about)}, answered" if about else "answered"
    if entry.kind == "refusal":
        return f"refusing {code_span(about) if about else 'a call'}"
    return f"{place}, from a script" if entry.is_scripted else place


def _ends_of(text: str) -> str:
    text = text.strip()
    if len(text) <= MAX_PROMPT_CHARS:
        return text
    half = MAX_PROMPT_CHARS // 2
    return f"{text[:half]} […] {text[-half:]}"


def _add_approved_plan(draft: BriefDraft, session: _Session) -> None:
    if plan := session.latest("approved_plan"):
        draft.add(
            "host_plan", session.label("the plan that the user approved"), _ends_of(plan.text)
        )


def _add_plan(draft: BriefDraft, session: _Session) -> None:
    plan = session.latest("plan")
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

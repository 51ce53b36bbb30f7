"""The family's methods: adding to the journal, showing what it keeps, and erasing it."""

import re

from lifeloop.core.binding import Route, Subject
from lifeloop.core.clock import milliseconds
from lifeloop.core.context import Context
from lifeloop.core.paging import bad_cursor
from lifeloop.hosts.hook_contract import PlanStatus
from lifeloop.journal import store
from lifeloop.journal.recording import Recorder
from lifeloop.journal.sessions import forget_sessions
from lifeloop.journal.store import Entry, PlanLine
from lifeloop.project.locate import Project, find_project
from lifeloop.shell.call import Call
from lifeloop.system.paths import join_path, normpath
from lifeloop.system.shell import USUAL_SHELL
from lifeloop_protocol import journal as wire
from lifeloop_protocol.errors import InvalidParams, NotPermitted, printable
from lifeloop_protocol.evidence import RUNS_SESSION_ID

# How far a caller's clock may be ahead of ours.
MAX_AHEAD_S = 300

_PLAN_LINE = r"(?i)(?:(?:[-*+]|\d+[.)])\s+)?(?:\[(?P<mark>%s)\])?\s*(?P<text>.*)"
_MARKS: dict[str, PlanStatus] = {
    " ": "pending",
    "pending": "pending",
    "in_progress": "in_progress",
    "in-progress": "in_progress",
    "in progress": "in_progress",
    "x": "completed",
    "done": "completed",
    "completed": "completed",
    "cancelled": "cancelled",
}


def record(context: Context, request: wire.Record) -> wire.Recorded:
    if not context.settings.keeps_journal:
        raise NotPermitted("The journal is turned off, so nothing was recorded", field="journal")
    if request.session_id == RUNS_SESSION_ID:
        raise InvalidParams("That id is kept for `lifeloop run`", field="session_id")
    project = find_project(request.project)
    recorder = Recorder(context, project, request.session_id)
    now_s = context.clock()
    entries = []
    for index, new in enumerate(request.entries):
        _refuse_mistakes(context, new, f"entries[{index}]")
        # One that lay ahead of our clock would seem later than what has yet to happen.
        at_s = now_s if new.at_epoch_s is None else min(new.at_epoch_s, now_s)
        if new.kind == "prompt":
            entries.append(recorder.prompt(new.text, at_s, new.key))
        elif new.kind == "plan":
            entries.append(recorder.plan(_plan_lines(new.text), at_s, new.key))
        else:
            entries.append(recorder.call(_call(project, new, at_s)))
    recorder.record(*entries, overwrite=False)
    return wire.Recorded(entry_ids=[entry.entry_id for entry in entries])


def _refuse_mistakes(context: Context, new: wire.NewEntry, place: str) -> None:
    if new.kind != "plan" and not new.text.strip():
        raise InvalidParams(f"A {new.kind} needs a text", field=f"{place}.text")
    for field in ("outcome", "output", "cwd"):
        if new.kind != "command" and getattr(new, field) is not None:
            raise InvalidParams(f"Only a command has {field}", field=f"{place}.{field}")
    if new.at_epoch_s is None:
        return
    if new.at_epoch_s > context.clock() + MAX_AHEAD_S:
        reason = "at_epoch_s lies in the future. Give seconds, and not milliseconds"
        raise InvalidParams(reason, field=f"{place}.at_epoch_s")
    if milliseconds(new.at_epoch_s) < store.kept_since_ms(context):
        reason = "at_epoch_s is older than journal_ttl_s, so the entry would never be shown"
        raise InvalidParams(reason, field=f"{place}.at_epoch_s")


def _plan_lines(text: str) -> list[PlanLine]:
    pattern = re.compile(_PLAN_LINE % "|".join(_MARKS))
    items = filter(None, (pattern.fullmatch(line.strip()) for line in text.splitlines()))
    return [
        PlanLine(str(at), item["text"], _MARKS[(item["mark"] or " ").lower()])
        for at, item in enumerate(items)
        if item["text"]
    ]


def _call(project: Project, new: wire.NewEntry, at_s: float) -> Call:
    return Call(
        call_id=new.key or "",
        command=new.text,
        shell=USUAL_SHELL,
        cwd=normpath(join_path(project.checkout, new.cwd or ".")),
        ended_at_epoch_s=at_s,
        outcome=new.outcome or "unknown",
        output=new.output or "",
    )


def list_entries(context: Context, request: wire.ListJournal) -> wire.JournalEntries:
    repository = printable(find_project(request.project).repository)
    query = (
        f"SELECT number, {store.COLUMNS} FROM journal_entries INDEXED BY journal_by_time"
        " WHERE at_ms >= ? AND (at_ms, number) < (?, ?) AND repository = ?"
        " AND session_id = coalesce(?, session_id) AND kind = coalesce(?, kind)"
        f" ORDER BY {store.NEWEST_FIRST} LIMIT ?"
    )
    with store.database(context).read() as tx:
        rows = tx.run(
            query,
            *(store.kept_since_ms(context), *_position_of(request.cursor), repository),
            *(_stored_id(request.session_id), request.kind, request.limit + 1),
        ).fetchall()
        page = [(row[0], store.entry_of(row[1:])) for row in rows[: request.limit]]
        entries = [_listed(entry) for _, entry in page]
    cursor = f"{page[-1][1].at_ms}-{page[-1][0]}" if len(rows) > len(page) else None
    return wire.JournalEntries(entries=entries, next_cursor=cursor)


def _stored_id(session_id: str | None) -> str | None:
    return None if session_id is None else printable(session_id)


def _position_of(cursor: str | None) -> tuple[int, int]:
    """The time and number of the last entry that the caller has seen."""
    if not cursor:
        return 2**62, 0
    found = re.fullmatch("([0-9]{1,18})-([0-9]{1,18})", cursor)
    if found is None:
        raise bad_cursor()
    return int(found[1]), int(found[2])


def _listed(entry: Entry) -> wire.JournalEntry:
    return wire.JournalEntry(
        entry_id=entry.entry_id,
        kind=entry.kind,
        at_epoch_s=entry.at_ms / 1000,
        session_id=entry.session_id,
        checkout=entry.checkout,
        text=entry.text,
        outcome=entry.call().outcome if entry.is_call else None,
        output=entry.output,
    )


def forget(context: Context, request: wire.ForgetJournal) -> wire.ErasedEntries:
    """The file is scrubbed even if nothing is found, which finishes a call that was cut short."""
    project = find_project(request.project)
    journal = store.database(context)
    if not journal.exists():
        forget_sessions(context, project, request.session_id, ())
        return wire.ErasedEntries(erased=0)
    theirs = "FROM journal_entries WHERE repository = ? AND session_id = coalesce(?, session_id)"
    arguments = printable(project.repository), _stored_id(request.session_id)
    with journal.write("") as tx:
        recorded = tx.column(f"SELECT DISTINCT session_id {theirs}", *arguments)
        forget_sessions(context, project, request.session_id, recorded)
        erased = tx.run(f"DELETE {theirs}", *arguments).rowcount
        # Until its parts are merged, the index only marks a word as deleted.
        tx.run("INSERT INTO journal_words (journal_words) VALUES ('optimize')")
    journal.scrub()
    return wire.ErasedEntries(erased=erased)


def _subject(request: object) -> Subject:
    return ("journal",)


ROUTES = (
    Route(wire.RECORD, record, _subject),
    Route(wire.LIST, list_entries, _subject),
    Route(wire.FORGET, forget, _subject),
)

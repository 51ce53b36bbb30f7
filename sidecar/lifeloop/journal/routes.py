"""The family's methods: adding to the journal, showing what it keeps, and erasing it."""

import re

from lifeloop.core.binding import Named, Route, Subject
from lifeloop.core.clock import milliseconds
from lifeloop.core.context import Context
from lifeloop.hosts.conversation import PlanChange, PlanItem, PlanStatus, Said
from lifeloop.journal import retention, writing
from lifeloop.journal.erasing import forget
from lifeloop.journal.memory import listing, pins
from lifeloop.journal.recording import Recorder
from lifeloop.project.locate import Project, find_project
from lifeloop.shell.call import Call
from lifeloop.system.paths import join_path, normpath
from lifeloop.system.shell import USUAL_SHELL
from lifeloop_protocol import journal as wire
from lifeloop_protocol.errors import InvalidParams, NotPermitted
from lifeloop_protocol.evidence import RUNS_SESSION_ID

# How far a caller's clock may be ahead of ours.
_MAX_AHEAD_S = 300

_PLAN_LINE = r"(?i)(?:(?:[-*+]|\d+[.)])\s+)?(?:\[(?P<mark>%s)\])?\s*(?P<text>.*)"
_MARKS: dict[str, PlanStatus] = {
    **dict.fromkeys((" ", "pending"), "pending"),
    **dict.fromkeys(("in_progress", "in-progress", "in progress"), "in_progress"),
    **dict.fromkeys(("x", "done", "completed"), "completed"),
    "cancelled": "cancelled",
}


def record(context: Context, request: wire.Record) -> wire.Recorded:
    if not context.settings.keeps_journal:
        raise NotPermitted("The journal is turned off, so nothing was recorded", field="journal")
    if request.session_id in (RUNS_SESSION_ID, listing.PINS_SESSION_ID):
        raise InvalidParams("That id is kept for Lifeloop's own use", field="session_id")
    project = find_project(request.project)
    recorder = Recorder(context, project, request.session_id, is_scripted=request.scripted)
    bounds, now_s = retention.bounds_of(context, recorder.repository), context.clock()
    entries = []
    for index, new in enumerate(request.entries):
        _refuse_mistakes(bounds, now_s, new, f"entries[{index}]")
        # One that lay ahead of our clock would seem later than what has yet to happen.
        at_s = now_s if new.at_epoch_s is None else min(new.at_epoch_s, now_s)
        if new.kind == "plan":
            entries.append(recorder.plan(_whole_plan(new.text), at_s, new.key))
        elif new.kind == "command":
            entries.append(recorder.call(_call(project, new, at_s)))
        else:
            said = Said(new.kind, new.text, question=new.question or "", key=new.key or "")
            entries.append(recorder.said(said, at_s))
    recorder.write(writing.Write(entries, overwrite=False))
    return wire.Recorded(entry_ids=[entry.entry_id for entry in entries])


def _refuse_mistakes(
    bounds: retention.Bounds, now_s: float, new: wire.NewEntry, place: str
) -> None:
    if new.kind != "plan" and not new.text.strip():
        raise InvalidParams(f"An entry of the kind {new.kind} needs a text", field=f"{place}.text")
    for field in ("outcome", "output", "cwd"):
        if new.kind != "command" and getattr(new, field) is not None:
            raise InvalidParams(f"Only a command has {field}", field=f"{place}.{field}")
    if new.question is not None and new.kind not in ("answer", "refusal"):
        raise InvalidParams("Only an answer or a refusal has a question", field=f"{place}.question")
    if new.at_epoch_s is None:
        return
    if new.at_epoch_s > now_s + _MAX_AHEAD_S:
        reason = "at_epoch_s lies in the future. Give seconds, and not milliseconds"
        raise InvalidParams(reason, field=f"{place}.at_epoch_s")
    if bounds.has_expired(new.kind, milliseconds(new.at_epoch_s), now_s):
        reason = "at_epoch_s is older than journal_ttl_s, so the entry would never be shown"
        raise InvalidParams(reason, field=f"{place}.at_epoch_s")


def _whole_plan(text: str) -> PlanChange:
    pattern = re.compile(_PLAN_LINE % "|".join(_MARKS))
    lines = filter(None, (pattern.fullmatch(line.strip()) for line in text.splitlines()))
    items = (
        PlanItem(item_id=str(at), text=line["text"], status=_MARKS[(line["mark"] or " ").lower()])
        for at, line in enumerate(lines)
    )
    return PlanChange(items=tuple(items), is_whole=True)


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


def _subject(request: object) -> Subject:
    return ("journal",)


_import_sessions = Named("lifeloop.journal.importing.import_sessions")
ROUTES = (
    Route(wire.RECORD, record, _subject),
    Route(wire.LIST, listing.list_entries, _subject),
    Route(wire.SESSIONS, listing.list_sessions, _subject),
    Route(wire.PIN, pins.pin, _subject, positional="text"),
    Route(wire.UNPIN, pins.unpin, _subject, positional="text"),
    Route(wire.IMPORT, _import_sessions, _subject, prose="text", is_report=True),
    Route(wire.FORGET, forget, _subject, positional="session_id"),
)

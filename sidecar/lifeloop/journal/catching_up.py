"""Reads a host's log for the journal: all of it for the importer, and its new end for a hook."""

from collections.abc import Iterator

from lifeloop.formats.jsonl import Gap
from lifeloop.hosts.conversation import NotTyped, Rewound, Said
from lifeloop.hosts.log_contract import Log, ToolEnd, ToolUse
from lifeloop.journal import writing
from lifeloop.journal.aligning import Alignment, Changes, EndedCall, LogItem, name_in_log
from lifeloop.journal.recording import Recorder
from lifeloop.journal.sessions import Session, editing_session
from lifeloop_protocol.limits import KIB, MIB

# A hook reads this much again, for a call that began before its last reading and ended after.
# If no call was under way then, it needs only enough to find its place.
OVERLAP_BYTES, SHORT_OVERLAP_BYTES = 256 * KIB, 16 * KIB
# What a hook has time for: how much of a log it reads, at first and at most, and how much it takes.
_FIRST_BYTES, _MAX_BYTES = 4 * MIB, 16 * MIB
_MAX_WORDS, _MAX_CALLS = 1000, 300
_MAX_CALLS_UNDER_WAY = 1000


def items_in(log: Log, start: int, under_way: dict[str, ToolUse]) -> Iterator[LogItem]:
    """What a log holds for the journal, from a byte offset on. Unended calls go in `under_way`.

    A reply is left out if a call or another reply follows it in the same turn.
    """
    reply: list[Said] = []
    for event in log.events(start, with_talk=True):
        if isinstance(event, ToolUse):
            reply, under_way[event.id] = [], event
            if len(under_way) > _MAX_CALLS_UNDER_WAY:
                del under_way[next(iter(under_way))]
        elif isinstance(event, ToolEnd):
            if (use := under_way.get(event.id)) and use.is_shell and event.has_run:
                yield EndedCall(use, event)
            if event.outcome != "unknown":  # Otherwise it may end again.
                under_way.pop(event.id, None)
        elif isinstance(event, Said) and event.kind == "reply":
            reply = [event] if event.text.strip() else []
        elif not isinstance(event, Gap):
            if isinstance(event, Said | NotTyped | Rewound):
                yield from reply
                reply = []
            if not isinstance(event, Said) or event.text.strip():
                yield event
    yield from reply


def catch_up(recorder: Recorder, log: Log, session: Session) -> None:
    """Store what the log has gained since it was last read, and note how far that is."""
    size = log.extent().size
    heard_to = min(session.heard_to.get(log.path, 0), size)
    earliest = max(min(session.off_until.get(log.path, 0), size), size - _MAX_BYTES)

    def read_from(offset: int) -> tuple[int, list[LogItem], dict[str, ToolUse]]:
        start, under_way = max(earliest, offset), dict[str, ToolUse]()
        return start, list(items_in(log, start, under_way)), under_way

    found: list[LogItem] = []
    if heard_to and session.was_between_calls:
        start, found, under_way = read_from(heard_to - SHORT_OVERLAP_BYTES)
    if session.last_heard_id not in map(name_in_log, found) or Rewound("") in found:
        offset = heard_to - OVERLAP_BYTES if heard_to else size - _FIRST_BYTES
        start, found, under_way = read_from(offset)
    if Rewound("") in found and start > earliest:
        start, found, under_way = read_from(earliest)
    names = list(map(name_in_log, found))
    heard = names.index(session.last_heard_id) if session.last_heard_id in names else 0
    calls = [at for at, each in enumerate(found) if isinstance(each, EndedCall)]
    passed_over = {*range(heard), *calls[:-_MAX_CALLS]}
    news = [each for at, each in enumerate(found) if at not in passed_over]
    changes = Changes(recorder.context)
    alignment = Alignment(recorder, changes, is_tail=bool(start or heard))
    with writing.reading(recorder.context) as tx:
        alignment.plan(tx, news[-_MAX_WORDS - _MAX_CALLS :])
    changes.commit()
    with editing_session(recorder.context, session.session_id) as session:
        session.heard_to = {log.path: size}
        session.was_between_calls = not under_way
        session.last_heard_id = next(filter(None, reversed(names)), "")

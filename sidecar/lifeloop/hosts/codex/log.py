"""Codex's rollouts: one file for each session, and one for each of its sub-agents."""

import os
import re
from collections.abc import Collection, Iterator
from functools import cached_property
from glob import escape, glob, iglob
from typing import Any

from msgspec import Raw, Struct

from lifeloop.formats.jsonl import Gap, each_record, opening_records, records_and_gaps
from lifeloop.hosts.codex.calls import ABOUT_A_CALL, CallReader, Item, Record
from lifeloop.hosts.codex.talk import Conversation
from lifeloop.hosts.conversation import Forked, Rewound, Said, Talk, stamped
from lifeloop.hosts.log_contract import Events, Log, LogFormat, Opening, PathGuard, ToolEnd, text_of
from lifeloop.hosts.templates import Templates
from lifeloop.system.paths import expanduser, spelled

_FOLDER_IN_CONTEXT = r"<environment_context>\s*(?:<cwd>|Current working directory: )([^<\n]+)"


class _Git(Struct):
    branch: str | None = None
    commit_hash: str | None = None


class _Place(Struct):
    """An offset in the rollout whose name ends with this id."""

    thread_id: str = ""
    end_byte_offset: int = 0


class _Session(Struct):
    id: str = ""
    session_id: str | None = None
    cwd: str | None = None
    timestamp: str | None = None
    git: _Git | None = None
    forked_from_id: str | None = None
    history_base: _Place | None = None
    parent_thread_id: str | None = None
    source: Any = None
    subagent_history_start_ordinal: int | None = None
    # Until September 2025 a row was a bare item, with no time.
    has_bare_rows: bool = False

    def parent(self) -> object:
        match self.source:
            case {"subagent": {"thread_spawn": {"parent_thread_id": parent}}}:
                return parent
        return self.parent_thread_id

    def is_helper(self) -> bool:
        """Whether the host began it, for a sub-agent, a review or its own upkeep."""
        is_marked = isinstance(self.source, dict) and {"subagent", "internal"} & self.source.keys()
        return bool(is_marked or self.parent_thread_id)


class _Opening(Struct):
    payload: _Session


def _session(path: str) -> _Session:
    if opening := next(opening_records(path, _Opening), None):
        return opening.payload
    session = next(opening_records(path, _Session), _Session())
    said = "".join(text_of(item.content) for item in opening_records(path, Item))
    if folder := re.search(_FOLDER_IN_CONTEXT, said):
        session.cwd, session.has_bare_rows = folder[1], True
    return session


def _records(path: str, session: _Session, start: int) -> Iterator[Record | Gap]:
    """Bare rows are given in today's form, each with the time at which the session began."""
    if not session.has_bare_rows:
        yield from records_and_gaps(path, Record, ABOUT_A_CALL, start)
        return
    yield Record("session_meta", Item(cwd=session.cwd))
    for number, item in enumerate(each_record(path, Item)):
        if item.type == "message":
            item.type = "user_message" if item.role == "user" else "agent_message"
            item.id = f"{session.id} {number}"
        yield Record("event_msg", item, session.timestamp)


class CodexLog(Log):
    def __init__(self, path: str, sessions: dict[str, _Session] | None = None) -> None:
        self.path = path
        self._sessions = sessions  # By path. The root finds them once for all its descendants.

    @cached_property
    def _session(self) -> _Session:
        return _session(self.path)

    @cached_property
    def session_id(self) -> str:  # type: ignore[override]
        return self._session.id or os.path.basename(self.path).removesuffix(".jsonl")

    def events(self, start: int = 0, *, with_talk: bool = False) -> Events:
        session, git = self._session, self._session.git or _Git()
        branch, is_helper = git.branch or "", session.is_helper()
        # A sub-agent's file repeats its parent's history, with the times of the copying.
        first_own = session.subagent_history_start_ordinal or 0
        templates = Templates(f"{_home()}/prompts", f"{session.cwd}/.codex/prompts")
        reader = CallReader()
        conversation = Conversation(reader, templates, is_whole=not start)
        if with_talk and not (start or is_helper):
            yield from self._departure()
        for position, record in enumerate(_records(self.path, session, start), start):
            if isinstance(record, Gap):
                yield record
                continue
            ordinal = position if record.ordinal is None else record.ordinal
            if not record.payload or ordinal < first_own:
                continue
            for event in reader.read(record.payload, record.timestamp):
                if type(event) is ToolEnd:
                    event.branch = branch
                yield event
            if with_talk:
                talk = conversation.read(record.type, record.payload, record.timestamp)
                for each in stamped(talk, record.timestamp, branch, is_sub_agents=is_helper):
                    if type(each) is Said:
                        each.commit = git.commit_hash or ""
                    yield each

    def _departure(self) -> Iterator[Talk]:
        """A fork, and a rewind too, begins a new file that goes on from a place in an older one."""
        session = self._session
        base = session.history_base
        is_rewound = f"{session.id}_" in os.path.basename(self.path)
        if not (base or is_rewound):
            return
        left_behind = self._first_prompt_after(base or _Place(session.id))
        if session.forked_from_id and not is_rewound:
            yield Forked(session.forked_from_id, session.timestamp, left_behind)
        elif left_behind:
            yield Rewound(left_behind)

    def _first_prompt_after(self, place: _Place) -> str:
        days = re.sub(r"/\d{4}/\d\d/\d\d\Z", "/*/*/*", escape(os.path.dirname(self.path)))
        for path in glob(f"{days}/rollout-*{escape(place.thread_id)}.jsonl")[:1]:
            for event in CodexLog(path).events(place.end_byte_offset or 1, with_talk=True):
                if type(event) is Said and event.kind in ("prompt", "approved_plan"):
                    return event.log_id
        return ""

    def opening(self) -> Opening:
        session = self._session
        root = session.is_helper() and (session.session_id or session.parent())
        return Opening(
            session_id=str(root or self.session_id),
            folder=session.cwd,
            at=session.timestamp,
            is_scripted=session.source in ("exec", "mcp"),
        )

    def children(self, guard: PathGuard) -> list[Log]:
        if self._sessions is None:
            self._sessions = {path: _session(path) for path in map(guard, self._later_rollouts())}
        return [
            CodexLog(path, self._sessions)
            for path, session in self._sessions.items()
            if session.parent() == self.session_id
        ]

    def _later_rollouts(self) -> list[str]:
        """Rollouts are filed by date, and a sub-agent may start on a later day than its parent."""
        folder = os.path.dirname(self.path)
        dated = re.fullmatch(r"(.*)/\d{4}/\d\d/\d\d", folder)
        pattern = f"{escape(dated[1])}/*/*/*" if dated else escape(folder)
        days = [day for day in map(spelled, glob(pattern)) if day >= folder]
        return sorted(path for day in days for path in glob(f"{escape(day)}/rollout-*.jsonl"))


class _Shape(Struct):
    type: str
    payload: dict[str, Raw]


def _open(path: str, session_id: str) -> Log | None:
    kinds = {record.type for record in opening_records(path, _Shape)}
    return CodexLog(path) if kinds & {"session_meta", "response_item", "event_msg"} else None


def _home() -> str:
    return os.environ.get("CODEX_HOME") or expanduser("~/.codex")


def _find(folders: Collection[str]) -> Iterator[Log]:
    for path in iglob(f"{escape(_home())}/*sessions/**/rollout-*.jsonl", recursive=True):
        yield CodexLog(spelled(path))


LOG_FORMAT = LogFormat(_open, _find)

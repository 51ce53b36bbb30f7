"""The one record of each session on this machine: where it is, its log, and its hooks' notes.

A record is a small file in `sessions/`, replaced whole under the folder's lock. It is never synced:
a hook must be quick, and one that finds a record lost or torn starts it afresh. So nothing that was
acknowledged may be kept only here. It is written with `json`, which can hold any path.
"""

import hashlib
import json
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Move
from lifeloop.project.locate import Project
from lifeloop.storage.files import read_text
from lifeloop.storage.folder import Draft, Folder
from lifeloop_protocol.errors import UnusableFile
from lifeloop_protocol.limits import MIB

DAY_S = 24 * 3600
_KEEP_S = 90 * DAY_S
# So that a backlog never holds up a hook. The next sweep, which is then due at once, goes on.
MAX_REMOVALS = 500
# How many of the sessions that were last active are asked who set a focus.
_MAX_SESSIONS_ASKED = 256
# How many items each of a record's lists keeps.
MAX_REMEMBERED = 200
# A hook can do without its record, and must keep time for the journal if a holder is stopped.
_HOOKS_WAIT_S = 1
# In `fired`, it stands in place of the host before the name of a program that is none.
STRANGER = "other"
_MAX_RECORD_BYTES = 16 * MIB
# Releases up to 0.2.0 kept parts of a record in these.
_OLDER_FOLDERS = ("notes", "transcripts", "focus", "fired")


class Focus(Struct, frozen=True):
    """A session's own focus. Parallel sessions share `focus.md`, which has only the latest."""

    body: str
    at_epoch_s: float
    repository: str = ""


class HeldLease(Struct, kw_only=True):
    goal_id: str
    todo_id: str
    agent_id: str
    token: str
    ttl_s: int | None
    renew_every_s: float
    renewed_at_s: float
    # The todo's required commands, by which a hook knows a check.
    commands: tuple[str, ...] = ()
    is_sub_agents: bool = False
    # Whether the agent has been sent back for stopping with it.
    was_sent_back: bool = False


class Answered(Struct, omit_defaults=True):
    """An event that a hook has taken, and what was decided for it then."""

    digest: str
    at_s: float
    event_id: str = ""
    by_user_hook: bool = False
    # The user's hook and the project's may both get an event. The later is the echo.
    has_echo: bool = False
    is_echo: bool = False
    is_due_a_brief: bool = False
    previous_cwd: str | None = None


class Seen(Struct, frozen=True):
    """A call to one of our tools that a hook has seen."""

    digest: str
    at_s: float
    # Which sub-agent makes it, if one does, and in which checkout.
    sub_agent_id: str | None = None
    checkout: str = ""


class Session(Struct, omit_defaults=True):
    session_id: str = ""
    # Its project, and the checkouts in which it began and was last. Empty until a hook has run.
    repository: str = ""
    started_in: str = ""
    last_in: str = ""
    started_at_epoch_s: float = 0
    # If it goes on from sessions that the user cleared: when the first of those began.
    cleared_since_s: float = 0
    # By repository: its log; and for each host and event, when that last fired.
    transcripts: dict[str, str] = {}
    fired: dict[str, dict[str, float]] = {}
    # The host whose log the journal is kept up with, and that log's size at its last reading.
    host: str = ""
    heard_to: dict[str, int] = {}
    # The last thing that was read there. Those before it need not be looked for again.
    last_heard_id: str = ""
    # Whether every call that was read there had ended.
    was_between_calls: bool = False
    # The log's size when the journal was last off. Nothing before that is read.
    off_until: dict[str, int] = {}
    # By the `name_of` a notebook's folder.
    foci: dict[str, Focus] = {}

    # The latest events, and the calls that are on their way to our MCP server.
    answered: list[Answered] = []
    announced: list[Seen] = []
    # The `context_mark` under which the brief was last given.
    briefed_under: str | None = None
    # Where its shell, and each sub-agent's, was at its last event.
    folders: dict[str, str] = {}
    # The claims that the agent has been sent back for.
    reminded_of: list[str] = []
    # The leases that it took, and the name under which it took the last.
    leases: list[HeldLease] = []
    agent_id: str | None = None
    has_ended: bool = False


def name_of(text: str) -> str:
    """A file's name for any id or path."""
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:32]


def read_session(context: Context, session_id: str | None) -> Session:
    """The session's record, which is blank if there is none."""
    if session_id is None:
        return Session()
    session = _load(_older_notes(context, session_id), _path(context, "sessions", session_id))
    return replace(session, session_id=session_id)


@contextmanager
def editing_session(context: Context, session_id: str) -> Iterator[Session]:
    """The session's record, which is saved when the block ends. Every session waits for it."""
    with _locked(context) as folder:
        session = read_session(context, session_id)
        is_new = folder.status(name_of(session_id)) is None
        yield session
        _save(context, folder, name_of(session_id), session)
    if is_new:
        sweep(context)


def latest_sessions(context: Context, since_s: float = 0) -> Iterator[Session]:
    """The records that were saved since a time, the latest first."""
    return map(_load, _files(context, "sessions", since_s))


def cleared_since_s(context: Context, checkout: str) -> float:
    """For the session that follows a `/clear`. No host names the one before, but it has just ended.

    A row of them is followed back for a day, so that what they inherit does not grow stale.
    """
    for session in islice(latest_sessions(context), _MAX_SESSIONS_ASKED):
        if session.last_in == checkout:
            is_recent = context.clock() - session.cleared_since_s < DAY_S
            return session.cleared_since_s if is_recent else session.started_at_epoch_s
    return 0


def transcript_of(context: Context, project: Project, session_id: str) -> str | None:
    """The path of a session's log, so that a proof needs only the session's id."""
    known = read_session(context, session_id).transcripts.get(project.repository)
    return known or _text(_older_transcript(context, project, session_id)) or None


def focus_of(context: Context, session_id: str, notebook_folder: str) -> Focus | None:
    _adopt_older_foci(context)
    return read_session(context, session_id).foci.get(name_of(notebook_folder))


def focus_with_body(context: Context, body: str, notebook_folder: str) -> Focus | None:
    """The focus of the session that set this text, if one did."""
    sessions = islice(latest_sessions(context), _MAX_SESSIONS_ASKED)
    foci = (session.foci.get(name_of(notebook_folder)) for session in sessions)
    return next((focus for focus in foci if focus and focus.body == body), None)


def forget_sessions(
    context: Context, project: Project, session_id: str | None, recorded: Collection[str]
) -> None:
    """Erase one session's record, or with None those of the project and of `recorded`.

    A session that began in another project loses only what it has of this one.
    """
    if not os.path.isdir(context.settings.state_dir):
        return
    _adopt_older_foci(context)
    named = [session_id] if session_id else recorded
    paths = {_path(context, "sessions", each) for each in named}
    repository, checkouts = project.repository, project.owned_paths()
    with _locked(context) as folder:
        for path in paths | set(() if session_id else _files(context, "sessions")):
            session, name = _load(path), os.path.basename(path)
            foci = {
                key: each for key, each in session.foci.items() if each.repository != repository
            }
            is_ours = session.repository == repository or session.started_in in checkouts
            homes = [session.started_in, *(each.repository for each in foci.values())]
            if is_ours or (path in paths and not any(map(os.path.isdir, homes))):
                _erase(context, folder, name, session)
                continue
            parts = session.transcripts.pop(repository, None), session.fired.pop(repository, None)
            if any(parts) or foci != session.foci:
                session.foci = foci
                _save(context, folder, name, session)
        for each in named:
            _remove(_older_transcript(context, project, each))
            _remove(_older_notes(context, each))
        folder.sync()


def _erase(context: Context, folder: Folder, name: str, session: Session) -> None:
    """One that is still at work keeps its leases, or another agent might take its todos."""
    if session.leases and not session.has_ended:
        rest = Session(session.session_id, leases=session.leases, agent_id=session.agent_id)
        _save(context, folder, name, rest)
    else:
        folder.remove(name)


def refile_sessions(context: Context, move: Move) -> None:
    """Have the records of a project's sessions name its new path."""
    for found in latest_sessions(context):
        if move.old in (found.repository, *found.transcripts):
            with editing_session(context, found.session_id) as session:
                session.repository = move.checkout(session.repository)
                session.started_in = move.checkout(session.started_in)
                session.last_in = move.checkout(session.last_in)
                logs = session.transcripts.items()
                session.transcripts = {move.checkout(key): log for key, log in logs}
                session.fired = {move.checkout(key): times for key, times in session.fired.items()}
                for name, focus in session.foci.items():
                    session.foci[name] = replace(focus, repository=move.checkout(focus.repository))


def sweep(context: Context) -> None:
    """Remove the records that are old and whose logs are gone, once a day. It never fails."""
    # Its time is that of the last whole sweep.
    marker = f"{context.settings.state_dir}/sessions/.swept"
    now_s = context.clock()
    with suppress(OSError):
        if abs(now_s - os.path.getmtime(marker)) < DAY_S:
            return
    with suppress(OSError):
        paths = (path for name in ("sessions", *_OLDER_FOLDERS) for path in _files(context, name))
        old = (path for path in paths if now_s - os.path.getmtime(path) > _KEEP_S)
        expired = list(islice((path for path in old if not _names_a_log(path)), MAX_REMOVALS))
        for path in expired:
            with suppress(OSError):  # One that cannot go must not keep the others.
                _remove(path)
        if len(expired) < MAX_REMOVALS:
            os.close(os.open(marker, os.O_WRONLY | os.O_CREAT, 0o600))
            os.utime(marker, (now_s, now_s))


def _names_a_log(path: str) -> bool:
    """Proofs are rechecked against a log, so its path is kept for as long as it is there."""
    return any(map(os.path.exists, [_text(path), *_load(path).transcripts.values()]))


def _adopt_older_foci(context: Context) -> None:
    """Move each session's focus from its notebook's file into its record."""
    for path in _files(context, "focus"):
        with suppress(OSError, ValueError):
            for fields in msgspec.json.decode(_text(path), type=list[dict[str, Any]]):
                with editing_session(context, str(fields.get("session_id"))) as session:
                    session.foci.setdefault(os.path.basename(path), msgspec.convert(fields, Focus))
            _remove(path)


def _older_notes(context: Context, session_id: str) -> str:
    return _path(context, "notes", f"SessionNotes {session_id}")


def _older_transcript(context: Context, project: Project, session_id: str) -> str:
    return _path(context, "transcripts", f"{project.repository}\0{session_id}")


@contextmanager
def _locked(context: Context) -> Iterator[Folder]:
    path = f"{context.settings.state_dir}/sessions"
    wait_s = min(context.patience_s or 0, _HOOKS_WAIT_S) or context.database_wait_s
    with Folder.make(path, follow=True) as folder, folder.lock(wait_s):
        yield folder


def _save(context: Context, folder: Folder, name: str, session: Session) -> None:
    with Draft(folder) as draft:
        draft.write(json.dumps(msgspec.to_builtins(session)).encode())
        draft.publish(name)
    _remove(_older_notes(context, session.session_id))


def _path(context: Context, folder: str, about: str) -> str:
    return f"{context.settings.state_dir}/{folder}/{name_of(about)}"


def _files(context: Context, folder: str, since_s: float = 0) -> list[str]:
    """The paths in one of our folders that were written since a time, the latest first."""
    times = {}
    with suppress(OSError), os.scandir(f"{context.settings.state_dir}/{folder}") as entries:
        for entry in entries:
            with suppress(OSError):  # It has just been removed.
                times[f"{context.settings.state_dir}/{folder}/{entry.name}"] = entry.stat().st_mtime
    paths = (path for path in times if times[path] >= since_s and not path.endswith("/.swept"))
    return sorted(paths, key=times.__getitem__, reverse=True)


def _remove(path: str) -> None:
    if os.path.lexists(path):
        with Folder(os.path.dirname(path), follow=True) as folder:
            folder.remove(os.path.basename(path))


def _text(path: str) -> str:
    with suppress(UnusableFile):
        return read_text(path, _MAX_RECORD_BYTES) or ""
    return ""


def _load(*paths: str) -> Session:
    """The record that some files hold between them. What is torn counts as blank."""
    fields: dict[str, Any] = {}
    for path in paths:
        with suppress(ValueError, TypeError, RecursionError):
            fields |= json.loads(_text(path))
    with suppress(msgspec.ValidationError):
        return msgspec.convert(fields, Session)
    return Session(session_id=str(fields.get("session_id", "")))

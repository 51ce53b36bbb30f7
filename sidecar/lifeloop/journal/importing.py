"""`journal.import`: reads past sessions from the hosts' own logs, which it never changes."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from msgspec import Struct

from lifeloop.core.context import Context
from lifeloop.core.failures import as_lifeloop_error
from lifeloop.core.upkeep_contract import Move
from lifeloop.hosts.catalog import HOSTS, log_format_of
from lifeloop.hosts.conversation import NotTyped, Said
from lifeloop.hosts.log_contract import Log, Opening, epoch_s, extent_of
from lifeloop.journal import retention, writing
from lifeloop.journal.catching_up import Alignment, Changes, Happening, Ran, happenings
from lifeloop.journal.recording import Recorder
from lifeloop.journal.sessions import read_session
from lifeloop.project.git_layout import upward, work_tree_of
from lifeloop.project.locate import Project, find_project, home_folder
from lifeloop.project.registry import known_projects, move_since
from lifeloop.storage.files import warning
from lifeloop.system.paths import spelled
from lifeloop_protocol import journal as wire
from lifeloop_protocol.errors import NotPermitted, UnusableFile, printable
from lifeloop_protocol.limits import MIB
from lifeloop_protocol.method import Diagnostic

# What one commit holds. Hooks wait for it.
MAX_BATCH_ITEMS = 500
MAX_BATCH_BYTES = 4 * MIB
MAX_WARNINGS = 100


class _PastLog(Struct):
    log: Log
    opening: Opening
    size: int
    modified_s: float
    project: Project
    # From the paths in the log to those of today.
    move: Move | None


def import_sessions(context: Context, request: wire.ImportJournal) -> wire.ImportedSessions:
    if not context.settings.keeps_journal:
        raise NotPermitted("The journal is turned off, so nothing was imported", field="journal")
    project = find_project(request.project)
    warnings: list[Diagnostic] = []
    logs = [
        each
        for each in _past_logs(context, project, warnings)
        if request.all_projects or each.project.repository == project.repository
    ]
    # A parent comes before its forks, which are known by repeating it.
    logs.sort(
        key=lambda each: (epoch_s(each.opening.at) or 0, each.opening.is_fork, each.modified_s)
    )
    # A limit that was given here binds no other project.
    elsewhere = context.with_settings(journal_limits={})
    changes = Changes(elsewhere, dry_run=request.dry_run)
    if not request.dry_run:
        retention.remember_bounds(context, printable(project.repository))
    done, total = 0, sum(each.size for each in logs)
    for past in logs:
        context.share_done(done / (total or 1))
        try:
            is_here = past.project.repository == project.repository
            _read(context if is_here else elsewhere, past, changes)
        except _Unreadable as problem:
            warnings.append(warning("unreadable_log", str(problem), past.log.path))
        done += past.size
    changes.commit()
    context.share_done(1)
    sessions = len({each.opening.session_id for each in logs})
    return wire.ImportedSessions(
        sessions=sessions,
        imported=changes.added.total(),
        kinds=dict((+changes.added).most_common()),
        past_limits=changes.past_limits,
        text=_in_words(request, sessions, changes, warnings),
        warnings=warnings[:MAX_WARNINGS],
    )


def has_past_sessions() -> bool:
    """Whether any host has logs on this machine."""
    with suppress(OSError, UnusableFile):
        return any(next(log_format_of(host).find(()), None) for host in HOSTS)
    return False


def _past_logs(context: Context, here: Project, warnings: list[Diagnostic]) -> Iterator[_PastLog]:
    """Every host's logs. Of each, only the start is read, to see which project it belongs to."""
    known = known_projects(context)
    project_of = cache(_project_of)
    for host in HOSTS:
        logs: list[Log] = []
        try:
            logs += log_format_of(host).find({*here.owned_paths(), *known})
        except (OSError, UnusableFile) as error:
            reason = as_lifeloop_error(error).reason
            warnings.append(Diagnostic(warning="unreadable_log", message=reason))
        for log in logs:
            context.progress("Logs looked at")
            try:
                opening, extent = log.opening(), extent_of(log)
            except (OSError, UnusableFile) as error:
                warnings.append(
                    warning("unreadable_log", as_lifeloop_error(error).reason, log.path)
                )
                continue
            if not opening.folder:  # Nothing was said in it.
                continue
            # Its hooks may have filed it elsewhere, as from a submodule.
            folder = read_session(context, opening.session_id).started_in
            move = move_since(known, spelled(opening.folder), epoch_s(opening.at) or 0)
            folder = folder or (
                move.place(spelled(opening.folder)) if move else spelled(opening.folder)
            )
            yield _PastLog(log, opening, extent.size, extent.modified_s, project_of(folder), move)


def _project_of(folder: str) -> Project:
    """A folder that has gone, as worktrees do, counts for the repository that held it."""
    nearest = next(filter(os.path.isdir, upward(folder)), None)
    if nearest and os.path.isabs(folder) and (nearest == folder or work_tree_of(nearest)):
        project = find_project(nearest)
        if nearest == folder or project.checkout != home_folder():
            return project
    return Project(folder, folder)


class _Unreadable(Exception):
    """The fault is the log's, and not the journal's."""


def _read(context: Context, past: _PastLog, changes: Changes) -> None:
    recorder = Recorder(
        context,
        past.project,
        past.opening.session_id,
        is_scripted=past.opening.is_scripted,
        is_past=True,
        move=past.move,
    )
    alignment = Alignment(recorder, changes)
    for batch in _batches(past.log):
        with writing.reading(context) as tx:
            alignment.plan(tx, batch)
        if len(changes) >= MAX_BATCH_ITEMS:
            changes.commit()
    with writing.reading(context) as tx:
        alignment.finish(tx)


def _batches(log: Log) -> Iterator[list[Happening]]:
    batch: list[Happening] = []
    size = 0
    try:
        for found in happenings(log, 0, {}):
            batch.append(found)
            if isinstance(found, Ran):
                size += len(found.use.input) + len(found.end.output)
            elif isinstance(found, Said | NotTyped):
                size += len(found.text)
            if len(batch) >= MAX_BATCH_ITEMS or size >= MAX_BATCH_BYTES:
                yield batch
                batch, size = [], 0
    except (OSError, UnusableFile) as error:
        yield batch
        raise _Unreadable(as_lifeloop_error(error).reason) from None
    yield batch


def _in_words(
    request: wire.ImportJournal, sessions: int, changes: Changes, warnings: list[Diagnostic]
) -> str:
    lines = [f"Sessions found: {sessions:,}."]
    if not (sessions or request.all_projects):
        lines = ["No host has a log of a session in this project."]
    elif added := (+changes.added).most_common():
        kinds = ", ".join(f"{kind.replace('_', ' ')} {count:,}" for kind, count in added)
        which = "Entries that would be new" if request.dry_run else "New entries"
        lines.append(f"{which}: {changes.added.total():,} ({kinds}).")
    else:
        lines.append("Nothing in them is new to the journal.")
    if changes.past_limits:
        lines.append(
            f"Left out, as past a limit of age or size: {changes.past_limits:,}. By default only"
            " commands are, after 90 days; --journal-ttl-s 0, given in a project, keeps its own."
        )
    lines += (f"Warning: {each.message}" for each in warnings[:MAX_WARNINGS])
    return "\n".join(lines)

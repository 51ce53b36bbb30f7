"""`journal.import`: reads past sessions from the hosts' own logs, which it never changes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from lifeloop.core.context import Context
from lifeloop.core.failures import as_lifeloop_error
from lifeloop.core.upkeep_contract import Move
from lifeloop.hosts.catalog import HOSTS, log_format_of
from lifeloop.hosts.conversation import NotTyped, Said
from lifeloop.hosts.log_contract import Extent, Log, Opening, epoch_s
from lifeloop.journal import retention, writing
from lifeloop.journal.aligning import Alignment, Changes, EndedCall, LogItem
from lifeloop.journal.catching_up import items_in
from lifeloop.journal.recording import Recorder
from lifeloop.journal.sessions import read_session
from lifeloop.project.git_layout import upward, work_tree_of
from lifeloop.project.locate import Project, find_project, home_folder
from lifeloop.project.registry import known_projects, move_since
from lifeloop.system.paths import spelled
from lifeloop_protocol import journal as wire
from lifeloop_protocol.errors import NotPermitted, UnusableFile, printable
from lifeloop_protocol.limits import MIB
from lifeloop_protocol.method import Diagnostic

# What one commit holds. Hooks wait for it.
_MAX_BATCH_ITEMS = 500
_MAX_BATCH_BYTES = 4 * MIB
_MAX_WARNINGS = 100


class _PastLog(Struct):
    log: Log
    opening: Opening
    extent: Extent
    project: Project
    # From the paths in the log to those of today.
    move: Move | None

    def order(self) -> tuple[float, bool, float]:
        """A parent comes before its forks, which are known by repeating it."""
        return epoch_s(self.opening.at) or 0, self.opening.is_fork, self.extent.modified_s


def import_sessions(context: Context, request: wire.ImportJournal) -> wire.ImportedSessions:
    if not context.settings.keeps_journal:
        raise NotPermitted("The journal is turned off, so nothing was imported", field="journal")
    project = find_project(request.project)
    warnings: list[Diagnostic] = []
    logs = sorted(_past_logs(context, project, warnings, request.all_projects), key=_PastLog.order)
    # A limit that was given here binds no other project.
    elsewhere = context.with_settings(journal_limits={})
    changes = Changes(elsewhere, dry_run=request.dry_run)
    if not request.dry_run:
        retention.remember_bounds(context, printable(project.repository))
    done, total = 0, sum(each.extent.size for each in logs)
    for past in logs:
        context.share_done(done / (total or 1))
        is_here = past.project.repository == project.repository
        _read(context if is_here else elsewhere, past, changes, warnings)
        done += past.extent.size
    changes.commit()
    context.share_done(1)
    result = wire.ImportedSessions(
        sessions=len({each.opening.session_id for each in logs}),
        imported=changes.added.total(),
        kinds=dict((+changes.added).most_common()),
        past_limits=changes.past_limits,
        text="",
        warnings=warnings[:_MAX_WARNINGS],
    )
    return replace(result, text=_in_words(request, result))


def has_past_sessions() -> bool:
    """Whether any host has logs on this machine."""
    with suppress(OSError, UnusableFile):
        return any(next(log_format_of(host).find(()), None) for host in HOSTS)
    return False


@contextmanager
def _reading_log(warnings: list[Diagnostic], path: str | None = None) -> Iterator[None]:
    """A log that cannot be read becomes a warning, and hides no other."""
    try:
        yield
    except (OSError, UnusableFile) as error:
        reason, path = as_lifeloop_error(error).reason, path and printable(path)
        warnings.append(Diagnostic(warning="unreadable_log", message=printable(reason), path=path))


def _past_logs(
    context: Context, here: Project, warnings: list[Diagnostic], all_projects: bool
) -> Iterator[_PastLog]:
    """Every host's logs. Of each, only the start is read, to see which project it belongs to."""
    known, project_of = known_projects(context), cache(_project_of)
    logs: list[Log] = []
    for host in HOSTS:
        with _reading_log(warnings):
            logs += log_format_of(host).find({*here.owned_paths(), *known})
    for log in logs:
        context.progress("Logs looked at")
        with _reading_log(warnings, log.path):
            opening = log.opening()
            if not opening.folder:  # Nothing was said in it.
                continue
            folder = spelled(opening.folder)
            move = move_since(known, folder, epoch_s(opening.at) or 0)
            # Its hooks may have filed it elsewhere, as from a submodule.
            filed_in = read_session(context, opening.session_id).started_in
            project = project_of(filed_in or (move.place(folder) if move else folder))
            if all_projects or project.repository == here.repository:
                yield _PastLog(log, opening, log.extent(), project, move)


def _project_of(folder: str) -> Project:
    """A folder that has gone, as worktrees do, counts for the repository that held it."""
    nearest = next(filter(os.path.isdir, upward(folder)), None)
    if nearest and os.path.isabs(folder) and (nearest == folder or work_tree_of(nearest)):
        project = find_project(nearest)
        if nearest == folder or project.checkout != home_folder():
            return project
    return Project(folder, folder)


def _read(context: Context, past: _PastLog, changes: Changes, warnings: list[Diagnostic]) -> None:
    session_id, is_scripted = past.opening.session_id, past.opening.is_scripted
    recorder = Recorder(
        context, past.project, session_id, is_scripted=is_scripted, is_past=True, move=past.move
    )
    alignment = Alignment(recorder, changes)
    for batch in _batches(past.log, warnings):
        with writing.reading(context) as tx:
            alignment.plan(tx, batch)
        if len(changes.steps) >= _MAX_BATCH_ITEMS:
            changes.commit()
    with writing.reading(context) as tx:
        alignment.finish(tx)


def _batches(log: Log, warnings: list[Diagnostic]) -> Iterator[list[LogItem]]:
    batch: list[LogItem] = []
    size = 0
    with _reading_log(warnings, log.path):
        for item in items_in(log, 0, {}):
            batch.append(item)
            if isinstance(item, EndedCall):
                size += len(item.use.input) + len(item.end.output)
            elif isinstance(item, Said | NotTyped):
                size += len(item.text)
            if len(batch) >= _MAX_BATCH_ITEMS or size >= _MAX_BATCH_BYTES:
                yield batch
                batch, size = [], 0
    yield batch


def _in_words(request: wire.ImportJournal, result: wire.ImportedSessions) -> str:
    lines = [f"Sessions found: {result.sessions:,}."]
    if not (result.sessions or request.all_projects):
        lines = ["No host has a log of a session in this project."]
    elif result.kinds:
        kinds = (f"{kind.replace('_', ' ')} {count:,}" for kind, count in result.kinds.items())
        which = "Entries that would be new" if request.dry_run else "New entries"
        lines.append(f"{which}: {result.imported:,} ({', '.join(kinds)}).")
    else:
        lines.append("Nothing in them is new to the journal.")
    if result.past_limits:
        lines.append(
            f"Left out as too old, or for lack of room: {result.past_limits:,}. By default these"
            " are only shell commands, which are kept for 90 days. To keep a project's for ever,"
            " run `lifeloop journal import --journal-ttl-s 0` in it."
        )
    lines += (f"Warning: {each.message}" for each in result.warnings)
    return "\n".join(lines)

"""Keeps the generated region of a goal's Markdown file current, and leaves the rest of it alone."""

import os
from codecs import BOM_UTF8
from contextlib import suppress

from msgspec.structs import replace

from lifeloop.core.context import Context
from lifeloop.core.failures import describe
from lifeloop.proof.checkouts import note_workbench
from lifeloop.storage.files import open_regular, read_text, unusable, write_files
from lifeloop.storage.folder import Folder
from lifeloop.system.paths import realpath
from lifeloop.work.access.locate import reading, reading_database
from lifeloop.work.harness.loopx_document import MAX_FILE_BYTES, Document
from lifeloop.work.harness.records import changes_since
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.stored import StoredGoal
from lifeloop.work.views.markdown import BEGIN_MARKER, END_MARKER, count_blanks, region
from lifeloop.work.views.summaries import projection_fields
from lifeloop_protocol.errors import LifeloopError, NotFound, WrongAuthority, printable
from lifeloop_protocol.method import Diagnostic
from lifeloop_protocol.work import views as wire


def keep_current(context: Context, goal: StoredGoal) -> list[Diagnostic]:
    """Render the workbench. The write is already committed, so a failure is only a warning."""
    note_workbench(context, goal.goal_id, goal.workbench)
    if goal.is_markdown:
        return []
    try:
        return render(context, wire.RenderWorkbench(goal_id=goal.goal_id)).warnings
    except (OSError, LifeloopError) as error:
        cause = describe(error) if isinstance(error, OSError) else error.reason
    message = f"Committed, but the workbench is behind ({cause}). Repair it with work.workbench"
    path = printable(goal.workbench or "")
    return [Diagnostic(warning="render_failed", message=printable(message), path=path)]


def render(context: Context, request: wire.RenderWorkbench) -> wire.Workbench:
    """Write the goal's present revision into its workbench."""
    with reading_database(context, request.goal_id) as goal:
        path = _workbench_path(goal)
    # The goal is read again under the lock, so that an older render never replaces a newer one.
    with (
        Folder(os.path.dirname(realpath(path))) as folder,
        folder.lock(context.limits.lock_wait_s),
    ):
        with reading_database(context, goal.id) as goal:
            generated = region(goal)
        old = read_text(path, MAX_FILE_BYTES) or ""
        before, after = _around_region(goal, path, old)
        new = before + generated + after
        write_files({path: _in_style_of(path, new)})
    rendered = wire.Workbench(**projection_fields(goal), path=printable(path))
    if count_blanks(new) > count_blanks(old):  # Every later write would repeat it otherwise.
        message = "What looks like a secret is left out of the workbench, but stays in the goal"
        warning = Diagnostic(warning="secret_blanked", message=message, path=rendered.path)
        return replace(rendered, warnings=[*rendered.warnings, warning])
    return rendered


def _in_style_of(path: str, text: str) -> str:
    """The text with the line ends of the file's first line, and its BOM if it has one."""
    first_line = b""
    with suppress(FileNotFoundError), open_regular(path) as file:
        first_line = file.readline(MAX_FILE_BYTES)
    if first_line.endswith(b"\r\n"):
        text = text.replace("\n", "\r\n")
    return f"\ufeff{text}" if first_line.startswith(BOM_UTF8) else text


def freshness(context: Context, request: wire.GetFreshness) -> wire.Freshness:
    """Say what has changed since the request's revision, or else since the workbench's."""
    with reading(context, request.goal_id) as goal:
        revision = _rendered_revision(goal) if request.revision is None else request.revision
        return changes_since(goal, revision, request.limit)


def _workbench_path(goal: GoalTx) -> str:
    if goal.stored.is_markdown:
        reason = f"{goal.stored.workbench} is the source, and no projection"
        raise WrongAuthority(reason, authority="markdown")
    if goal.stored.workbench is None:
        reason = f"Goal {goal.id} has no workbench; set one with work.goal.update"
        raise NotFound(reason, field="workbench")
    return goal.stored.workbench


def _rendered_revision(goal: GoalTx) -> int:
    """The revision that the workbench shows; 0 if it has no region of this goal."""
    begin = BEGIN_MARKER.search(read_text(_workbench_path(goal), MAX_FILE_BYTES) or "")
    if begin and begin["goal_id"] == goal.id:
        return int(begin["revision"])
    return 0


def _around_region(goal: GoalTx, path: str, text: str) -> tuple[str, str]:
    """The file's text to keep before the region, and after it."""
    begins = list(BEGIN_MARKER.finditer(text))
    ends = text.count(END_MARKER)
    if not begins and not ends:
        # Make room: in place of todos that were cut over, or else at the end.
        document = Document(path, text)
        if document.sha256 == goal.stored.markdown_sha256 and document.todo_headings:
            return _around_todos(document)
        return (text.rstrip("\n") or "# Active Goal State") + "\n\n", "\n"
    if len(begins) != 1 or ends != 1 or text.index(END_MARKER) < begins[0].end():
        raise unusable(path, "The generated region needs its two lifeloop:work markers, once each")
    begin = begins[0]
    if begin["goal_id"] != goal.id:
        raise unusable(path, f"It is the workbench of goal {begin['goal_id']}")
    _, _, after = text.partition(END_MARKER)
    return text[: begin.start()], after


def _around_todos(document: Document) -> tuple[str, str]:
    """The text before and after the first todo section, less the items that the region shows."""
    kept = {
        number: line
        for number, line in enumerate(document.lines, 1)
        if number not in document.item_lines
    }
    for heading in document.todo_headings:
        below = (line for number, line in kept.items() if number > heading and line.strip())
        next_line = next(below, None)
        if next_line is None or next_line.startswith("## "):  # Its section is now empty.
            del kept[heading]
    split = document.todo_headings[0]
    before = "\n".join(line for number, line in kept.items() if number < split).rstrip("\n")
    after = "\n".join(line for number, line in kept.items() if number >= split).strip("\n")
    return f"{before}\n\n", f"\n\n{after}\n" if after else "\n"

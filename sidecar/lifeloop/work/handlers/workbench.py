"""The generated region of ACTIVE_GOAL_STATE.md. Whatever lies outside its markers is left alone."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from urllib.parse import quote

from lifeloop.core.context import Context
from lifeloop.storage.files import read_text, unusable, write_files
from lifeloop.storage.folder import Folder
from lifeloop.work.access import locate as authority
from lifeloop.work.loopx.document import MAX_FILE_BYTES, Document
from lifeloop.work.store.goal_tx import Goal
from lifeloop.work.store.schema import StoredTodo
from lifeloop.work.views.summaries import contract
from lifeloop_protocol.errors import NotFound, WrongAuthority, printable
from lifeloop_protocol.work import views as wire
from lifeloop_protocol.work.todos import State

# Every commit renders, so the work that takes must not grow with the goal.
MAX_ITEMS_PER_STATE = 100
_BEGIN = re.compile(
    r"^<!-- lifeloop:work goal_id=(\S+) revision=([0-9]{1,16}) .*-->[ \t]*$", re.MULTILINE
)
_END = "<!-- lifeloop:work end -->"
_STATES: tuple[State, ...] = (
    "gate",
    "user",
    "leased",
    "ready",
    "waiting",
    "blocked",
    "deferred",
    "done",
    "superseded",
)
_CHECKBOXES = {"done": "x", "superseded": "x", "deferred": "-"}


def _path(goal: Goal) -> str:
    if goal.head.is_markdown:
        raise WrongAuthority(
            f"{goal.head.workbench} is the source, and no projection", authority="markdown"
        )
    if goal.head.workbench is None:
        raise NotFound(
            f"Goal {goal.id} has no workbench; set one with work.goal.update", field="workbench"
        )
    return goal.head.workbench


def rendered_revision(goal: Goal) -> int:
    begin = _BEGIN.search(read_text(_path(goal), MAX_FILE_BYTES) or "")
    return int(begin[2]) if begin and begin[1] == goal.id else 0


def render_workbench(context: Context, request: wire.RenderWorkbench) -> wire.Workbench:
    return render(context, request.goal_id)


def render(context: Context, goal_id: str | None) -> wire.Workbench:
    with authority.registered(context, goal_id) as goal:
        path = _path(goal)
    # The goal is read under the lock, so that an older render never replaces a newer one.
    with (
        Folder(os.path.dirname(os.path.realpath(path))) as folder,
        folder.lock(context.limits.lock_wait_s),
    ):
        with authority.registered(context, goal.id) as goal:
            region = "\n".join(_region(goal))
        before, after = _around_region(goal, path, read_text(path, MAX_FILE_BYTES) or "")
        write_files({path: before + region + after})
    return wire.Workbench(**contract(goal), path=printable(path))


def _around_region(goal: Goal, path: str, text: str) -> tuple[str, str]:
    begins = list(_BEGIN.finditer(text))
    if not begins and _END not in text:
        document = Document(path, text)
        if document.sha256 == goal.head.markdown_sha256 and document.todo_headings:
            return _without_todos(document)
        return (text.rstrip("\n") or "# Active Goal State") + "\n\n", "\n"
    if len(begins) != 1 or text.count(_END) != 1 or text.index(_END) < begins[0].end():
        raise unusable(path, "The generated region needs its two lifeloop:work markers, once each")
    if begins[0][1] != goal.id:
        raise unusable(path, f"It is the workbench of goal {begins[0][1]}")
    return text[: begins[0].start()], text.partition(_END)[2]


def _without_todos(document: Document) -> tuple[str, str]:
    """The file as it was cut over, less the items that the region now shows."""
    kept = {
        number: line
        for number, line in enumerate(document.lines, 1)
        if number not in document.item_lines
    }
    for heading in document.todo_headings:
        rest = (line for number, line in kept.items() if number > heading and line.strip())
        if next(rest, "## ").startswith("## "):
            del kept[heading]
    split = document.todo_headings[0]
    before = "\n".join(line for number, line in kept.items() if number < split).rstrip("\n")
    after = "\n".join(line for number, line in kept.items() if number >= split).strip("\n")
    return f"{before}\n\n", f"\n\n{after}\n" if after else "\n"


def _region(goal: Goal) -> Iterator[str]:
    cut = []
    sections: dict[str, list[str]] = {
        "User Todo": [],
        "Agent Todo": [],
        "Completed Work Archive": [],
    }
    for state in _STATES:
        todos = list(islice(goal.in_state(state), MAX_ITEMS_PER_STATE + 1))
        if len(todos) > MAX_ITEMS_PER_STATE:
            cut.append(f"Only the first {MAX_ITEMS_PER_STATE} {state} todos are shown.")
        for todo in todos[:MAX_ITEMS_PER_STATE]:
            finished = todo.status in ("done", "superseded")
            heading = "Completed Work Archive" if finished else f"{todo.role.title()} Todo"
            sections[heading] += _item(goal, todo)
    source = f"goal_id={goal.id} revision={goal.revision}"
    yield f"<!-- lifeloop:work {source} projection_is_writable=false -->"
    yield f"\n## Goal\n\n> {_escaped(goal.head.objective)}\n"
    yield f"The goal is {goal.head.status}. This is generated: edits between the markers are lost."
    yield from cut
    for heading, lines in sections.items():
        yield f"\n## {heading}\n"
        yield from lines or ["None."]
    yield f"\n{_END}"


def _item(goal: Goal, todo: StoredTodo) -> list[str]:
    lease = todo.live_lease(goal.now)
    metadata = {
        "todo_id": todo.todo_id,
        "status": "done" if todo.status == "superseded" else todo.status,
        "state": todo.state(goal.now),
        "role": todo.role,
        "task_class": todo.is_gate and "user_gate",
        "claimed_by": lease and lease.agent_id,
        "superseded_by": todo.superseded_by,
    }
    pairs = " ".join(f"{key}={quote(str(value))}" for key, value in metadata.items() if value)
    checkbox = _CHECKBOXES.get(todo.status, " ")
    return [
        f"- [{checkbox}] [{todo.priority}] {_escaped(todo.text)}",
        f"  <!-- loopx:todo {pairs} -->",
    ]


def _escaped(text: str) -> str:
    text = re.sub(r"[\\`*\[\]#~|]|(?<!\w)_|_(?!\w)", r"\\\g<0>", printable(" ".join(text.split())))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")

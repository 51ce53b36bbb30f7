"""The text of a workbench's generated region, which LoopX's reader can also parse."""

import re
from itertools import islice
from urllib.parse import quote

from lifeloop.core.clock import iso_time
from lifeloop.formats.secrets import BLANK, blank_secrets
from lifeloop.work.rules.claiming import claimable
from lifeloop.work.rules.states import is_finished
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.stored import StoredTodo
from lifeloop_protocol.errors import printable
from lifeloop_protocol.work.journal import Run
from lifeloop_protocol.work.todos import State
from lifeloop_protocol.work.views import SCHEMA_VERSION

# Every commit renders, so only so many todos are read, however large the goal.
_MAX_ITEMS_PER_STATE = 100
_RECENT_RUNS = 5

# The first and the last line of a region.
BEGIN_MARKER = re.compile(
    r"^<!-- lifeloop:work goal_id=(?P<goal_id>\S+) revision=(?P<revision>[0-9]{1,16}) .*-->[ \t]*$",
    re.MULTILINE,
)
END_MARKER = "<!-- lifeloop:work end -->"

_STATES_IN_ORDER: tuple[State, ...] = (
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
_HEADINGS = ("Next Action", "User Todo", "Agent Todo", "Progress", "Completed Work Archive")
_CHECKBOXES = {"done": "x", "superseded": "x", "deferred": "-"}


def region(goal: GoalTx) -> str:
    """The goal and its todos as Markdown, from the begin marker to the end marker."""
    source = f"goal_id={goal.id} revision={goal.revision}"
    stamp = f"schema_version={SCHEMA_VERSION} generated_at={iso_time(goal.now)}"
    lines = [
        f"<!-- lifeloop:work {source} {stamp} projection_is_writable=false -->",
        f"\n## Goal\n\n> {_at_line_start(goal.stored.objective)}\n",
        f"The goal is {goal.stored.status}. This is generated: edits between the markers are lost.",
    ]
    sections: dict[str, list[str]] = {heading: [] for heading in _HEADINGS}
    for state in _STATES_IN_ORDER:
        todos = list(islice(goal.in_state(state), _MAX_ITEMS_PER_STATE + 1))
        if len(todos) > _MAX_ITEMS_PER_STATE:
            lines.append(f"Only the first {_MAX_ITEMS_PER_STATE} {state} todos are shown.")
        for todo in todos[:_MAX_ITEMS_PER_STATE]:
            sections[_heading_for(todo)].append(_item(goal, todo))
    sections["Next Action"] = [f"- {_escaped(line)}" for line in _next_actions(goal)]
    sections["Progress"] = [f"- {_escaped(line)}" for line in _progress(goal)]
    for heading, items in sections.items():
        lines.append(f"\n## {heading}\n")
        lines += items or ["None."]
    lines.append(f"\n{END_MARKER}")
    return "\n".join(lines)


def count_blanks(text: str) -> int:
    """How many secrets are left out of a workbench's text."""
    return text.count(_escaped(BLANK))


def _heading_for(todo: StoredTodo) -> str:
    if is_finished(todo):
        return "Completed Work Archive"
    return "User Todo" if todo.role == "user" else "Agent Todo"


def _item(goal: GoalTx, todo: StoredTodo) -> str:
    """A todo as a list item, with its metadata in a comment on the line below."""
    metadata = {
        "todo_id": todo.todo_id,
        "status": "done" if todo.status == "superseded" else todo.status,  # LoopX has no such one.
        "state": todo.state(goal.now),
        "role": todo.role,
    }
    if todo.is_gate:
        metadata["task_class"] = "user_gate"
    if lease := todo.live_lease(goal.now):
        metadata["claimed_by"] = lease.agent_id
    if todo.superseded_by:
        metadata["superseded_by"] = todo.superseded_by
    pairs = " ".join(f"{key}={quote(value)}" for key, value in metadata.items())
    checkbox = _CHECKBOXES.get(todo.status, " ")
    return f"- [{checkbox}] [{todo.priority}] {_escaped(todo.text)}\n  <!-- loopx:todo {pairs} -->"


def _at_line_start(text: str) -> str:
    """As `_escaped`, where the text's first characters could also begin a list or a rule."""
    return re.sub(r"^(\d+(?=[.)](?: |$))|(?=[-+](?: |-|$)))", r"\1\\", _escaped(text))


def _escaped(text: str) -> str:
    """A user's text on one line, with no secret, and nothing that Markdown or HTML acts on."""
    text = blank_secrets(text)
    text = re.sub(r"[\\`*\[\]#~|]|(?<!\w)_|_(?!\w)", r"\\\g<0>", printable(" ".join(text.split())))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


# A goal in a few sentences: what should happen next, and how far it has come.


def _next_actions(goal: GoalTx) -> list[str]:
    """What the last run said should follow, and the first thing for a person and for an agent."""
    if goal.stored.status == "closed":
        return ["None: the goal is closed."]
    actions = []
    for run in goal.records(Run, limit=1, newest_first=True):
        about = goal.todo(run.todo_id) if run.todo_id else None
        is_overtaken = about and is_finished(about) and about.revision > run.revision
        if run.next_action and not is_overtaken:
            actions.append(f"From {run.agent_id}'s last run: {run.next_action}")
    if gate := next(goal.in_state("gate"), None):
        actions.append(f"Decide {gate.todo_id}: {gate.text}")
    elif todo := next(goal.in_state("user"), None):
        verb = "Sign off" if todo.awaits_sign_off else "A person does"
        actions.append(f"{verb} {todo.todo_id}: {todo.text}")
    if todo := next(claimable(goal, None), None):
        actions.append(f"Claim {todo.todo_id}: {todo.text}")
    return actions or [_when_nothing_is_ready(goal)]


def _when_nothing_is_ready(goal: GoalTx) -> str:
    states = goal.counts().keys()
    if not states:
        return "Add a todo."
    if "leased" in states:
        return "Wait for the agents that are at work."
    if states - {"done", "superseded"}:
        return "Nothing can be claimed. Reopen or cancel what is blocked or deferred."
    return "Everything is finished. Close the goal."


def _progress(goal: GoalTx) -> list[str]:
    """How much is done, what the goal itself must pass, and the latest runs, newest first."""
    counts = goal.counts()
    counts.pop("superseded", None)
    total, done = sum(counts.values()), counts.pop("done", 0)
    rest = ", ".join(f"{count} {state}" for state, count in counts.items())
    lines = [f"{done} of {total} done" + (f"; {rest}." if rest else ".")]
    lines += (f"The goal must pass: {command}" for command in goal.stored.commands)
    for run in goal.records(Run, limit=_RECENT_RUNS, newest_first=True):
        when = iso_time(run.recorded_at_epoch_s)
        lines.append(f"{when}, {run.agent_id} ({run.outcome}): {run.summary}")
    return lines

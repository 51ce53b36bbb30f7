"""Copilot CLI's logs: `session-state/<session>/events.jsonl`, sub-agents included."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from glob import escape, iglob

from msgspec import Raw, Struct

from lifeloop.formats.jsonl import Gap, load, opening_records, records_and_gaps, text_field
from lifeloop.hosts.conversation import NotTyped, Rewound, Said, Talk, answers_to, stamped
from lifeloop.hosts.log_contract import ABSENT, Events, Log, LogFormat, Opening, ToolEnd, ToolUse
from lifeloop.system.paths import expanduser, spelled
from lifeloop.system.shell import Shell
from lifeloop_protocol.evidence import Outcome

SHELL_TOOLS: dict[str, Shell] = {"bash": "sh", "powershell": "powershell"}
_ABOUT_A_CALL = re.compile(rb'"tool\.execution_')
_READING_TOOLS = ("read_bash", "read_powershell")


class _Result(Struct, gc=False):
    content: Raw = ABSENT
    feedback: str = ""


class _Place(Struct, gc=False):
    cwd: str | None = None
    branch: str = ""


class _Data(_Place, gc=False, rename="camel"):
    """The fields that we read, of whichever kind of row."""

    session_id: str = ""
    context: _Place | str | None = None
    content: Raw = ABSENT
    source: object = None
    is_autopilot_continuation: bool = False
    tool_call_id: str = ""
    tool_name: str = ""
    arguments: Raw = ABSENT
    success: bool = False
    result: _Result | str | None = None
    file_edits: Raw = ABSENT
    response: Raw = ABSENT
    summary_content: str = ""
    info_type: str = ""
    hook_type: str = ""
    input: Raw = ABSENT
    output: Raw = ABSENT


class _Row(Struct, gc=False, rename="camel"):
    type: str
    data: _Data
    id: str = ""
    timestamp: str | None = None
    # Only in a sub-agent's rows.
    agent_id: str | None = None


class _Calls:
    """Turns rows into calls. Each command has a shell of its own, in the session's folder."""

    def __init__(self, place: _Place) -> None:
        self.place = place
        self._under_way: dict[str, ToolUse] = {}
        # By its shell's id, each command that has outlasted its call.
        self._running: dict[str, ToolUse] = {}

    def read(self, row: _Row) -> Iterator[ToolUse | ToolEnd]:
        data = row.data
        if row.type == "session.resume" and type(data.context) is _Place:
            self.place, self._running = data.context, {}
        elif row.type == "session.context_changed":
            self.place = data
        elif row.type == "tool.execution_start":
            shell, name = SHELL_TOOLS.get(data.tool_name), data.tool_name
            use = ToolUse(data.tool_call_id, name, data.arguments, bool(shell), row.timestamp)
            use.cwd, use.shell = self.place.cwd, shell or "sh"
            self._under_way[use.id] = use
            yield use
        elif row.type == "tool.execution_complete":
            yield from self._ends(row, self._under_way.pop(data.tool_call_id, None))

    def _ends(self, row: _Row, use: ToolUse | None) -> Iterator[ToolEnd]:
        data = row.data
        output = data.result.content if type(data.result) is _Result else ABSENT
        outcome: Outcome = "succeeded" if data.success else "failed"
        end = ToolEnd(data.tool_call_id, outcome, output, row.timestamp, has_run=data.success)
        end.branch = self.place.branch
        if not (use and data.success and (use.is_shell or use.name in _READING_TOOLS)):
            yield end
            return
        shell_id, status, _ = ending_of(str(load(output)))
        end.outcome = "unknown" if status is None else "failed" if status else "succeeded"
        if use.is_shell and shell_id and status is None:
            self._running[shell_id] = use
            return
        yield end
        if status is not None and not use.is_shell and (began := self._running.pop(shell_id, None)):
            # It is dated to its start, since the agent was free to edit files while it ran.
            yield ToolEnd(began.id, end.outcome, output, began.at, branch=end.branch)


def ending_of(output: str) -> tuple[str, int | None, str]:
    """From the line that the host adds: the shell's id, any exit status, and what stands before."""
    before, _, line = output.rstrip().rpartition("<")
    if not line.endswith(">"):
        return "", None, output
    shell, status = re.search(r"shellId: ([\w-]+)", line), re.search(r"exit code (-?\d+)>", line)
    return shell[1] if shell else "", int(status[1]) if status else None, before.removesuffix("\n")


class _Conversation:
    """Turns rows into talk."""

    def __init__(self) -> None:
        # What the hooks last heard as a prompt, and their last reason for refusing a stop.
        self._heard = self._stop_reason = ""

    def read(self, row: _Row) -> Iterator[Talk]:
        data = row.data
        if row.type == "tool.execution_complete" and data.success:
            for number, edit in enumerate(load(data.file_edits) or ()):
                yield Said("edit", str(edit.get("path")), f"{row.id} {number}")
        elif row.type == "permission.completed" and type(data.result) is _Result:
            yield Said("refusal", data.result.feedback, row.id)
        elif row.type == "human_response.recorded":
            yield from _said_in_dialog(row)
        elif not row.agent_id:
            yield from self._of_the_session(row)

    def _of_the_session(self, row: _Row) -> Iterator[Talk]:
        data = row.data
        if row.type == "hook.start" and data.hook_type == "userPromptSubmitted":
            self._heard = text_field(data.input, "prompt")
        elif row.type == "hook.end" and data.hook_type == "agentStop":
            self._stop_reason = text_field(data.output, "reason")
        elif row.type == "user.message":
            text, heard, self._heard = str(load(data.content) or ""), self._heard, ""
            is_typed = data.source in (None, "user") and not data.is_autopilot_continuation
            if is_typed and text != self._stop_reason:
                yield Said("prompt", text, row.id, sent_as=heard)
            else:
                yield NotTyped(heard or text)
        elif row.type == "assistant.message":
            yield Said("reply", str(load(data.content) or ""), row.id)
        elif row.type == "session.compaction_complete":
            yield Said("summary", data.summary_content, row.id)
        elif row.type == "session.info" and data.info_type == "rewind":
            yield Rewound("", cut_at=row.timestamp)


def _said_in_dialog(row: _Row) -> list[Said]:
    match load(row.data.response):
        case {"responseKind": "ask_user", "content": dict(answers), "message": question}:
            if len(answers) == 1:
                return answers_to(row.id, [(question, *answers.values())])
            return answers_to(row.id, ((f"{question} ({k})", v) for k, v in answers.items()))
        case {"responseKind": "exit_plan_mode", "approved": True} as plan:
            text = plan.get("planContent") or plan.get("summary") or ""
            return [Said("approved_plan", str(text), row.id)]
        case {"responseKind": "exit_plan_mode", "feedback": str(reason)}:
            return [Said("refusal", reason, row.id, question="exit_plan_mode")]
    return []


class CopilotLog(Log):
    # It is written a tenth of a second after the host has last added to it.
    lag_s = 0.3

    def __init__(self, path: str, start: _Row) -> None:
        self.path, self.session_id = path, start.data.session_id
        self._start = start
        self._place = start.data.context if type(start.data.context) is _Place else _Place()

    def events(self, start: int = 0, *, with_talk: bool = False) -> Events:
        calls, conversation = _Calls(self._place), _Conversation()
        for row in records_and_gaps(self.path, _Row, _ABOUT_A_CALL, start):
            if isinstance(row, Gap):
                yield row
                continue
            yield from calls.read(row)
            if with_talk:
                branch = "" if start else calls.place.branch  # It may have changed before `start`.
                yield from stamped(conversation.read(row), row.timestamp, branch)

    def opening(self) -> Opening:
        told = (row for row in opening_records(self.path, _Row) if row.type == "system.message")
        instructions = next((bytes(row.data.content) for row in told), b"")
        is_scripted = b"You are running in non-interactive mode" in instructions
        return Opening(self.session_id, self._place.cwd, self._start.timestamp, is_scripted)


def open_log(path: str, session_id: str = "") -> Log | None:
    first = next(opening_records(path, _Row), None)
    return CopilotLog(path, first) if first and first.type == "session.start" else None


def _find(folders: Collection[str]) -> Iterator[Log]:
    top = escape(os.environ.get("COPILOT_HOME") or expanduser("~/.copilot"))
    for path in iglob(f"{top}/session-state/*/events.jsonl"):
        with suppress(OSError):
            if log := open_log(spelled(path)):
                yield log


LOG_FORMAT = LogFormat(open_log, _find)

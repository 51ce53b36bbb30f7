"""The rows of a transcript, and the conversation that they hold."""

from collections import deque
from collections.abc import Iterator
from itertools import islice

from msgspec import Raw, Struct
from msgspec.structs import asdict

from lifeloop.formats.jsonl import load
from lifeloop.hosts.claude_code import talk
from lifeloop.hosts.conversation import (
    END_OF_TURN,
    NotTyped,
    Rewound,
    Said,
    SaidKind,
    Talk,
    stamped,
)
from lifeloop.hosts.log_contract import ABSENT, ToolUse, text_of

# How many rows back a rewind is followed.
_MAX_ROWS_KNOWN = 100_000
_MAX_QUEUED_PROMPTS = 100
_BEFORE_A_REASON = "To tell you how to proceed, the user said:\n"
_BEFORE_A_PLAN = "Implement the following plan:\n\n"
_AFTER_A_PLAN = "\n\nIf you need specific details from before exiting plan mode"


class Block(Struct, gc=False):
    type: str = ""
    id: str = ""
    name: str = "unknown"
    input: Raw = ABSENT
    tool_use_id: str = ""
    content: Raw = ABSENT
    is_error: object = False
    text: Raw = ABSENT


class Message(Struct, gc=False):
    content: list[Block] | str | None = None
    id: object = None
    model: object = None


class Details(Struct, gc=False, rename="camel"):
    interrupted: object = False
    # Set when a non-zero exit is not counted as an error, as for grep's "No matches found".
    return_code_interpretation: object = None
    background_task_id: object = None
    status: object = None
    hidden_run_failure: object = None
    answers: object = None
    annotations: object = None
    plan: object = None
    task: object = None


class Row(Struct, gc=False, rename="camel"):
    """As much of a row as a proof needs."""

    message: Message | str | None = None
    tool_use_result: Details | str | list[Raw] | None = None
    timestamp: str | None = None
    type: str = ""
    # Where the shell stood when the row was written.
    cwd: str | None = None
    git_branch: str | None = None
    executed_input: object = None
    # A `call-started` row is written at once, and the call's other rows some time later.
    tool_use_id: str = ""
    name: object = None
    input: Raw = ABSENT


class _Attachment(Struct, gc=False, rename="camel"):
    type: str = ""
    prompt: list[Block] | str | None = None
    origin: object = None
    command_mode: object = "prompt"


class WholeRow(Row, gc=False, rename="camel"):
    uuid: str | None = None
    # The row before it, or None at the start. Empty if the log does not say.
    parent_uuid: str | None = ""
    subtype: object = None
    is_meta: object = False
    is_compact_summary: object = False
    is_sidechain: object = False
    origin: object = None
    plan_content: object = None
    plan_feedback: object = None
    user_feedback: object = None
    attachment: _Attachment | None = None
    # A `queue-operation` row's.
    operation: object = None
    content: Raw = ABSENT

    @property
    def log_id(self) -> str:
        return self.uuid or self.timestamp or ""


class _Queue:
    """Earlier versions log what is typed during a turn only as it passes through a queue.

    A row does not say what it takes from the queue, and the host's own notices enter it and leave
    unlogged. So any removal counts for all that a person has waiting there.
    """

    def __init__(self) -> None:
        self._waiting: deque[Said] = deque(maxlen=_MAX_QUEUED_PROMPTS)
        self._removed: list[Said] = []
        self._is_sending = False

    def read(self, row: WholeRow) -> Iterator[Said]:
        text = text_of(row.content)
        words = talk.typed_words(text)
        self._is_sending = row.operation == "dequeue"
        if row.operation == "enqueue" and words:
            self._waiting.append(Said("prompt", words, row.log_id, row.timestamp))
        elif row.operation == "popAll":
            self._waiting.clear()
        elif row.operation == "remove" and words:  # Later versions log it again, in full.
            self._drop(words)
        elif row.operation == "remove" and not text and self._waiting:
            self._removed = list(self._waiting)
            self._waiting.clear()
            yield from self._removed

    def note_sent(self, prompt: Said) -> None:
        """One that only seemed to have been removed is given the id that it had then."""
        if not self._drop(prompt.text) and self._is_sending:
            same = (each.log_id for each in self._removed if each.text == prompt.text)
            prompt.log_id = next(same, prompt.log_id)
        self._is_sending = False

    def _drop(self, text: str) -> bool:
        """Several may be sent as the lines of one message."""
        sent = [each for each in self._waiting if f"\n{each.text}\n" in f"\n{text}\n"]
        for each in sent:
            self._waiting.remove(each)
        return bool(sent)


class Conversation:
    """Turns a transcript's rows, given in order, into talk."""

    def __init__(self, *, is_whole: bool) -> None:
        self._is_whole = is_whole
        # The prompts that stand, and for each row, how many of them came before its end.
        self._prompts: list[str] = []
        self._depths: dict[str, int] = {}
        self._has_parents = False
        self._queue = _Queue()
        self._last_message: tuple[object, str] = None, ""

    def read(self, row: WholeRow, calls: dict[str, ToolUse]) -> Iterator[Talk]:
        """`calls` are those that have not ended before this row."""
        told, branch = self._talk_in(row, calls), row.git_branch or ""
        yield from stamped(told, row.timestamp, branch, is_sub_agents=bool(row.is_sidechain))
        if row.uuid and not row.is_sidechain:
            self._depths.setdefault(row.uuid, len(self._prompts))
            self._has_parents |= bool(row.parent_uuid)
            if len(self._depths) > _MAX_ROWS_KNOWN:
                self._depths = dict(islice(self._depths.items(), _MAX_ROWS_KNOWN // 2, None))

    def _talk_in(self, row: WholeRow, calls: dict[str, ToolUse]) -> Iterator[Talk]:
        message = row.message if type(row.message) is Message else None
        if row.type == "assistant" and message and message.model != "<synthetic>":
            yield from self._reply(row, message)
        elif row.type == "user" and message:
            blocks = message.content if type(message.content) is list else []
            results = [block for block in blocks if block.type == "tool_result"]
            for block in results:
                beside = _texts_of(blocks) if block is results[-1] and not row.is_meta else []
                yield from _told_by_result(row, block, calls.get(block.tool_use_id), beside)
            if not results and not row.is_sidechain:
                yield from self._in_the_users_name(row, _texts_of(message.content))
        elif row.attachment and row.attachment.type == "queued_command":
            queued = row.attachment
            is_typed = _is_human(queued.origin) and queued.command_mode == "prompt"
            yield _prompt(_texts_of(queued.prompt), row.log_id, is_typed=is_typed)
        elif row.type == "queue-operation":
            yield from self._queue.read(row)
        elif row.subtype in ("stop_hook_summary", "turn_duration"):
            yield END_OF_TURN

    def _reply(self, row: WholeRow, message: Message) -> Iterator[Said]:
        """Each block of a message has a row of its own."""
        if text := "\n".join(_texts_of(message.content)):
            if message.id and message.id == self._last_message[0]:
                text = f"{self._last_message[1]}\n{text}"
            self._last_message = message.id, text
            yield Said("reply", text.strip(), row.log_id)

    def _in_the_users_name(self, row: WholeRow, texts: list[str]) -> Iterator[Talk]:
        text, log_id = "\n".join(texts), row.log_id
        if row.is_compact_summary:
            yield Said("summary", talk.summary_in(text), log_id)
            return
        if rewound := self._rewind(row):
            yield rewound
        if row.plan_content or (text.startswith(_BEFORE_A_PLAN) and _AFTER_A_PLAN in text):
            plan = row.plan_content or text.removeprefix(_BEFORE_A_PLAN).partition(_AFTER_A_PLAN)[0]
            yield NotTyped(text)
            yield Said("approved_plan", str(plan), log_id)
            yield Said("answer", str(row.plan_feedback or ""), log_id, question="ExitPlanMode")
            return
        prompt = _prompt(texts, log_id, is_typed=_is_human(row.origin) and not row.is_meta)
        if type(prompt) is Said:
            self._queue.note_sent(prompt)
            self._prompts.append(prompt.log_id)
        yield prompt

    def _rewind(self, row: WholeRow) -> Rewound | None:
        """A message that follows an earlier row than the last takes back the prompts between."""
        if row.parent_uuid == "" or not self._has_parents or row.uuid in self._depths:
            return None
        depth = self._depths.get(row.parent_uuid or "")
        if depth is None and not self._is_whole:
            return Rewound("")
        depth = 0 if row.parent_uuid is None else depth
        if depth is None or depth >= len(self._prompts):
            return None
        first = self._prompts[depth]
        del self._prompts[depth:]
        return Rewound(first)


def _texts_of(content: list[Block] | str | None) -> list[str]:
    if isinstance(content, list):
        return [text_of(block.text) for block in content if block.type == "text"]
    return [content] if content else []


def _is_human(origin: object) -> bool:
    return not isinstance(origin, dict) or origin.get("kind") == "human"


def _prompt(texts: list[str], log_id: str, *, is_typed: bool) -> Said | NotTyped:
    words = "\n".join(filter(None, map(talk.typed_words, texts)))
    # Pictures alone are a prompt too, though one of which nothing is kept.
    if is_typed and (words or not texts):
        return Said("prompt", words, log_id)
    return NotTyped(words or "\n".join(texts))


def _told_by_result(
    row: WholeRow, result: Block, call: ToolUse | None, beside: list[str]
) -> Iterator[Talk]:
    """What the user types on allowing a call stands `beside` its result."""
    reason = str(row.user_feedback or "\n".join(filter(None, map(talk.typed_words, beside))))
    if result.is_error and not reason and bytes(result.content).find(b"The user does", 0, 60) > 0:
        reason = text_of(result.content).partition(_BEFORE_A_REASON)[2]
    if words := talk.typed_words(reason):
        command = call and call.command()
        about = command.text if command else call.name if call else ""
        kind: SaidKind = "refusal" if result.is_error else "answer"
        yield Said(kind, words, result.tool_use_id, question=about)
    if call and call.name in talk.TELLING_TOOLS and not result.is_error:
        details = asdict(row.tool_use_result) if type(row.tool_use_result) is Details else None
        given = load(call.input)
        yield from talk.said_by_call(call.name, call.id, given, details)
        if change := talk.plan_change(call.name, given, details):
            yield change

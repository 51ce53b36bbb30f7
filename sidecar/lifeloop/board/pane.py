"""The pane under the list. It shows the selected item's detail, which it reads for itself."""

import asyncio
from collections.abc import Iterator

from msgspec import Struct
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.widgets import Static

from lifeloop.board.listing import HEADINGS, ago, identity, made_at_s, reason_of
from lifeloop.client import Client, ClientError
from lifeloop.screen.wording import BAD, FAINT, GOOD, plain, trouble
from lifeloop_protocol.errors import LifeloopError, printable
from lifeloop_protocol.work.acceptance import EvidenceCheck
from lifeloop_protocol.work.board import HISTORY, Board, BoardItem, GetHistory, Group
from lifeloop_protocol.work.journal import EventPage
from lifeloop_protocol.work.views import DIFF, REVIEW, GetDiff, GetReview, Review

# A detail asks git about the files, so rows that the person runs past are not all read.
READING_DELAY_S = 0.1
_COLOURS = {"+": GOOD, "-": BAD, "@": FAINT}


class Pane(VerticalScroll, can_focus=False):
    DEFAULT_CSS = """
    Pane {
        padding: 0 1; border-top: solid #707070; border-title-color: $text;
        scrollbar-size-vertical: 1; background: $surface;
    }
    """

    def __init__(self, client: Client) -> None:
        super().__init__()
        self._client = client
        self._text = Static()
        self._item: BoardItem | None = None
        self._reason = Text()
        self._now_s = 0.0
        self._detail: Detail | Text | None = None
        self._as_diff = False
        self._is_stale = asyncio.Event()

    def compose(self) -> ComposeResult:
        yield self._text

    def on_mount(self) -> None:
        self.run_worker(self._keep_reading())

    def show_page(self, title: str, text: Text) -> None:
        """Show something other than an item."""
        self._item = None
        self.border_title = Text(title)
        self._text.update(text)

    def show_item(
        self, board: Board, group: Group | None, item: BoardItem | None, *, as_diff: bool
    ) -> None:
        if item is None or group is None:
            self.show_page("", Text("Press ↓ or ↑ to select a row.", FAINT))
            return
        before, self._item = self._item, item
        if before is None or identity(before) != identity(item) or as_diff != self._as_diff:
            self._as_diff, before = as_diff, None
            self._detail = None
            self.scroll_home(animate=False)
        self._reason = Text(reason_of(item, board), HEADINGS[group][1])
        self._now_s = made_at_s(board)
        self.border_title = Text(f"{item.goal_id} {item.todo_id}")
        self._text.update(describe(item, self._reason, self._detail, self._now_s))
        if item != before:
            self.read_again()

    def read_again(self) -> None:
        """Have the shown item's detail read. However busy the goal, one reading runs at a time."""
        self._is_stale.set()

    async def _keep_reading(self) -> None:
        while await self._is_stale.wait():
            await asyncio.sleep(READING_DELAY_S)
            self._is_stale.clear()
            if self._item:
                await self._read(self._item)

    async def _read(self, item: BoardItem) -> None:
        as_diff = self._as_diff
        try:
            detail = await asyncio.to_thread(
                read_diff if as_diff else read_detail, self._client, item
            )
        except (LifeloopError, ClientError) as error:
            detail, problem = None, Text(f"\nThe rest cannot be read: {trouble(error)}", BAD)
        else:
            problem = Text()
        if self._item and identity(self._item) == identity(item) and as_diff == self._as_diff:
            self._detail = detail
            self._text.update(describe(self._item, self._reason, detail, self._now_s) + problem)


# The detail pane's text: all of one todo, with its criteria, evidence and history.


class Detail(Struct, frozen=True):
    review: Review
    history: EventPage


def read_diff(client: Client, item: BoardItem) -> Detail | Text:
    diff = client.call(DIFF, GetDiff(goal_id=item.goal_id, todo_id=item.todo_id))
    lines = [
        Text(
            printable(line), "bold" if line[:4] in ("--- ", "+++ ") else _COLOURS.get(line[:1], "")
        )
        for line in (diff.text or "No file has changed.").split("\n")
    ]
    if diff.truncated:
        lines.append(Text("The rest is too long to show.", FAINT))
    return Text("\n").join(lines)


def read_detail(client: Client, item: BoardItem) -> Detail | Text:
    goal_id, todo_id = item.goal_id, item.todo_id
    return Detail(
        client.call(REVIEW, GetReview(goal_id=goal_id, todo_id=todo_id)),
        client.call(HISTORY, GetHistory(goal_id=goal_id, todo_id=todo_id)),
    )


def describe(item: BoardItem, reason: Text, detail: Detail | Text | None, now_s: float) -> Text:
    """What the board knows of an item, and below that its detail or diff once that is read."""
    text = detail.review.todo.text if isinstance(detail, Detail) else item.text
    lines = [Text(plain(line), "bold") for line in text.strip().splitlines()]
    lines.append(reason)
    if isinstance(detail, Text):
        lines.append(detail)
    elif detail:
        sections = {
            "Criteria": _criteria(detail.review),
            "Changed": _changed(detail.review),
            "Evidence": (_evidence(check, now_s) for check in reversed(detail.review.evidence)),
            "Notes": _notes(detail.review, now_s),
            "Where": _places(item, detail.review),
            "History": _history(detail.history, now_s),
        }
        for title, entries in sections.items():
            for index, entry in enumerate(entries):
                lines.append(Text.assemble((f"{'' if index else title:10}", FAINT), entry))
    return Text("\n").join(lines)


def _criteria(review: Review) -> Iterator[Text]:
    for command in review.todo.commands:
        is_met = command not in review.unmet_commands
        verdict = ("proved", GOOD) if is_met else ("not proved", BAD)
        yield Text.assemble(verdict, f": {plain(command)}")
    for statement in review.todo.sign_offs:
        signer = review.todo.signed_off_by.get(statement)
        if statement in review.unmet_sign_offs:
            verdict = ("signed for other files" if signer else "not signed off", BAD)
        else:
            verdict = (f"signed off by {signer}", GOOD)
        yield Text.assemble(verdict, f": {plain(statement)}")


def _changed(review: Review) -> Iterator[Text]:
    if changes := review.changes:
        names = [
            Text(plain(name), BAD if name in changes.outside else "") for name in changes.files
        ]
        if more := changes.file_count - len(names):
            names.append(Text(f"and {more:,} more", FAINT))
        yield Text(", ").join(names) if names else Text("nothing", FAINT)
    if review.landing:
        yield Text(review.landing.state.replace("_", " "), FAINT)


def _evidence(check: EvidenceCheck, now_s: float) -> Text:
    evidence, proof = check.evidence, check.evidence.proof
    said = [evidence.summary] if evidence.summary else []
    if proof:
        said.insert(0, f"passed: {proof.command or proof.tool_name}")
        said[1:1] = filter(None, [proof.totals])
    when = ago(evidence.recorded_at_epoch_s, now_s)
    line = Text(plain("; ".join(said))).append(f" ({evidence.producer_id}, {when})", FAINT)
    doubts = [reason.replace("_", " ") for reason in check.reasons]
    if check.superseded_by:
        doubts.append("replaced")
    if check.observation and not check.observation.confirms:
        doubts.append(f"contradicted: {plain(check.observation.summary)}")
    return line.append(f" {', '.join(doubts)}", BAD) if doubts else line


def _notes(review: Review, now_s: float) -> Iterator[Text]:
    for note in filter(None, (review.todo.note, review.todo.plan_note)):
        yield Text(plain(note))
    for answer in review.answers:
        reply = answer.note or answer.decision
        yield Text(plain(f"{answer.question} {answer.operator_id}: {reply}"))
    for run in review.runs:
        when = ago(run.recorded_at_epoch_s, now_s)
        yield Text(plain(run.summary)).append(f" ({run.agent_id}, {when})", FAINT)


def _places(item: BoardItem, review: Review) -> Iterator[Text]:
    if item.checkout:
        yield Text(plain(item.checkout))
    if review.todo.write_scopes:
        yield Text(plain(f"writes {', '.join(review.todo.write_scopes)}"))


def _history(history: EventPage, now_s: float) -> Iterator[Text]:
    for event in history.events:
        what = event.kind.removeprefix("todo.").replace(".", " ").replace("_", " ")
        names = [event.ids[key] for key in ("operator_id", "agent_id") if key in event.ids]
        who = f" ({' → '.join(names)})" if names else ""
        yield Text.assemble((f"{ago(event.recorded_at_epoch_s, now_s):9}", FAINT), what, who)
    if history.next_cursor:
        yield Text("and earlier events", FAINT)

"""The detail pane's text: all of one todo, with its criteria, evidence and history."""

from collections.abc import Iterator

from msgspec import Struct
from rich.text import Text

from lifeloop.board.listing import FAINT, HEADINGS
from lifeloop.board.wording import ago, plain
from lifeloop.client import Client
from lifeloop_protocol.work.acceptance import EvidenceCheck
from lifeloop_protocol.work.board import HISTORY, BoardItem, GetHistory
from lifeloop_protocol.work.journal import EventPage
from lifeloop_protocol.work.views import REVIEW, GetReview, Review

GOOD, BAD = HEADINGS["ready"][1], HEADINGS["suspect"][1]


class Detail(Struct, frozen=True):
    review: Review
    history: EventPage


def read_detail(client: Client, item: BoardItem) -> Detail:
    goal_id, todo_id = item.goal_id, item.todo_id
    return Detail(
        client.call(REVIEW, GetReview(goal_id=goal_id, todo_id=todo_id)),
        client.call(HISTORY, GetHistory(goal_id=goal_id, todo_id=todo_id)),
    )


def describe(item: BoardItem, reason: Text, detail: Detail | None, now_s: float) -> Text:
    """What the board knows of an item, and below that its detail once that has been read."""
    text = detail.review.todo.text if detail else item.text
    lines = [Text(plain(line), "bold") for line in text.strip().splitlines()]
    lines.append(reason)
    if detail:
        sections = {
            "Criteria": _criteria(detail.review),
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


def _evidence(check: EvidenceCheck, now_s: float) -> Text:
    evidence, proof = check.evidence, check.evidence.proof
    said = [evidence.summary] if evidence.summary else []
    if proof:
        said.insert(0, f"passed: {proof.command or proof.tool_name}")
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

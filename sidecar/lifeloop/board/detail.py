"""How the selected todo reads: its criteria, evidence and history, or its diff."""

from collections.abc import Iterator

from rich.text import Text

from lifeloop.board.listing import ago
from lifeloop.screen.wording import BAD, FAINT, GOOD, plain
from lifeloop_protocol.errors import printable
from lifeloop_protocol.work.acceptance import EvidenceCheck
from lifeloop_protocol.work.board import BoardItem
from lifeloop_protocol.work.journal import EventPage
from lifeloop_protocol.work.views import Diff, Review

# What has been read of an item: its review and history; or its diff, or why neither can be read.
Detail = tuple[Review, EventPage] | Text
_COLOURS = {"--- ": "bold", "+++ ": "bold", "+": GOOD, "-": BAD, "@": FAINT}


def coloured(diff: Diff) -> Text:
    lines = [
        Text(printable(line), _COLOURS.get(line[:4]) or _COLOURS.get(line[:1], ""))
        for line in (diff.text or "No file has changed.").split("\n")
    ]
    if diff.truncated:
        lines.append(Text("The rest is too long to show.", FAINT))
    return Text("\n").join(lines)


def describe(item: BoardItem, reason: Text, detail: Detail | None, now_s: float) -> Text:
    """What the board knows of an item, and below that its detail or diff once that is read."""
    text = detail[0].todo.text if isinstance(detail, tuple) else item.text
    lines = [*(Text(plain(line), "bold") for line in text.strip().splitlines()), reason]
    if isinstance(detail, Text):
        lines.append(detail)
    elif detail:
        review, history = detail
        sections = {
            "Criteria": _criteria(review),
            "Changed": _changed(review),
            "Evidence": (_evidence(check, now_s) for check in reversed(review.evidence)),
            "Notes": _notes(review, now_s),
            "Where": _places(item, review),
            "History": _history(history, now_s),
        }
        for title, entries in sections.items():
            for index, entry in enumerate(entries):
                lines.append(Text.assemble((f"{'' if index else title:10}", FAINT), entry))
    return Text("\n").join(lines)


def _criteria(review: Review) -> Iterator[Text]:
    # A sign-off that leaves the todo with its agent drops the evidence that was offered.
    is_signed_off = review.todo.sign_offs and not review.unmet_sign_offs
    unproved = (
        ("for its agent to cite on completing", FAINT) if is_signed_off else ("not proved", BAD)
    )
    for command in review.todo.commands:
        verdict = unproved if command in review.unmet_commands else ("proved", GOOD)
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
    passed = [f"passed: {proof.command or proof.tool_name}", proof.totals] if proof else []
    said = filter(None, [*passed, evidence.summary])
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

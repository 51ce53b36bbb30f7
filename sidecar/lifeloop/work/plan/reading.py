"""Tells a plan file's format by its content, and has that format's reader read it."""

import re

from lifeloop.formats.markdown import CONFLICT_MARKER
from lifeloop.storage.files import unusable
from lifeloop.work.plan import headings, items, numbered, trackers
from lifeloop.work.plan.checklist import ChecklistReader
from lifeloop.work.plan.items import MAX_TEXT_CHARS, Plan, Remarks, wording
from lifeloop.work.plan.page import LISTED_BOX, read_lines
from lifeloop.work.plan.prose import read_prose
from lifeloop_protocol.errors import InvalidParams
from lifeloop_protocol.work.plans import LoadPlan, PlanFormat

_MAX_MARKDOWN_CHARS = 8 * 2**20
_MAX_MARKDOWN_LINES = 200_000

_JSON = re.compile(r"\s*+(?:\[\s*+)?\{\s*+\"")
_PHASE = re.compile(r"(?i)\W*+(?:(?:phase|stage|step|milestone|part) \w{1,3}\b|\d+\. )")
_CRITERIA = re.compile(r"(?i)accept|criteria|verif|validat|definition of done|test plan")
# All but its id, its tags and a remark. In "~~Use Redis~~ Use files", the work has only changed.
_STRUCK = re.compile(
    r"(?:(?i:task |step )?[*T-]*+\d[\w.:*-]*+ |\[\w+\] )*+\**~~[^~]+~~"
    r"(?! ?(?:->|→)|[* ]*+\w(?![A-Z]{3}))"
)
_OUR_DETAIL = re.compile(r"\s++[-*+] (?:check|after|id): ")


def read_plan(text: str, path: str, request: LoadPlan) -> Plan:
    """The file's items. Mistakes go to its remarks; a file past a limit is refused at once."""
    remarks = Remarks(path)
    plan = Plan(remarks=remarks)
    for line, written in enumerate(text.split("\n"), 1):
        if CONFLICT_MARKER.match(written):
            remarks.mistake(line, "A git merge is unfinished here")
    remarks.refuse_mistakes()
    if request.format in ("taskmaster", "beads") or (not request.format and _JSON.match(text)):
        trackers.read_json(plan, text, request)
    elif len(text) > _MAX_MARKDOWN_CHARS or text.count("\n") > _MAX_MARKDOWN_LINES:
        raise unusable(path, f"A Markdown plan has at most 8 MiB and {_MAX_MARKDOWN_LINES} lines")
    else:
        plan.lines = read_lines(text)
        _read_markdown(plan, request.format)
    if request.tag and plan.format != "taskmaster":
        raise InvalidParams("Only a Taskmaster file has tags", field="tag")
    if not plan.items and not remarks.mistakes:
        remarks.mistake(1, f"Read as {plan.format}, the file has no tasks; try another --format")
    is_ordered = plan.format in (*numbered.FORMATS, *headings.FORMATS) or bool(request.in_order)
    if is_ordered:
        numbered.put_in_order(plan)
    elif plan.format == "checklist":
        _warn_of_sections(plan)
    read_prose(plan, is_ordered=is_ordered)
    _finish_items(plan, take_checks=bool(request.take_checks))
    return plan


def _read_markdown(plan: Plan, given: PlanFormat | None) -> None:
    found = filter(None, (LISTED_BOX.match(line.text) for line in plan.prose()))
    # For each checkbox: whether it is nested, and its text.
    boxes = [(bool(box["indent"]), box.string[box.end() :].lstrip("\\* ")) for box in found]
    task_words = [task.word for task in headings.task_headings(plan)]
    with_id = sum(bool(numbered.TASK_ID.match(text)) for _, text in boxes)
    # Some of spec-kit's have a heading for each task, as in "### T001: Parse".
    is_headed = task_words.count("t") > with_id
    keys = {line.text.partition(":")[0] for line in plan.lines if line.is_front_matter}
    if given:
        plan.format = given
    elif {"id", "title", "status"} <= keys and keys & {"created_date", "assignee", "dependencies"}:
        plan.format = "backlog"
    elif is_headed or (with_id and (with_id > 2 or 2 * with_id >= len(boxes))):
        plan.format = "spec-kit"
    else:
        plan.format = _format_by_numbers(plan, boxes, task_words)
    # Our own syntax can be mended by its author. Another tool's file is read as well as it can be.
    plan.remarks.is_strict = plan.format == "checklist"
    if plan.format == "backlog":
        trackers.read_backlog_task(plan)
        return
    if plan.format in headings.FORMATS or (plan.format == "spec-kit" and is_headed):
        headings.read_headings(plan)
    else:
        ChecklistReader(plan).read()
        if plan.format in numbered.FORMATS:
            numbered.read_ids(plan)
    headings.warn_of_empty_steps(plan)
    headings.point_to_shared_text(plan)
    _set_aside_struck(plan)


def _format_by_numbers(
    plan: Plan, boxes: list[tuple[bool, str]], task_words: list[str | None]
) -> PlanFormat:
    """Tell the format by how the headings and the boxes are numbered."""
    outer = [text for is_nested, text in boxes if not is_nested or numbered.NUMBER.match(text)]
    numbers = [found["id"] for text in outer if (found := numbered.NUMBER.match(text))]
    is_numbered = bool(numbers) and 2 * len(numbers) >= len(outer)
    is_dotted = is_numbered and any("." in number for number in numbers)
    is_ours = boxes and any(_OUR_DETAIL.match(line.text) for line in plan.prose())
    if task_words and not (is_dotted or is_ours):
        is_task = task_words[0] == "task"
        if len(task_words) > 1 or not boxes or (is_task and not is_numbered):
            return "superpowers" if is_task else "claude-code"
    if not is_numbered:
        return "claude-code" if not is_ours and headings.is_prose_plan(plan) else "checklist"
    has_requirements = any("_Requirements" in line.text for line in plan.lines)
    return "kiro" if has_requirements or any("." not in each for each in numbers) else "openspec"


def _set_aside_struck(plan: Plan) -> None:
    """Defer the open items that are struck through, and those in them, and let none wait."""
    struck = []
    for item in plan.items:
        is_struck = _STRUCK.match(item.text) or (item.parent and item.parent.status)
        if is_struck and not item.is_ticked:
            item.status, item.is_optional = "deferred", True
            struck.append((item.line, item.text))
    plan.remarks.warn_of_lines("unclear", struck, "is struck through, so it is deferred", most=1)


def _warn_of_sections(plan: Plan) -> None:
    """Say so if a checklist's headings imply an order, or that its boxes are not the work."""
    phased = [
        item for item in plan.items if any(map(_PHASE.match, item.under[1:2] + item.under[-1:]))
    ]
    if len({item.under for item in phased}) > 1 and not any(item.after for item in plan.items):
        message = "The sections are numbered, but nothing waits for them; --in-order does that"
        plan.remarks.warn("possible_dependency", phased[0].line, message)
    if plan.items and all(any(map(_CRITERIA.search, item.under[1:])) for item in plan.items):
        message = "Every box seems to be a criterion, so the work itself may have no todo"
        plan.remarks.warn("unclear", plan.items[0].line, message)


def _finish_items(plan: Plan, *, take_checks: bool) -> None:
    """Drop what is said twice, and hold the items to the limits of a todo."""
    first_lines: dict[object, int] = {}
    for item in plan.items:
        if take_checks:
            item.commands, item.offered = item.commands + item.offered, []
        item.commands = list(dict.fromkeys(item.commands))
        item.offered = [each for each in dict.fromkeys(item.offered) if each not in item.commands]
        item.write_scopes = list(dict.fromkeys(item.write_scopes))
        for amount, most, what in (
            (len(item.text), MAX_TEXT_CHARS, "characters of text"),
            (len(item.note or ""), items.MAX_NOTE_CHARS, "characters of notes"),
            (len(item.commands), items.MAX_COMMANDS, "checks"),
            (len(item.write_scopes), items.MAX_SCOPES, "files"),
        ):
            if amount > most:
                plan.remarks.doubt(item.line, f"This item has {amount} {what}; the most is {most}")
        if len(item.text) > MAX_TEXT_CHARS:
            item.text, item.notes = item.text[:MAX_TEXT_CHARS], [item.text, *item.notes]
        del item.commands[items.MAX_COMMANDS :], item.write_scopes[items.MAX_SCOPES :]
        # A later load could not tell two such items apart.
        key = item.label.casefold() if item.label else (item.under, wording(item.text))
        first_line = first_lines.setdefault(key, item.line)
        if first_line != item.line and item.text:
            what = "has the id of" if item.label else "repeats"
            plan.remarks.doubt(item.line, f"This item {what} the one on line {first_line}")

"""Tells a plan file's format by its content, and has that format's reader read it."""

import re

from lifeloop.formats.markdown import CONFLICT_MARKER
from lifeloop.storage.files import read_text, unusable
from lifeloop.work.plan import headings, numbered, trackers
from lifeloop.work.plan.checklist import read_checklist
from lifeloop.work.plan.items import Plan, Remarks, finish_items
from lifeloop.work.plan.page import LISTED_BOX, Page, read_page
from lifeloop.work.plan.prose import read_prose
from lifeloop_protocol.errors import InvalidParams, NotFound
from lifeloop_protocol.work.plans import LoadPlan, PlanFormat

MAX_FILE_BYTES = 64 * 2**20
MAX_MARKDOWN_CHARS = 8 * 2**20
MAX_MARKDOWN_LINES = 200_000

_JSON = re.compile(r"\s*+(?:\[\s*+)?\{\s*+\"")
_PHASE = re.compile(r"(?i)\W*+(?:(?:phase|stage|step|milestone|part) \w{1,3}\b|\d+\. )")
_CRITERIA = re.compile(r"(?i)accept|criteria|verif|validat|definition of done|test plan")
# All but its id, its tags and a remark. In "~~Use Redis~~ Use files", the work has only changed.
_STRUCK = re.compile(
    r"(?:(?i:task |step )?[*T-]*+\d[\w.:*-]*+ |\[\w+\] )*+\**~~[^~]+~~"
    r"(?! ?(?:->|→)|[* ]*+\w(?![A-Z]{3}))"
)
_OUR_DETAIL = re.compile(r"\s++[-*+] (?:check|after|id): ")


def plan_text(path: str) -> str:
    text = read_text(path, MAX_FILE_BYTES)
    if text is None:
        raise NotFound(f"There is no file {path}", field="path")
    return text


def read_plan(text: str, path: str, request: LoadPlan) -> Plan:
    """The file's items. Mistakes go to its remarks; a file past a limit is refused at once."""
    remarks = Remarks(path)
    for line, written in enumerate(text.split("\n"), 1):
        if CONFLICT_MARKER.match(written):
            remarks.mistake(line, "A git merge is unfinished here")
    remarks.refuse_mistakes()
    if request.format in ("taskmaster", "beads") or (not request.format and _JSON.match(text)):
        plan = trackers.read_json(text, request.format, request.tag, remarks)
    elif len(text) > MAX_MARKDOWN_CHARS or text.count("\n") > MAX_MARKDOWN_LINES:
        raise unusable(path, f"A Markdown plan has at most 8 MiB and {MAX_MARKDOWN_LINES} lines")
    else:
        page = read_page(text)
        plan = _read_markdown(page, request.format or _recognise(page), remarks)
    if request.tag and plan.format != "taskmaster":
        raise InvalidParams("Only a Taskmaster file has tags", field="tag")
    if not plan.items and not remarks.mistakes:
        remarks.mistake(1, f"Read as {plan.format}, the file has no tasks; try another --format")
    is_ordered = plan.format in (*numbered.FORMATS, *headings.FORMATS) or bool(request.in_order)
    if is_ordered:
        numbered.put_in_order(plan.items, remarks)
    elif plan.format == "checklist":
        _warn_of_sections(plan)
    read_prose(plan, is_ordered=is_ordered)
    if request.take_checks:
        for item in plan.items:
            item.commands, item.offered = item.commands + item.offered, []
    finish_items(plan.items, remarks)
    return plan


def _read_markdown(page: Page, kind: PlanFormat, remarks: Remarks) -> Plan:
    # Our own syntax can be mended by its author. Another tool's file is read as well as it can be.
    remarks.is_strict = kind == "checklist"
    if kind == "backlog":
        return trackers.read_backlog_task(page, remarks)
    if kind in headings.FORMATS or (
        kind == "spec-kit" and _has_only_headed_ids(_tasks(page), _boxes(page))
    ):
        plan = headings.read_headings(page, kind, remarks)
    else:
        plan = read_checklist(page, kind, remarks)
        if kind in numbered.FORMATS:
            numbered.read_ids(plan)
    headings.warn_of_empty_steps(plan)
    headings.point_to_shared_text(plan, page)
    _set_aside_struck(plan)
    return plan


def _set_aside_struck(plan: Plan) -> None:
    """Defer the open items that are struck through, and those in them, and let none wait."""
    struck = []
    for item in plan.items:
        if not item.is_ticked and (
            _STRUCK.match(item.text) or (item.parent and item.parent.status)
        ):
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


def _recognise(page: Page) -> PlanFormat:
    keys = {line.partition(":")[0] for line in page.front_matter}
    if {"id", "title", "status"} <= keys and keys & {"created_date", "assignee", "dependencies"}:
        return "backlog"
    boxes, tasks = _boxes(page), _tasks(page)
    with_id = sum(bool(numbered.TASK_ID.match(text)) for _, text in boxes)
    if (with_id and (with_id > 2 or 2 * with_id >= len(boxes))) or _has_only_headed_ids(
        tasks, boxes
    ):
        return "spec-kit"
    outer = [text for is_nested, text in boxes if not is_nested or numbered.NUMBER.match(text)]
    numbers = [found["id"] for text in outer if (found := numbered.NUMBER.match(text))]
    is_numbered = bool(numbers) and 2 * len(numbers) >= len(outer)
    is_dotted = is_numbered and any("." in number for number in numbers)
    is_ours = boxes and any(_OUR_DETAIL.match(line) for _, line in page.prose())
    if tasks and not (is_dotted or is_ours):
        is_task = tasks[0].word == "task"
        if len(tasks) > 1 or not boxes or (is_task and not is_numbered):
            return "superpowers" if is_task else "claude-code"
    if is_numbered:
        is_kiro = any("." not in number for number in numbers) or "_Requirements" in "".join(
            page.lines
        )
        return "kiro" if is_kiro else "openspec"
    return "checklist"


def _boxes(page: Page) -> list[tuple[bool, str]]:
    """For each checkbox: whether it is nested, and its text."""
    found = filter(None, (LISTED_BOX.match(line) for _, line in page.prose()))
    return [(bool(box["indent"]), box.string[box.end() :].lstrip("\\* ")) for box in found]


def _tasks(page: Page) -> list[headings.Heading]:
    return headings.task_headings(headings.headings_in(page))


def _has_only_headed_ids(tasks: list[headings.Heading], boxes: list[tuple[bool, str]]) -> bool:
    """Whether it is spec-kit's with a heading for each task, as in "### T001: Parse"."""
    headed = sum(task.word == "t" for task in tasks)
    return headed > sum(bool(numbered.TASK_ID.match(text)) for _, text in boxes)

"""The files of issue trackers: Taskmaster's tasks.json, beads' issues.jsonl, a Backlog.md task."""

import json
import re
from collections import defaultdict, deque
from typing import Any

from lifeloop.formats.javascript import well_formed
from lifeloop.formats.yaml_text import read_yaml
from lifeloop.storage.files import unusable
from lifeloop.work.plan.headings import read_body
from lifeloop.work.plan.items import MAX_DEPTH, Item, Line, Plan, quoted
from lifeloop_protocol.work.plans import LoadPlan

_STATUSES = {
    **dict.fromkeys(("done", "closed", "completed", "complete", "resolved"), "done"),
    **dict.fromkeys(("cancelled", "canceled", "wontdo", "wontfix"), "cancelled"),
    **dict.fromkeys(("deferred", "draft", "pinned", "onhold"), "deferred"),
    **dict.fromkeys(("", "open", "pending", "todo", "inprogress", "review", "hooked"), "open"),
    "blocked": "blocked",
}
_PRIORITIES: dict[str, Any] = {"critical": "P0", "high": "P1", "medium": "P2", "low": "P3"} | {
    f"{prefix}{number}": f"P{number}" for prefix in ("", "p") for number in range(5)
}
_NOTE_FIELDS = (
    *("description", "details", "design", "acceptance_criteria", "acceptanceCriteria"),
    *("testStrategy", "notes", "comments"),
)
_BLOCKING = ("blocks", "waits-for", "conditional-blocks")
_TITLE = re.compile(r'"title"\s*:\s*("(?:[^"\\]++|\\.)*+")')


def read_json(plan: Plan, text: str, request: LoadPlan) -> None:
    plan.remarks.is_strict = False
    first = text.lstrip().partition("\n")[0].rstrip()
    is_record = first.endswith("}") and not re.search(r'"tasks"\s*:\s*\[', first)
    plan.format = request.format or ("beads" if is_record else "taskmaster")
    if plan.format == "beads":
        _read_beads(plan, text)
    else:
        _read_taskmaster(plan, text, request.tag)
    _relate(plan)


def _parse(text: str, line: int, path: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise unusable(path, f"Bad JSON: {error.msg}", line + error.lineno - 1) from None
    except (RecursionError, ValueError):
        raise unusable(path, "Bad JSON: too deep, or too long a number", line) from None


def _words(value: Any) -> str:
    """A field as text, whatever its type."""
    if isinstance(value, list):
        return "\n".join(_words(each) for each in value if not isinstance(each, list))
    value = value.get("text", value) if isinstance(value, dict) else value
    return "" if value is None else well_formed(str(value)).strip()


def _field(record: Any, name: str) -> str:
    return _words(record.get(name)) if isinstance(record, dict) else ""


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _add(plan: Plan, record: Any, line: int, parent: Item | None = None) -> Item:
    """Add the item for a record with an id and a title, and the fields that trackers share."""
    label, title = _field(record, "id"), _field(record, "title")
    if not (label and title):
        raise unusable(plan.remarks.path, f"A {plan.format} task has an id and a title", line)
    item = Item(line=line, text=" ".join(title.split()), label=label, parent=parent)
    written, priority = _field(record, "status"), _field(record, "priority").lower()
    status: Any = written.isascii() and _STATUSES.get(re.sub("[^a-z]", "", written.lower()))
    if not status:
        plan.remarks.doubt(line, f"The status {quoted(written)} is taken as open")
    if priority and priority not in _PRIORITIES:
        plan.remarks.doubt(line, f"The priority {quoted(priority)} is not known")
    item.is_ticked = status == "done"
    item.status = None if status in ("open", "done") else status or None
    item.priority = _PRIORITIES.get(priority, parent and parent.priority)
    if parent and not item.is_ticked and parent.status in ("cancelled", "deferred"):
        item.status = item.status or parent.status
    for field in _NOTE_FIELDS:
        if words := _field(record, field):
            item.notes.append(words if field == "description" else f"{field}: {words}")
            plan.lines += (Line(line, each, item) for each in item.notes[-1].split("\n"))
    return plan.add(item)


def _read_taskmaster(plan: Plan, text: str, tag: str | None) -> None:
    remarks = plan.remarks
    tags = _tags(_parse(text, 1, remarks.path))
    chosen = tag or ("master" if "master" in tags else next(iter(tags), "master"))
    if chosen not in tags:
        others = f"; its tags are {', '.join(tags)}" if tags else ""
        raise unusable(remarks.path, f"It has no Taskmaster tasks under {quoted(chosen)}{others}")
    if not tag and (others := ", ".join(each for each in tags if each != chosen)):
        remarks.warn("other_tags", None, f"Only {chosen} is loaded; --tag loads one of: {others}")
    plan.tag = None if chosen == "master" else chosen
    start = re.search(rf'"{re.escape(chosen)}"\s*:\s*\{{', text)
    lines = _lines_of_titles(text, start.start() if start else 0)

    def add(record: Any, parent: Item | None) -> None:
        found = lines.get(_field(record, "title"))
        line = found.popleft() if found else parent.line if parent else 1
        item = _add(plan, record, line, parent)
        item.priority = item.priority or "P2"
        if parent and "." not in (item.label or ""):
            item.label = f"{parent.label}.{item.label}"
        records[item] = record
        _check_depth(item, plan)
        for subtask in _list(record.get("subtasks")):
            add(subtask, item)

    records: dict[Item, Any] = {}
    for record in tags[chosen]:
        add(record, None)
    labels = {item.label for item in plan.items}
    for item, record in records.items():
        for name in map(_words, _list(record.get("dependencies"))):
            # In a subtask, a bare number is its sibling's, if it has such a sibling.
            sibling = f"{item.parent.label}.{name}" if item.parent else None
            is_sibling = sibling in labels and sibling != item.label
            item.mentions.append((sibling if sibling and is_sibling else name, item.line))


def _tags(document: Any) -> dict[str, list[Any]]:
    """The lists of tasks that are not empty. An older file has one, and no tags."""
    if not isinstance(document, dict):
        document = {"tasks": document}
    tags = {"master": document} | document if document.get("tasks") else document
    lists = {name: tag.get("tasks") for name, tag in tags.items() if isinstance(tag, dict)}
    return {
        _words(name): tasks for name, tasks in lists.items() if tasks and isinstance(tasks, list)
    }


def _lines_of_titles(text: str, start: int) -> dict[str, deque[int]]:
    """Where each title stands, since the JSON parser does not say."""
    lines: dict[str, deque[int]] = defaultdict(deque)
    line, counted = 1, 0
    for found in _TITLE.finditer(text, start):
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        lines[_words(json.loads(found[1]))].append(line)
    return lines


def _read_beads(plan: Plan, text: str) -> None:
    remarks = plan.remarks
    # A merge can leave an issue in the file twice. The later line is the one that beads keeps.
    records: dict[str, tuple[int, Any]] = {}
    left_out = []
    for line, written in enumerate(text.split("\n"), 1):
        if written.strip():
            record = _parse(written, line, remarks.path)
            if _field(record, "status") != "tombstone" and _field(record, "_type") in ("", "issue"):
                records[_field(record, "id")] = line, record
            else:
                left_out.append((line, _field(record, "title") or _field(record, "_type")))
    remarks.warn_of_lines("not_a_task", left_out, "is deleted or is no issue", most=1)
    by_id = {name: _add(plan, record, line) for name, (line, record) in records.items()}
    for name, item in by_id.items():
        for link in _list(records[name][1].get("dependencies")):
            link = link if isinstance(link, dict) else {"depends_on_id": link}
            other = _words(link.get("depends_on_id") or link.get("id"))
            kind = _words(link.get("type") or link.get("dependency_type") or "blocks")
            if kind in _BLOCKING:
                item.mentions.append((other, item.line))
            elif kind not in ("parent-child", "parent_child"):
                item.notes.append(f"{kind}: {other}")
            elif other in by_id and not item.parent and item not in by_id[other].and_around():
                item.parent = by_id[other]
            else:
                remarks.doubt(item.line, f"{name} is not put under {quoted(other)}")


def _check_depth(item: Item, plan: Plan) -> None:
    if len(item.and_around()) > MAX_DEPTH:
        raise unusable(plan.remarks.path, f"Subtasks nest at most {MAX_DEPTH} deep", item.line)


def _relate(plan: Plan) -> None:
    """Tell each subtask of its task, and warn where their statuses disagree."""
    left_open = []
    for item in plan.items:
        _check_depth(item, plan)
        item.context = f"id: {item.label}"
        if item.parent:
            item.context += f", a subtask of {item.parent.label}: {item.parent.text}"
            if item.parent.is_ticked and not (item.is_ticked or item.status):
                left_open.append((item.line, item.text))
    plan.remarks.warn_of_lines("unclear", left_open, "is open, though its task is done", most=1)


def read_backlog_task(plan: Plan) -> None:
    lines, plan.lines = plan.lines, []
    front_matter = [line.text if line.is_front_matter else "" for line in lines]
    # Older versions of Backlog.md leave an assignee such as @ada unquoted, which YAML forbids.
    mended = re.sub(r"(?<=[ \[])@(?=\w)", "", "\n".join(front_matter).rstrip("\n"))
    fields = read_yaml(mended, plan.remarks.path)
    at = next((at for at, text in enumerate(front_matter, 1) if text.startswith("title")), 1)
    item = _add(plan, fields, at)
    plan.title, item.context = item.text, f"id: {item.label}"
    item.mentions += ((_words(name), at) for name in _list(fields.get("dependencies")))
    body = [
        Line(line.number, line.text, item, is_code=line.is_code)
        for line in lines
        if not (
            line.is_front_matter or re.fullmatch(r"<!-- [\w:]+:(?:BEGIN|END) -->\s*", line.text)
        )
    ]
    plan.lines += body
    read_body(item, body, plan.remarks)
    for field in ("parent_task_id", "references", "documentation", "modified_files"):
        if words := _field(fields, field):
            item.notes.append(f"{field}: {words}")

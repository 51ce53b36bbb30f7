"""The plans of superpowers and Claude Code, in which each `Task N` or `Step N` is a todo."""

import re
from bisect import bisect

from msgspec import Struct

from lifeloop.formats.markdown import BULLET, HEADING
from lifeloop.work.plan import details
from lifeloop.work.plan.items import MAX_UNDER_CHARS, Item, Line, Plan, Remarks, quoted
from lifeloop.work.plan.numbered import SIDE_BY_SIDE, TASK_ID
from lifeloop.work.plan.page import LISTED_BOX, Page
from lifeloop_protocol.work.plans import PlanFormat

FORMATS = ("superpowers", "claude-code")

_TASK = re.compile(
    r"\W*+(?:[xX]\]\W*+)?(?:\d[\d.]* )?(?:(?P<word>task|step|phase|part) #?|(?P<t>T)-?|(?=\d+[.)]))"
    r"(?P<number>(?:[A-Z]{1,2}[.-]?)?\d+[a-z]?(?:[.-]\d+[a-z]?)*|(?<= )(?-i:[A-Z])(?=[:.]))\b",
    re.IGNORECASE,
)
_DONE_WORD = r"(?i:done|completed?)(?:,? \d[\d/-]+)?"
_DONE_MARK = rf"(?:[✅✓✔☑][\ufe0f *]{{0,4}}(?:{_DONE_WORD})?|\[[xX]\]|[(\[]{_DONE_WORD}[)\]])"
# At the start, which may be after the number, or at the end, unless a sentence leads up to it.
_DONE = re.compile(
    rf"^[*_]*+(?:\w* ?[\d.]++:?[* ]++)?{_DONE_MARK}(?![/,])|^(?:DONE|COMPLETED?):"
    rf"|(?:(?<! a )(?<! as )(?<! to )(?<! the )(?<! with )(?<!(?i:not) )(?<![^ *_]){_DONE_MARK}"
    rf"| [—\u2013|-] \**(?:DONE|COMPLETED?))[*_\ufe0f]*(?: \([\d/-]+\))?$"
)
_STATUS_DONE = re.compile(r"(?i)[\W_]*+status[\W_]++(?:done|completed?)(?![^\W_])(?P<rest>.*)")
_INNER_STEP = re.compile(r"\W*+(?:[xX]\]\W*+)?Step \d")
_FILES = re.compile(
    r"\W*+(?:(?:new|modified|changed|affected|target|test) )?files?(?:\(s\))?"
    r"(?: (?:to [\w/ ]{3,24}|modified|changed|created|touched|affected))?[*_]*+(?::[*_]*+|\s*$)",
    re.IGNORECASE,
)
_ACTION = re.compile(
    rf"\s*+(?:{BULLET}\s++|\|)(?:[*_]*+(?P<action>[A-Za-z][\w /()+-]{{0,30}})\**:\**)?"
)
# What is said of a file that is not changed. The last four count only as a label.
_ONLY_READ = re.compile(
    r"(?i)[\s*_]*+(?:(?:ref(?:er\w*|s)?|reads?|see|no|none|keep|unchanged|do not)\b(?![./])"
    r"|(?:check|verify|review|run)[\w ]*+\**:)"
)
MAX_POINTERS = 15


class Heading(Struct):
    line: int
    level: int
    text: str
    # "task", "step", "t" for T001, "phase", "part", or "" for a bare number. None if unnumbered.
    word: str | None
    number: str


def _heading(number: int, line: str) -> Heading | None:
    if not (found := HEADING.match(line)):
        return None
    text = " ".join(found["title"].rstrip("# \t").split())
    if not (task := _TASK.match(text)):
        return Heading(number, len(found["level"]), text, None, "")
    word = (task["word"] or task["t"] or "").lower()
    spec_kit_id = TASK_ID.match(text, task.start("t")) if word == "t" else None
    name = spec_kit_id["id"] if spec_kit_id else task["number"]
    return Heading(number, len(found["level"]), text, word, name)


def headings_in(page: Page) -> list[Heading]:
    return list(filter(None, (_heading(*line) for line in page.prose())))


def task_headings(
    every: list[Heading], words: tuple[str, ...] = ("task", "t", "step")
) -> list[Heading]:
    """The headings that are todos: those with the first of these words that any has."""
    numbered = [each for each in every if each.word in words]
    if len(numbered) > 1 and numbered[0] is every[0] and numbered[0].level < numbered[1].level:
        del numbered[: sum(each.level == every[0].level for each in numbered) == 1]  # The title.
    by_word = ([each for each in numbered if each.word == word] for word in words)
    return next(filter(None, by_word), [])


def read_headings(page: Page, kind: PlanFormat, remarks: Remarks) -> Plan:
    every = headings_in(page)
    tasks = task_headings(every) or task_headings(every, ("phase", "part", ""))
    task_lines = {task.line for task in tasks}
    lines = page.numbered()
    plan = Plan(format=kind, remarks=remarks, lines=lines)
    starts = [task.line for task in tasks]
    steps = [number for number, line in page.prose() if _INNER_STEP.match(line)]
    above: dict[int, str] = {}
    level = 0  # Of the task whose body this is, or 0 outside any.
    opened: dict[int, Item | None] = {}
    for heading in every:
        is_task = heading.line in task_lines
        if level and heading.level > level and not is_task:
            continue
        if level and not is_task and tasks[0].word == "task":
            # A quoted heading can escape its fence. More steps show that the task goes on.
            step, task = (_next(heading.line - 1, each, len(lines)) for each in (steps, starts))
            if step < task and (heading.word == "step" or not _is_first_step(lines[step - 1].text)):
                continue
        above = {each: text for each, text in above.items() if each < heading.level}
        level, opened[heading.line] = heading.level if is_task else 0, None
        if is_task:
            item = Item(line=heading.line, text=heading.text, number=heading.number)
            item.under = ((plan.title or "")[:MAX_UNDER_CHARS], *above.values())
            item.is_parallel = kind == "spec-kit" and bool(SIDE_BY_SIDE.search(heading.text))
            opened[heading.line] = plan.add(item)
        elif heading is every[0] and (heading.word is None or heading.level == 1):
            plan.title = heading.text
        else:
            above[heading.level] = heading.text[:MAX_UNDER_CHARS]
    below_title = every[bool(plan.title) :]
    _share_out(plan, opened, below_title[0].line if below_title else 0)
    return plan


def _next(line: int, numbers: list[int], last: int) -> int:
    at = bisect(numbers, line)
    return numbers[at] if at < len(numbers) else last + 1


def _is_first_step(line: str) -> bool:
    return bool(re.search(r"Step 1\b", line))


def _share_out(plan: Plan, opened: dict[int, Item | None], title_end: int) -> None:
    """Give each line to its task, and warn of work that lies in none."""
    bodies: dict[Item | None, list[Line]] = {None: []}
    item = None
    for line in plan.lines:
        line.item = item = opened.get(line.number, item)
        bodies.setdefault(item, []).append(line)
    numbers = {item.number for item in plan.items}
    for item in plan.items:
        read_body(item, bodies[item][1:], plan.remarks)
        item.is_ticked = _is_done(item, bodies[item], plan.remarks)
    for line in bodies[None]:
        if line.number < title_end and not line.is_code:
            line.is_read = details.add_goal_check(plan, line.text, line.number)
    stray = [(line.number, line.text) for line, _ in _matches(LISTED_BOX, bodies[None])]
    plan.remarks.warn_of_lines("not_a_task", stray, "is under no task, so it is no todo", most=1)
    hidden = [
        (line.number, line.text)
        for line in plan.lines
        if line.is_code and (found := _heading(0, line.text)) and found.word == "task"
        if found.number not in numbers
    ]
    plan.remarks.warn_of_lines("not_a_task", hidden, "is in a code fence, so it is no todo")


def _is_done(item: Item, body: list[Line], remarks: Remarks) -> bool:
    """Whether a task is clearly marked done, or has every box ticked and no step after them."""
    boxes = _matches(LISTED_BOX, body)
    is_unticked = any(box["mark"] not in ("x", "X") for _, box in boxes)
    is_marked = bool(_DONE.search(item.text))
    for line, status in _matches(_STATUS_DONE, body):
        if re.search(r"[^\W_]|\?", status["rest"]):
            remarks.doubt(line.number, "This says more than 'Status: done', so it marks nothing")
        else:
            is_marked = True
    if is_marked and is_unticked:
        remarks.doubt(item.line, f"{quoted(item.text)} is taken as done, but has unticked boxes")
    if is_marked or is_unticked or not boxes:
        return is_marked
    return all(line.number <= boxes[-1][0].number for line, _ in _matches(_INNER_STEP, body))


def _matches(pattern: re.Pattern[str], lines: list[Line]) -> list[tuple[Line, re.Match[str]]]:
    return [
        (each, found) for each in lines if not each.is_code and (found := pattern.match(each.text))
    ]


def read_body(item: Item, body: list[Line], remarks: Remarks) -> None:
    """Make the lines the item's note, and take its files and its `check:` from them."""
    item.notes.append("\n".join(line.text for line in body).strip().removesuffix("\n---").strip())
    in_files = False
    for line in body:
        entry = _ACTION.match(line.text)
        if line.is_code:
            in_files = False
        elif label := _FILES.match(line.text):
            value = line.text[label.end() :].strip()
            item.write_scopes += details.paths_in(value, line.number, remarks)
            in_files = not value
        elif in_files and entry and not LISTED_BOX.match(line.text):
            if not _ONLY_READ.match(details.without_bullet(line.text).lstrip(" |")):
                value = line.text[entry.end() :].strip()
                item.write_scopes += details.paths_in(value, line.number, remarks)
        elif line.text.strip():
            in_files = in_files and line.text[0].isspace()
            detail = details.detail_in(details.without_bullet(line.text))
            if detail and detail[0] in ("check", "after"):
                line.is_read = details.add_detail(item, *detail, line.number, remarks)


def point_to_shared_text(plan: Plan, page: Page) -> None:
    """Name, for each item, the sections whose text is in no note: those around it, or apart."""
    path = {0: "the top (line 1)"}
    paths: dict[Item, list[str]] = {}
    loose: list[list[str]] = []
    for line, text in zip(plan.lines, page.lines, strict=True):
        heading = None if line.is_code else _heading(line.number, text)
        if heading and (not line.item or line.item.line == line.number):
            path = {level: name for level, name in path.items() if level < heading.level}
            path[heading.level] = f"{quoted(heading.text)} (line {line.number})"
        if line.item:
            paths.setdefault(line.item, [*path.values()])
        elif not (heading or line.is_read) and re.search("```" if line.is_code else r"\w", text):
            loose.append([*path.values()])
    with_items = {name for names in paths.values() for name in names}
    # A section with no item is named as a whole.
    named = dict.fromkeys(
        next((name for name in names if name not in with_items), names[-1]) for names in loose
    )
    # A task's heading falls under "## Constraints" by the mere accident of its level.
    apart = [name for name in named if name not in with_items or plan.format in FORMATS]
    apart[MAX_POINTERS:] = ["later sections"] if apart[MAX_POINTERS:] else []
    for item, names in paths.items():
        item.see_also = [*dict.fromkeys([name for name in names if name in named] + apart)]


def warn_of_empty_steps(plan: Plan) -> None:
    """Name the headings and ids that look like work, and from which no todo came."""
    empty: dict[int, Line] = {}
    above: dict[int, Line] = {}
    ids = {item.number for item in plan.items}
    for line in plan.lines:
        if line.is_code:
            continue
        if heading := _heading(line.number, line.text):
            above = {level: each for level, each in above.items() if level < heading.level}
            is_step = heading.word in ("task", "step", "t") or (
                heading.word is not None and plan.format == "checklist"
            )
            if is_step and not line.item:
                above[heading.level] = empty[line.number] = line
        elif plan.format == "spec-kit" and not line.item:
            found = TASK_ID.match(line.text.lstrip("-+ "))
            if found and found["id"] not in ids and "-" not in found["id"]:
                empty[line.number] = line
        if line.item:
            for each in above.values():
                empty.pop(each.number, None)
    named = [(line.number, line.text) for line in empty.values()]
    plan.remarks.warn_of_lines("not_a_task", named, "looks like work, but gives no todo", most=3)

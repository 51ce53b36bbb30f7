"""The plans of superpowers and Claude Code, in which each `Task N` or `Step N` is a todo."""

import re
from bisect import bisect_left

from lifeloop.formats.markdown import BULLET
from lifeloop.work.plan import details
from lifeloop.work.plan.items import MAX_UNDER_CHARS, Heading, Item, Line, Plan, Remarks, quoted
from lifeloop.work.plan.numbered import PARALLEL, TASK_ID
from lifeloop.work.plan.page import LISTED_BOX

FORMATS = ("superpowers", "claude-code")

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


def task_headings(plan: Plan, words: tuple[str, ...] = ("task", "t", "step")) -> list[Heading]:
    """The headings that are todos: those with the first of these words that any has."""
    every = [line.heading for line in plan.prose() if line.heading]
    numbered = [each for each in every if each.word in words]
    if len(numbered) > 1 and numbered[0] is every[0] and numbered[0].level < numbered[1].level:
        del numbered[: sum(each.level == every[0].level for each in numbered) == 1]  # The title.
    by_word = ([each for each in numbered if each.word == word] for word in words)
    return next(filter(None, by_word), [])


def read_headings(plan: Plan) -> None:
    tasks = set(task_headings(plan) or task_headings(plan, ("phase", "part", "")))
    prose = plan.prose()
    first = next((line.heading for line in prose if line.heading), None)
    # The lines on which a task or one of its steps begins.
    starts = [each for each in prose if each.heading in tasks or _INNER_STEP.match(each.text)]
    above: dict[int, str] = {}
    # The task whose body this is, and its item.
    task, item = None, None

    def goes_on(task: Heading, heading: Heading, line: Line) -> bool:
        """A quoted heading can escape its fence. More steps show that the task goes on."""
        if heading.level > task.level:
            return True
        at = bisect_left(starts, line.number, key=lambda each: each.number)
        if task.word != "task" or at == len(starts) or starts[at].heading in tasks:
            return False
        return heading.word == "step" or not re.search(r"Step 1\b", starts[at].text)

    for line in plan.lines:
        heading = None if line.is_code else line.heading
        if heading and (heading in tasks or not (task and goes_on(task, heading, line))):
            above = {level: text for level, text in above.items() if level < heading.level}
            task, item = None, None
            if heading in tasks:
                under = ((plan.title or "")[:MAX_UNDER_CHARS], *above.values())
                item = Item(line=line.number, text=heading.text, number=heading.number, under=under)
                item.is_parallel = plan.format == "spec-kit" and bool(PARALLEL.search(item.text))
                task, item = heading, plan.add(item)
            elif heading is first and (heading.word is None or heading.level == 1):
                plan.title = heading.text
            else:
                above[heading.level] = heading.text[:MAX_UNDER_CHARS]
        elif not (above or plan.items or line.is_code):  # Nothing but the title has come so far.
            line.is_read = details.add_goal_check(plan, line.text, line.number)
        line.item = item
    _read_bodies(plan)


def _read_bodies(plan: Plan) -> None:
    """Read what is under each task, and warn of work that lies in none."""
    bodies = plan.bodies()
    for item in plan.items:
        read_body(item, bodies[item][1:], plan.remarks)
        item.is_ticked = _is_done(item, bodies[item], plan.remarks)
    stray = [(line.number, line.text) for line, _ in _matches(LISTED_BOX, bodies[None])]
    plan.remarks.warn_of_lines("not_a_task", stray, "is under no task, so it is no todo", most=1)
    numbers = {item.number for item in plan.items}
    hidden = [
        (line.number, line.text)
        for line in plan.lines
        if line.is_code and line.heading and line.heading.word == "task"
        if line.heading.number not in numbers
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
            details.add_paths(item, value, line.number, remarks)
            in_files = not value
        elif in_files and entry and not LISTED_BOX.match(line.text):
            if not _ONLY_READ.match(details.without_bullet(line.text).lstrip(" |")):
                details.add_paths(item, line.text[entry.end() :].strip(), line.number, remarks)
        elif line.text.strip():
            in_files = in_files and line.text[0].isspace()
            detail = details.detail_in(details.without_bullet(line.text))
            if detail and detail.key in ("check", "after"):
                line.is_read = details.add_detail(item, detail, line.number, remarks)


def point_to_shared_text(plan: Plan) -> None:
    """Name, for each item, the sections whose text is in no note: those around it, or apart."""
    path = {0: "the top (line 1)"}
    paths: dict[Item, list[str]] = {}
    loose: list[list[str]] = []
    for line in plan.lines:
        heading = None if line.is_code else line.heading
        has_words = re.search("```" if line.is_code else r"\w", line.text)
        if heading and (not line.item or line.item.line == line.number):
            path = {level: name for level, name in path.items() if level < heading.level}
            path[heading.level] = f"{quoted(heading.text)} (line {line.number})"
        if line.item:
            paths.setdefault(line.item, [*path.values()])
        elif has_words and not (heading or line.is_read or line.is_front_matter):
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
    # Their texts, by line; and the lines of those headings that are in force, by level.
    empty: dict[int, str] = {}
    above: dict[int, int] = {}
    ids = {item.number for item in plan.items}
    for line in plan.prose():
        if heading := line.heading:
            above = {level: each for level, each in above.items() if level < heading.level}
            is_step = heading.word in ("task", "step", "t") or (
                heading.word is not None and plan.format == "checklist"
            )
            if is_step and not line.item:
                above[heading.level], empty[line.number] = line.number, line.text
        elif plan.format == "spec-kit" and not line.item:
            found = TASK_ID.match(line.text.lstrip("-+ "))
            if found and found["id"] not in ids and "-" not in found["id"]:
                empty[line.number] = line.text
        if line.item:
            for number in above.values():
                empty.pop(number, None)
    named = list(empty.items())
    plan.remarks.warn_of_lines("not_a_task", named, "looks like work, but gives no todo", most=3)

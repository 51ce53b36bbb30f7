"""The plans of superpowers and Claude Code, in which a heading and its body are a todo.

The todos are the `Task N` or `Step N` headings; or else the numbered ones; or else those in a
section such as "Changes". A plan with none of these is one todo.
"""

import os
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
_MAX_POINTERS = 15

# The names of sections. One that is about the work, and is none of it, must match as a whole.
_ASIDE = re.compile(
    r"(?i)\W*+(?:(?:\d\. )?(?:context|background|overview|introduction|goals?|root causes?)|"
    r"(?:\w+ |root cause )?(?:summary|analysis|decisions|criteria|questions|notes?)|"
    r"summary of \w+|problems?|"
    r"(?:(?:manual|automated|final) )?(?:verification|validation|testing)(?: \w+)?|checks|"
    r"test plan|definition of done|risks?|references?|alternatives(?: \w+)?|out of scope|"
    r"(?:why|not?|reused|option \w)\b.*)[*_]*+(?:$|:| [(\u2013—-])"
)
# It only sums up the work, unless it has headings of its own.
_FILE_LIST = re.compile(
    r"(?i)(?:critical |key )?files(?: to (?:modify|change)| modified| changed| \(.*)?$"
)
_WORK = re.compile(
    r"(?i)\b(?:changes?|fix(?:es)?|implementation|(?<!next )steps|tasks|plan|solution|improvements|"
    r"files to \w+)\b"
)
# These may hold the work, but beside other parts they only explain them.
_DESIGN = re.compile(r"(?i)(?:approach|architecture|design)(?:$|:)")
_ORDER = re.compile(r"(?i)\b(?:implementation|execution|suggested) (?:order|priority)|^order\b")
_NO_WORK = re.compile(r"(?i)\bno (?:\w+ )?changes?\b|\bas[ -]is\b|\bunchanged\b")
_HEADING_BOX = re.compile(r"(?:\S+ ){0,2}\[[ xX]\] ")
_ANY_BOX = re.compile(r"[\W\d]*?(?:\[[ xX~/-]?\\?\](?!\()|[☐☑☒])")
# Any one of these may be in a manual too, so it takes two to show a plan.
_PLAN_TITLE = re.compile(r"(?i)\b(?:plan|tasks|todo)\b|^(?:fix|add|implement|refactor)\b")
_PLAN_SECTIONS = (
    re.compile(r"(?i)(?:context|root cause(?: analysis)?)$"),
    re.compile(r"(?i)(?:verification|test plan|acceptance criteria)$"),
    re.compile(r"(?i)files (?:to \w+|modified)"),
)
_MANUAL_SECTION = re.compile(
    r"(?i)\W*+(?:installation|usage|licen[cs]e|contributing|unreleased)\W*$"
)


def _headings(plan: Plan) -> list[Heading]:
    return [line.heading for line in plan.prose() if line.heading]


def task_headings(plan: Plan) -> list[Heading]:
    """The headings that call themselves tasks, or else steps."""
    every, words = _headings(plan), ("task", "t", "step")
    numbered = [each for each in every if each.word in words]
    if len(numbered) > 1 and numbered[0] is every[0] and numbered[0].level < numbered[1].level:
        del numbered[: sum(each.level == every[0].level for each in numbered) == 1]  # The title.
    by_word = ([each for each in numbered if each.word == word] for word in words)
    return next(filter(None, by_word), [])


def _is_aside(heading: Heading) -> bool:
    path = (*heading.above, heading)
    return bool(_FILE_LIST.match(heading.text)) or any(_ASIDE.match(each.text) for each in path)


def _holds_work(heading: Heading) -> bool:
    return heading.word is not None or bool(_WORK.search(heading.text))


def _parts(plan: Plan) -> list[Heading]:
    """The headings that divide the work, in a plan that calls none a task or a step."""
    every = [each for each in _headings(plan) if not (each.is_title or _is_aside(each))]
    boxed = {each for each in every if _HEADING_BOX.match(each.text)}
    # A phase whose headings have boxes only groups them.
    groups = {outer for each in boxed for outer in each.above}
    numbered = [each for each in every if each in boxed or each.word is not None]
    numbered = [each for each in numbered if each not in groups]
    for found in (
        [each for each in numbered if not each.above or any(map(_holds_work, each.above))],
        [each for each in every if each.above and _holds_work(each.above[-1])],
        numbered,
    ):
        around = set(found)
        if len(outermost := [each for each in found if around.isdisjoint(each.above)]) > 1:
            return outermost
    return []


def is_prose_plan(plan: Plan) -> bool:
    """Whether the headings are a plan's, and any boxes are only its criteria or questions."""
    every, parts = _headings(plan), _parts(plan)
    todos = set(parts)
    sections = [each for each in every if not each.is_title and todos.isdisjoint(each.above)]
    others = [each for each in sections if each not in todos and not _is_aside(each)]
    has_work = any(_WORK.search(each.text) for each in others)
    is_aside = False
    for line in plan.prose():
        if line.heading:
            is_aside = not line.heading.is_title and _is_aside(line.heading)
        elif _ANY_BOX.match(line.text) and not (is_aside and (parts or has_work)):
            return False
    signs = [
        any(each.is_title and _PLAN_TITLE.search(each.text) for each in every),
        *(any(name.match(each.text) for each in sections) for name in _PLAN_SECTIONS),
        has_work,
        any(each.number.isalnum() for each in parts),  # A changelog's numbers have dots.
        any(each.word not in (None, "", "part") or _HEADING_BOX.match(each.text) for each in parts),
    ]
    return sum(signs) >= 2 + any(_MANUAL_SECTION.match(each.text) for each in sections)


def read_headings(plan: Plan) -> None:
    named = task_headings(plan)
    tasks = set(named or _parts(plan))
    if not tasks:
        _read_whole(plan)
        return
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
    if not named or named[0].word == "step":
        _warn_of_sections(plan, tasks)


def _read_whole(plan: Plan) -> None:
    """Make one todo of a plan that has no parts, with the whole text as its note."""
    body = [line for line in plan.lines if not line.is_front_matter]
    if not (first := next((line for line in body if line.text.strip()), None)):
        return
    plan.title = next((each.text for each in _headings(plan) if each.is_title), None)
    text = plan.title or f"Carry out {os.path.basename(plan.remarks.path)}"
    item = plan.add(Item(line=first.number, text=text))
    for line in body:
        line.item = item
    read_body(item, body, plan.remarks)
    item.is_ticked = _is_done(item, body, plan.remarks)
    message = "No headings divide the work, so the whole plan is one todo"
    plan.remarks.warn("one_todo", None, f"{message}. For several, write '## Step 1: Text' for each")


def _warn_of_sections(plan: Plan, tasks: set[Heading]) -> None:
    """Name the sections that may be work and are no todo, and any that gives its own order."""
    around = {outer for task in tasks for outer in task.above}
    is_numbered = any(task.number for task in tasks)
    is_by_file = any(_FILES.match(each.text) for each in around)
    left_out = []
    for line in plan.prose():
        heading = line.heading
        if not heading or line.item or heading.is_title or heading in around:
            continue
        if _ORDER.search(heading.text):
            message = f"{quoted(heading.text)} is not read; the todos go in the file's order"
            plan.remarks.warn("possible_dependency", line.number, message)
        elif around.issuperset(heading.above) and heading.word != "step":
            # Where it stands as the todos do, its name alone has kept it from being one.
            is_like_a_todo = heading.number if is_numbered else heading.above
            is_more_files = is_by_file and _FILES.match(heading.text)
            is_known = _is_aside(heading) or _DESIGN.match(heading.text)
            if is_like_a_todo or is_more_files or not is_known:
                left_out.append((line.number, line.text))
    plan.remarks.warn_of_lines("not_a_task", left_out, "is no todo, but each note points to it")
    if not is_numbered:
        message = "The work is not numbered, so each heading in its section is taken as a todo"
        plan.remarks.warn("unclear", plan.items[0].line, message)


def _read_bodies(plan: Plan) -> None:
    """Read what is under each task, and warn of work that lies in none."""
    bodies = plan.bodies()
    for item in plan.items:
        read_body(item, bodies[item][1:], plan.remarks)
        item.is_ticked = _is_done(item, bodies[item], plan.remarks)
        if _NO_WORK.search(item.text) and not item.is_ticked:
            plan.remarks.doubt(item.line, f"{quoted(item.text)} is a todo, but may ask for nothing")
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
    apart[_MAX_POINTERS:] = ["later sections"] if apart[_MAX_POINTERS:] else []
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

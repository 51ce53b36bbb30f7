"""A plan's Markdown as lines, without a legend or a fence around it all.

Invariant: what is taken out leaves blank lines, so every line keeps its number.
"""

import re

from lifeloop.formats.markdown import BULLET, HEADING, quoted_lines
from lifeloop.work.plan.items import Heading, Line
from lifeloop.work.plan.numbered import TASK_ID

_FRONT_MATTER = re.compile(
    r"\s*+(---|\+\+\+)[ \t]*\n(?=(?:[ \t]*+(?:#.*)?\n)*+(?:[\w\"'-]+ ?[:=]|\1))"
    r"(?P<fields>(?:.*\n)*?)(?:\1|\.\.\.)[ \t]*$",
    re.MULTILINE,
)
_FENCE = re.compile(rf"\s*+(?:{BULLET} +)?(?P<ticks>`{{3,}}+(?!.*`)|~{{3,}}+)\s*(?P<language>\S*)")
_PROSE_LANGUAGES = ("", "md", "markdown", "mdx", "text")
LISTED_BOX = re.compile(
    rf"(?P<indent>\s*+){BULLET}\s++[*_]{{0,3}}\\?\[(?P<mark>[ xX~/-]?)\\?\](?!\()"
)
_LEGEND_LABEL = re.compile(r"\W*+(?:\w+ ){0,2}(?:legend|markers)\W*$|\W*+(?:status )?key\W*$", re.I)
_MARKED = re.compile(rf"\s*+(?:{BULLET}\s++)?[*_`]{{0,3}}\[(?P<mark>[^\]]?)\]\*?(?P<rest>.*)")
# What follows a mark that is being explained, as in "**[P]**: parallel" or "[x] = done".
_EXPLAINED = re.compile(
    r"[*_`]+ ?(?:[:=\u2013—]|- |means)|\s*(?:=|means )| \w+ = "
    r"|\W*(?:to ?do|open|done|pending|completed?|not started|in progress)\W+\[.\]",
    re.IGNORECASE,
)
_NUMBERED = re.compile(
    r"\W*+(?:[xX]\]\W*+)?(?:\d[\d.]* )?(?:(?P<t>T)-?|(?=\d+[a-z]?[.)])|"
    r"(?P<word>task|step|phase|part|"
    r"(?:stage|wave|milestone|change|fix|bug|improvement|file)(?= #?\w{1,3}(?:$| ?[^\w ]))) #?)"
    r"(?P<number>(?:[A-Z]{1,2}[.-]?)?\d+[a-z]?(?:[.-]\d+[a-z]?)*|(?<= )(?-i:[A-Z])(?=[:.]))\b",
    re.IGNORECASE,
)


def read_lines(text: str) -> list[Line]:
    texts = text.replace("\N{NO-BREAK SPACE}", " ").split("\n")
    _unwrap(texts)
    front_matter = []
    found = _FRONT_MATTER.match("\n".join(texts))
    # Two rules with items between them are no front matter.
    if found and not re.search(rf"^{BULLET} \[[ xX]\] ", found["fields"], re.MULTILINE):
        first, end = found.string.count("\n", 0, found.start("fields")), found[0].count("\n")
        front_matter = [Line(at + 1, texts[at], is_front_matter=True) for at in range(first, end)]
        texts[: end + 1] = [""] * (end + 1)
    code = _code_lines(texts)
    lines = [Line(at + 1, text, is_code=at in code) for at, text in enumerate(texts)]
    _blank_legend([line for line in lines if not line.is_code])
    for line in lines:
        line.heading = _heading(line.text)
    _nest([line.heading for line in lines if line.heading and not line.is_code])
    for line in front_matter:
        lines[line.number - 1] = line
    return lines


def _nest(headings: list[Heading]) -> None:
    """Find the title, and what each other heading stands under."""
    if headings:
        first, *rest = headings
        is_alone = all(each.level > first.level for each in rest)
        first.is_title = is_alone or (first.level == 1 and first.word is None)
    path: tuple[Heading, ...] = ()
    for heading in headings:
        if not heading.is_title:
            heading.above = tuple(each for each in path if each.level < heading.level)
            path = (*heading.above, heading)


def _heading(line: str) -> Heading | None:
    if not (found := HEADING.match(line)):
        return None
    heading = Heading(len(found["level"]), " ".join(found["title"].rstrip("# \t").split()))
    if task := _NUMBERED.match(heading.text):
        heading.word = (task["word"] or task["t"] or "").lower()
        spec_kit_id = TASK_ID.match(heading.text, task.start("t")) if task["t"] else None
        heading.number = spec_kit_id["id"] if spec_kit_id else task["number"]
    return heading


def _unwrap(lines: list[str]) -> None:
    """Take away a fence around the whole file, as a chat's answer has."""
    written = [at for at, line in enumerate(lines) if line.strip()]
    opener = _FENCE.match(lines[written[0]]) if written else None
    if not opener or opener["language"].lower() not in _PROSE_LANGUAGES:
        return
    fences = [found for at in written[1:] if (found := _FENCE.match(lines[at]))]
    is_closed_last = bool(fences) and fences[-1].string is lines[written[-1]]
    # With no language, and other fences as long, it may only be the first of several examples.
    is_outermost = opener["language"] or all(f["language"] for f in fences[:-1:2])
    if not fences or (is_closed_last and is_outermost):
        lines[written[0]] = ""
        if fences:
            lines[written[-1]] = ""


def _code_lines(lines: list[str]) -> set[int]:
    """As Markdown has it, except that quoted Markdown may hold fences as long as its own."""
    code: set[int] = set()
    opened: list[re.Match[str]] = []
    for at, line in enumerate(lines):
        fence = _FENCE.match(line)
        if opened or fence:
            code.add(at)
        if not fence:
            continue
        if not opened:
            opened.append(fence)
        elif fence["ticks"].startswith(opened[-1]["ticks"]):
            if not fence["language"]:
                opened.pop()
            elif opened[-1]["language"].lower() in _PROSE_LANGUAGES:
                opened.append(fence)
    if opened:
        return quoted_lines(lines)
    return code | quoted_lines(["" if at in code else line for at, line in enumerate(lines)])


def _blank_legend(prose: list[Line]) -> None:
    """Take out the lines that say what a mark means, and their label."""
    # Under a label, the marks so far. A legend gives each once, so a repeat is an item.
    marks: set[str] | None = None
    for line in prose:
        marked = _MARKED.match(line.text)
        if _LEGEND_LABEL.match(line.text) and not marked and not LISTED_BOX.match(line.text):
            marks = set()
        elif marked and _EXPLAINED.match(marked["rest"]) and not _is_emphasised_item(marked):
            marks = None if marks is None else marks | {marked["mark"]}
        elif marked and marks is not None and marked["mark"] not in marks and _is_status(marked):
            marks.add(marked["mark"])
        else:
            if HEADING.match(line.text) or marked:
                marks = None
            continue
        line.text = ""


def _is_emphasised_item(marked: re.Match[str]) -> bool:
    """Whether a line such as "- [ ] x = 1" or "- **[x]**: Parse" is work after all."""
    is_plain = "`[" not in marked.string and not marked["rest"].lstrip().startswith(("=", "means"))
    return marked["mark"] in (" ", "x", "X") and is_plain and not _is_status(marked)


def _is_status(marked: re.Match[str]) -> bool:
    words = r"to.?do|open|done|pending|(?:in)?complete|started|progress|finished|optional"
    is_named = re.match(rf"\W*(?:\w+ ){{0,2}}(?:{words})d?\b", marked["rest"], re.IGNORECASE)
    return bool(is_named) or marked["mark"] not in (" ", "x", "X")

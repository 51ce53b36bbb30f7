"""Finds the checks and dependencies that a plan gives in its own words.

Invariant: each is attached, offered or named in a warning. No command here is made a check.
"""

import re
from collections import defaultdict
from itertools import filterfalse

from lifeloop.work.plan.details import COMMAND, without_bullet
from lifeloop.work.plan.items import MAX_TEXT_CHARS, Item, Line, Plan

_MAX_RANGE = 200
_MAX_FENCE_LINES = 12

_RUN = re.compile(r"[*_]*+(?:re-?)?run\b[^:`]{0,30}:[*_]*+\s*+(?P<rest>.*)", re.IGNORECASE)
_SHELL_FENCE = re.compile(r"[`~]+ ?(?:bash|sh|shell|zsh|powershell|)")
# What its author must fill in, or a folder that only its author has.
_PLACEHOLDER = re.compile(r"<\w[\w -]*>|(?<!/)\.\.\.(?: |$)|^cd [/~]")
_EXPECTED = re.compile(r"\W*+expect(?:ed)?\b(?P<outcome>.*)", re.IGNORECASE)
_NO_FAILURE = re.compile(r"(?i)\b(?:0|no|zero|without)(?: \w+){0,2}? (?:fail|error)\w*")
_FAILURE = re.compile(
    r"(?i)\b(?:fail(?:s|ed|ures?|ing)?|\w*errors?|red|non-?zero|not pass|exits?\D{1,8}[1-9])\b"
)
_SUCCESS = re.compile(
    r"(?i)\b(?:pass(?:e[sd]|ing)?|succe\w+|green|ok|clean(?:ly)?|compiles|builds|exits?\D{1,8}0)\b"
)
_QUIET = re.compile(r"(?i)no output|exists?\b")
_CHECK = re.compile(
    r"(?:^\W*+(?:\w+ )?|[(\[,;.\u2014-] ?[*_]*+)"
    r"(?:checks?|tests?(?: ?strategy| command)?|run|commands?|cmd|verify|verification|validate|"
    r"validation|lint|proof|acceptance|(?:done|complete) when|gate)[*_ ]*+[:=][*_ ]*+(?P<value>\S)"
    r"|^\W*+expected\W+(?:all )?(?:tests )?pass"
    r"|\b(?:must|should|has to|have to) (?:still )?(?:pass|succeed|exit 0|be green)\b"
    r"|\b(?:run|(?:verif|check|test|validat|prov)\w* (?:it )?(?:with|by|via|using)) `"
    r"|` (?:passes|succeeds|is green|exits)",
    re.IGNORECASE,
)
_CHECK_VERB = re.compile(
    r"(?i)\b(?:run|verif|check|test|validat|confirm|ensur|pass|succe|prove|green|done|sure)"
)
_PROGRAM = re.compile(
    rf"(?:`|[|:=-] |\b(?i:run|running|with|by|sure|until|when|that|ensure) ){COMMAND.pattern}"
)
_TESTING = re.compile(
    rf"\s*+(?:\$ )?(?={COMMAND.pattern}).*?(?:test|lint|check|tsc|mypy|\br?spec\b)"
)
# Each part of an offered command is a check or a helper, and none acts on the world.
_CHECKING = re.compile(
    r"(?:\w+=\S* )*+(?:(?:\S+ ){0,3}\S*(?:(?<!la)test|(?<!in)spec|lint|check(?!out)|build|compile|"
    r"verif|validat|quality|analy[sz]e|\b(?:tsc|mypy|pyright|flake8|vet|clippy|[tn]ox|jest|mocha|"
    r"phpunit|e2e|smoke|makeinfo)\b)|make(?: all| ci)?$|node -c |(?:ba)?sh -n |"
    r"ls .*[./]|.* --check\b)"
)
_HELPER = re.compile(r"(?:cd|source|export|head|tail) |\S+ clean$")
_ACTING = re.compile(
    r"^(?:git(?! diff)|gh|rm|mv|cp|mkdir|touch|chmod|echo|cat|curl|ssh|scp|sudo|kubectl|open)\b|"
    r"(?:^\S*?\b|[ :]|\w-)(?:(?:un)?install|deploy|publish|push|upload|release|migrate|seed|apply|"
    r"serve|start|dev|watch|add|up)(?![\w/])|--(?:watch|push|fix|write)\b(?!=false)"
)
# Underscores that emphasise. A code span is passed over whole.
_UNDERSCORES = re.compile(r"(`[^`]*`)|(?<![\w/.])_++|(?<!_)_++(?![\w/]|\.\w)")

_DEPENDS = (
    r"(?:depend(?:s|ing|ent)?|rel(?:y|ies)|builds) (?:up)?on|depends|blocked (?:by|on|until)|"
    r"wait(?:s|ing)? (?:for|on)|"
    r"(?:dependenc(?:y|ies)|deps?|prerequisites?|prereqs?|blockers?|requires|needs)(?=[*_]*:)"
)
_FOLLOWS = r"after|requires?|needs|once|following|follows"
_STATED = re.compile(
    rf"(?<!not )\b(?:{_DEPENDS}|blocks(?=[*_]*:))\b[*_: ]*+(?P<what>[^()]*)", re.IGNORECASE
)
_HINTED = re.compile(
    rf"\b(?:(?!following)(?:{_FOLLOWS})|before|until|prerequisite|first(?=\W*$))\b"
    r"|\b(?:un)?blocks\b(?! (?:to|of|in|for|from|with|and|or|are)\b|[.,;)]|$)"
    r"|\bwhen(?=.{1,80} (?:done|finished|complete|merged|ready))|→|->",
    re.IGNORECASE,
)
_ID = r"(?:T-?\d+[a-z]?|(?:tasks? |steps? |#)\d+[a-z]?(?:\.\d+)*|\d+(?:\.\d+)+)\b"
_NEXT_ID = rf"(?:{_ID}|\d+\b)"
# A bare number is an id after "depends on", but not in "after 5 seconds".
_NAMED = re.compile(
    rf"(?<!not )(?<!not\*\* )(?<!n't )\b"
    rf"(?:(?:{_DEPENDS})[*_: `]*+(?=\d)|(?:{_DEPENDS}|{_FOLLOWS})[*_: `]*+(?={_ID}))"
    rf"(?P<ids>{_NEXT_ID}"
    rf"(?:(?: \([^()]*\))?[`*]*+(?:[ ,/&+\u2013-]|and|through|to\b|\.\.)++[`*]*+{_NEXT_ID})*+)",
    re.IGNORECASE,
)
_ID_OR_RANGE = re.compile(
    r"(?i)(?P<range>(?:[\u2013-]|through|to|\.\.) ?)?(?P<id>(?:T-?)?\d+[a-z]?(?:\.\d+)*)"
)
_ANY_ID = re.compile(rf"(?<![\w.]){_ID}", re.IGNORECASE)
_DENIAL = re.compile(r"(?i)(?:\bnot?|n't|never)\b")
_NOTHING = re.compile(r"(?i)\W*+(?:none|nothing|no\b|n/a|$)")
_STOCK = re.compile(
    r"\W*+Independent Test\b|(?!.*\bT\d).*\(Phase \w+\+?\)\W*+Depends on"
    r"|[^.;]* can run in parallel(?: \((?:different|independent) [\w ]*\))?\W*$"
)


def read_prose(plan: Plan, *, is_ordered: bool) -> None:
    """Attach and offer what is clear, and warn of the rest."""
    plan.lines = [line for line in plan.lines if line.text.strip()]
    for line in plan.lines:
        line.text = line.text[:MAX_TEXT_CHARS]
    bodies = plan.bodies()
    is_tracker = plan.format in ("taskmaster", "beads", "backlog")
    # By warning, and by whether it is vague: mere prose, of which one quotation is enough.
    found_on: dict[tuple[str, bool], list[tuple[int, str]]] = defaultdict(list)
    passed_over = []
    for item in (*plan.items, None):
        is_open = not (item.is_ticked or item.status) if item else True
        if item and not is_tracker:
            others = _offer_runs(item, bodies[item])
            passed_over += others if is_open else []
        for line in bodies[item]:
            if line.is_read or (plan.format == "spec-kit" and not item and _is_stock(line.text)):
                continue
            if not line.is_code:
                line.text = _UNDERSCORES.sub(r"\1", line.text)
            may_wait = not (line.is_code and item)
            if item and may_wait and not is_tracker and _attach_waits(item, line, plan):
                may_wait = False
            if is_open and (found := _check_in(line)):
                is_vague = is_tracker and "`" not in line.text and not _PROGRAM.search(line.text)
                found_on["check", is_vague].append((line.number, _around(found)))
            if is_open and may_wait and (found := _wait_in(line, not (is_ordered or is_tracker))):
                is_vague = not item and found.re is _HINTED
                found_on["dependency", is_vague].append((line.number, _around(found)))
    what = "is not offered, since it does not look like a test, a lint or a build"
    plan.remarks.warn_of_lines("possible_check", passed_over, what)
    for (kind, is_vague), lines in sorted(found_on.items()):
        key = "only 'check:'" if kind == "check" else "'after:'"
        what = f"may be a {kind}; {key} makes it one"
        plan.remarks.warn_of_lines(f"possible_{kind}", lines, what, most=1 if is_vague else 8)


def _is_stock(text: str) -> bool:
    """Whether a line of spec-kit's template names no command, and no order but that of the file."""
    return bool(_STOCK.match(text)) and "`" not in text and not _PROGRAM.search(text)


def _around(found: re.Match[str]) -> str:
    """A line from near what was found in it, which a quotation would otherwise cut off."""
    start = found.string.rfind(" ", 0, max(found.start() - 20, 0)) if len(found.string) > 80 else -1
    return f"…{found.string[start + 1 :]}" if start > 10 else without_bullet(found.string)


def _offer_runs(item: Item, body: list[Line]) -> list[tuple[int, str]]:
    """Offer the checks that a `Run:` or a code block expects to pass. Gives the other commands."""
    passing: dict[str, int] = {}
    runs: list[tuple[list[str], list[Line]]] = []
    for at, line in enumerate(body):
        run = None if line.is_code else _RUN.match(without_bullet(line.text))
        following = [] if line.is_code else body[at + 1 : at + 2 + _MAX_FENCE_LINES]
        end = next((n for n, each in enumerate(following) if not each.is_code), 0)
        if run and run["rest"]:
            end, (commands, outcome) = 0, _inline_command(run["rest"])
        elif end:
            commands, outcome = _fenced_commands(following[:end], is_run=bool(run)), ""
        else:
            continue
        if not commands or any(map(_PLACEHOLDER.search, commands)):
            continue
        expected = _EXPECTED.match(following[end].text) if following[end:] else None
        runs.append((commands, [*([line] if run else []), *following[: end + bool(expected)]]))
        outcome = expected["outcome"] if expected else outcome
        passing |= {each: line.number for each in commands if _is_pass(each, outcome)}
    for commands, lines in runs:
        for line in lines if passing.keys() >= set(commands) else ():
            line.is_read = True
    item.offered += filter(_is_check, passing)
    return [(number, command) for command, number in passing.items() if not _is_check(command)]


def _is_check(command: str) -> bool:
    unquoted = re.sub(r"\"[^\"]*\"|'[^']*'", "''", command)
    parts = list(filterfalse(_HELPER.match, map(str.strip, re.split(r"&&|[;|]", unquoted))))
    return bool(parts) and all(_CHECKING.match(each) and not _ACTING.search(each) for each in parts)


def _inline_command(rest: str) -> tuple[list[str], str]:
    """The one command that follows `Run:`, if it is clear, and what is said of its outcome."""
    if span := re.fullmatch(r"`([^`]+)`([^`]*)", rest.strip()):
        # Other words beside it, such as a folder to run it in, may be part of what is meant.
        beside = r"(?i)\W*$|\W*(?:expect|should|must|pass|all )|\s*\((?!in |from )"
        return [span[1].strip()] if re.match(beside, span[2]) else [], span[2]
    is_bare = COMMAND.match(rest) and not re.search(r"[`(—]| (?:and|the|to|then|in) |\w\.$", rest)
    return [rest.strip()] if is_bare else [], ""


def _fenced_commands(fence: list[Line], *, is_run: bool) -> list[str]:
    """A block's commands, unless one may rest on what another does. A first `cd` goes with each."""
    if not _SHELL_FENCE.fullmatch(fence[0].text.strip()):
        return []
    code = [line.text.strip() for line in fence[1:-1] if not line.text.lstrip().startswith("#")]
    commands = "\n".join(code).replace("\\\n", "").splitlines()
    if is_run and len(commands) == 1:
        return commands
    start = f"{commands.pop(0)} && " if commands and re.fullmatch(r"cd \S+", commands[0]) else ""
    is_each_whole = all(_TESTING.match(each) for each in commands) and not any(
        each.startswith("cd ") for each in commands[:-1]
    )
    return [start + each for each in commands] if is_each_whole else []


def _is_pass(command: str, outcome: str) -> bool:
    # Only the first sentence says what is expected. The next says what to do if it is not so.
    outcome = re.split(r"\. |\bIf\b", outcome)[0]
    if re.match(r"\W*(?:all )?PASS\b(?!.*FAIL)", outcome):
        return True
    # A search that finds nothing, as it is meant to, exits with 1.
    is_search = re.search(r"\b(?:grep|rg)\b", command)
    is_quiet = _QUIET.search(outcome) and not re.search(r"\bnot?\b(?! output)", outcome, re.I)
    is_good = _SUCCESS.search(outcome) or _NO_FAILURE.search(outcome) or is_quiet
    return bool(is_good and not is_search and not _FAILURE.search(_NO_FAILURE.sub("", outcome)))


def _check_in(line: Line) -> re.Match[str] | None:
    if line.is_code:
        return _TESTING.match(line.text)
    text = without_bullet(line.text)
    if line.item and any(f"`{command}`" in text for command in line.item.offered[:50]):
        return None
    if found := _CHECK.search(text):
        # "Test: `tests/a.py`" in a list of files names a file.
        path = re.match(r"`?([^\s`:]+)", text[found.end() - 1 :])
        return None if line.item and path and path[1] in line.item.write_scopes else found
    return _PROGRAM.search(text) if _CHECK_VERB.search(text) else None


def _attach_waits(item: Item, line: Line, plan: Plan) -> bool:
    """Have the item wait for what the line names. Whatever is no item is warned of later."""
    names: list[str] = []
    for named in _NAMED.finditer(line.text):
        if plan.format == "superpowers" and named["ids"].lower().startswith("step"):
            continue  # One of the task's own steps.
        for found in _ID_OR_RANGE.finditer(re.sub(r"\([^()]*\)", "", named["ids"])):
            names += _between(names[-1], found["id"]) if found["range"] and names else []
            names.append(found["id"])
    stated = _STATED.search(line.text)
    is_waiting = stated and not stated[0].lower().startswith("blocks")
    if not names and stated and is_waiting and plan.format == "checklist":
        is_denied = _NOTHING.match(stated["what"]) or _DENIAL.search(line.text, 0, stated.start())
        names += [] if is_denied else [stated["what"].strip()]
    item.mentions += ((name, line.number) for name in names)
    return bool(names)


def _between(first: str, last: str) -> list[str]:
    """The ids inside a range such as T003-T006."""
    start, end = (re.fullmatch(r"(.*?)(\d{1,6})", each) for each in (first, last))
    if not (start and end) or int(end[2]) - int(start[2]) > _MAX_RANGE:
        return []
    return [f"{start[1]}{n:0{len(start[2])}}" for n in range(int(start[2]) + 1, int(end[2]))]


def _wait_in(line: Line, is_unordered: bool) -> re.Match[str] | None:
    """In a plan that has an order already, a word such as "after" counts only beside an id."""
    if stated := _STATED.search(line.text):
        is_wait = _ANY_ID.search(line.text) if line.is_code else not _NOTHING.match(stated["what"])
        return stated if is_wait or not (line.is_code or stated["what"].strip()) else None
    for hint in _HINTED.finditer(line.text):
        if is_unordered and hint[0].isalpha() and not line.is_code:
            return hint
        if _ANY_ID.match(line.text[hint.end() : hint.end() + 40].lstrip("*_:` ")):
            return hint
    return None

"""How an item's details are written: `after:`, `check:`, `files:` and `id:`."""

import re
from difflib import get_close_matches
from functools import lru_cache
from typing import NamedTuple

from markdown_it import MarkdownIt

from lifeloop.formats.markdown import BULLET
from lifeloop.work.plan.items import MAX_TEXT_CHARS, Item, Plan, Remarks, quoted
from lifeloop.work.rules.claiming import leaves_project

_MAX_SCOPE_CHARS = 255

# How a command line usually begins.
COMMAND = re.compile(
    r"(?:\./\S|(?:pytest|tox|mypy|tsc|jest|vitest|rspec|ctest|eslint)\b(?![./-])|"
    r"make(?! (?:sure|it|the|a)\b)\b|"
    r"(?:npm|npx|pnpm|yarn|bunx?|deno|node|python3?|uv|poetry|ruff|cargo|mvn|gradle|dotnet|swift|"
    r"go(?= (?:test|vet|build|run) )|flutter|mix|bundle|rake|composer|php|bash|sh|cd|"
    r"curl|docker) \S)"
)
_DETAIL = re.compile(r"(?P<bold>\*\*|__|)(?P<key>[a-z][a-z -]{1,11}?)(?P=bold) ?:", re.I)
_BOLD_DETAIL = re.compile(r"(\*\*|__)(?P<key>[a-z][a-z -]{1,11}?) ?:\1", re.IGNORECASE)
_KEYS = ("after", "check", "files", "id")
# Ordinary words that merely look like a mistyped key.
_NOT_KEYS = ("later", "fixes", "checks")
_WORD = re.compile(r"`([^`]+)`|((?:\{[^{}\s]*\}|[^,;\s`])+)|[,;]")
# A code span is passed over whole, so that nothing in it is taken for a remark.
_REMARK = re.compile(
    r"(`[^`]*`)|(?<![^\s`])[*_]?\((?:[^()]|\([^()]*\))*\)[*_]?(?!/)|\s(?:[—\u2013#]|--?)\s.*"
)
_COMMAND_REMARK = re.compile(r"(?<=[\w/.])\s++(?:\([A-Za-z][\w ,.-]*\)|[—\u2013] [^'\"]*)$")
_NAME = re.compile(r"[\w.-]+")
_PATH = re.compile(r"(?!e\.g|i\.e|and/or|\w+://)[^()]*(?:/|\.[A-Za-z]\w*$)|\w+file$|[A-Z]{6,}$")
# Among other words it takes more, since "UI/frontend" and "Node.js" are no paths.
_PATH_IN_PROSE = re.compile(
    r"(?!(?:Node|Next|Vue)\.js)(?:.*(?:\.[A-Za-z]\w*$|/$|\*)|[A-Z]\w*file$|(?:src|lib|tests|docs)/)"
)
# What stands around a path that is an entry of its own.
_BEFORE_PATH = re.compile(r"(?:^|[,;|]|[/.]\S* and)\s*$")
_AFTER_PATH = re.compile(r"\s*(?:[,;|]|and \S*[/.]|$)")
_FILLER = re.compile(
    r"(?i)(?:and|or|the|an?|all|any|in|of|to|for|new|only|none|n/a|tbd|\W)\.?$(?<![.*]$)|none\.$"
)
_INLINE = MarkdownIt("zero").enable("backticks")


class Detail(NamedTuple):
    key: str
    value: str
    is_exact: bool


def without_bullet(line: str) -> str:
    return re.sub(rf"^\s*+(?:{BULLET}\s++)?(?:\[[ xX]\] )?", "", line)


def detail_in(written: str) -> Detail | None:
    """The detail that a line seems meant as, though its key may be mistyped."""
    found = _BOLD_DETAIL.match(written) or _DETAIL.match(written)
    if not found or not _key_meant(found["key"].lower()):
        return None
    key = "files" if found["key"].lower() == "file" else found["key"].lower()
    return Detail(key, written[found.end() :].strip(), is_exact=found[0] == f"{key}:")


@lru_cache(maxsize=1024)
def _key_meant(key: str) -> str | None:
    return None if key in _NOT_KEYS else next(iter(get_close_matches(key, _KEYS, 1, 0.8)), None)


def add_detail(item: Item, detail: Detail, line: int, remarks: Remarks) -> bool:
    """Give the item a detail. False if this is prose after all, as "Check: it is red" in Kiro's."""
    key, value, is_exact = detail
    if not remarks.is_strict:
        is_code = key == "check" and re.fullmatch(r"`[^`]+`\.?", value) and COMMAND.match(value[1:])
        if not (value and key in _KEYS and (is_exact or is_code or key == "files")):
            return False
    if key not in _KEYS:
        remarks.mistake(line, f"There is no detail '{key}:'; write '{_key_meant(key)}:'")
    elif not value.strip("` "):
        remarks.doubt(line, f"'{key}:' needs its value on the same line")
    elif len(value) > MAX_TEXT_CHARS:
        remarks.doubt(line, f"'{key}:' is over {MAX_TEXT_CHARS} characters; write several")
    elif key == "after":
        (item.after if remarks.is_strict else item.mentions).append((value, line))
    elif key == "check":
        item.commands += _commands(value, line, remarks)
        if "`" not in value and (remark := _COMMAND_REMARK.search(value)):
            item.notes.append(f"On its check: {remark[0].strip()}")
    elif key == "files":
        add_paths(item, value, line, remarks)
        if not remarks.is_strict or _without_remarks(value) != value:
            item.notes.append(f"Files: {value}")
    elif item.label or not re.fullmatch(r"`?[\w.-]{1,64}`?", value):
        remarks.doubt(line, "An item has one 'id:', a single word of up to 64 characters")
    else:
        item.label = value.strip("`")
    return True


def add_goal_check(plan: Plan, written: str, line: int) -> bool:
    """Take a line under the title as the goal's check, if it clearly is one."""
    key, value, is_exact = detail_in(without_bullet(written)) or ("", "", False)
    is_clear = re.fullmatch(r"(?:`[^`]+`(?:[ ,;.]|and)*)+", value) if "`" in value else is_exact
    if key != "check" or not value or not is_clear or len(value) > MAX_TEXT_CHARS:
        return False
    plan.commands += _commands(value, line, plan.remarks)
    return True


def _commands(value: str, line: int, remarks: Remarks) -> list[str]:
    """Each code span is a command. Without any, the value is one, as typed, up to a remark."""
    if "`" not in value:
        return [_COMMAND_REMARK.sub("", value)]
    parts = _INLINE.parseInline(value)[0].children or []
    commands = [part.content.strip() for part in parts if part.type == "code_inline"]
    beside = " ".join(part.content for part in parts if part.type != "code_inline")
    if not all(commands) or not set(re.findall(r"[^\s,;.]+", beside)) <= {"and"}:
        remarks.doubt(line, "Put each whole command in backticks, with no other words beside it")
        return []
    return commands


def _without_remarks(value: str) -> str:
    return _REMARK.sub(lambda found: found[1] or "", value)


def add_paths(item: Item, value: str, line: int, remarks: Remarks) -> None:
    """Give the item a list's files, without remarks, line numbers and the words between them."""
    value = _without_remarks(re.sub(r"\[([^\[\]]+)\]\([^()]*\)", r"\1", value[:MAX_TEXT_CHARS]))
    words = [found for found in _WORD.finditer(value) if found[1] or found[2]]
    is_list = "`" not in value and not any(_FILLER.match(found[2] or "") for found in words)
    known = len(item.write_scopes)
    for found in words:
        is_code, before, after = bool(found[1]), value[: found.start()], value[found.end() :]
        path = re.sub(r"(?::~?L?\d[\d,:L~ \u2013+-]*|#L\d.*|::.*|:)$", "", found[1] or found[2])
        if not (remarks.is_strict or is_code):
            path = path.strip("*").rstrip(".")
        is_alone = _BEFORE_PATH.search(before) and _AFTER_PATH.match(after)
        is_filler = _FILLER.match(path)
        if remarks.is_strict:
            is_placed = bool(is_code or (not is_filler and (is_alone or is_list)))
        else:
            is_placed = bool(is_code and is_alone and found is words[0] and _NAME.fullmatch(path))
        is_shaped = " " not in path and _PATH.match(path) and not is_filler
        if not (is_placed or (is_shaped and (is_alone or is_code or _PATH_IN_PROSE.match(path)))):
            continue
        if leaves_project(path):
            remarks.doubt(line, f"Give {quoted(path)} relative to the project")
        elif len(path) > _MAX_SCOPE_CHARS:
            remarks.doubt(line, f"{quoted(path)} is over {_MAX_SCOPE_CHARS} characters")
        else:
            item.write_scopes.append(path)
    if remarks.is_strict and len(item.write_scopes) == known and len(words) > 1:
        remarks.warn("unclear", line, f"{quoted(value)} names no file")

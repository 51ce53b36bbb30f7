"""Any result, as lines for a person. `print_lines` then escapes what a terminal would obey."""

import re
import textwrap
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from threading import Thread
from typing import Any

import msgspec
from rich.cells import cell_len, set_cell_size

from lifeloop.cli.output import STDIN, STDOUT, print_bytes, print_lines, screen_columns, screen_rows
from lifeloop.core.binding import AnyRoute
from lifeloop.project.locate import find_project
from lifeloop.system.shell import quoted
from lifeloop.system.streams import is_terminal, read_some
from lifeloop_protocol.errors import printable
from lifeloop_protocol.journal import ForgetJournal, Recall, Recalled

_ANSWER_WAIT_S = 120
# For the command, the next prompt, and the lines around `recall`'s excerpts.
_SPARE_ROWS = 6
_MAX_QUOTED_CHARS = 60
_MIN_TEXT_COLUMNS = 20
_MAX_COUNTS = 10
_EMPTY: tuple[object, ...] = (None, "", [], {})
_TEXTS = ("body", "note", "plan_note", "text", "title")
# The fields that a work view has for programs.
_OF_A_PROJECTION = re.compile(
    r"schema_version|generated_at|source_of_truth|projection_.*|write_api"
)
# Those that neither a write's line nor an overview shows.
_DETAILS = ("created_at", "fence", "revision", "slug", "updated_at")
# The daily overviews, and the columns of their rows. Each row is one line, so the last may be cut.
_TODO = ("todo_id", "state", "holder", "text")
_EVENT = ("revision", "recorded_at_epoch_s", "kind", "ids")
_OVERVIEWS = {
    "work.todo.history": _EVENT,
    "work.event.list": _EVENT,
    "work.todo.list": _TODO,
    "work.todo.ready": _TODO,
    "work.status": _TODO,
    "work.agent.view": _TODO,
    "work.goal.list": ("goal_id", "status", "project", "objective"),
    "notebook.show": ("step", "status", "command", "text"),
    "journal.list": ("entry_id", "at_epoch_s", "kind", "outcome", "text"),
    "journal.sessions": ("session_id", "last_at_epoch_s", "branch", "asked"),
}


def agrees(question: str) -> bool:
    """Ask the person at the terminal. No answer in time is a no."""
    print_bytes(f"{printable(question)} [y/N] ".encode())
    answers: list[bytes] = []
    reader = Thread(target=lambda: answers.append(read_some(STDIN, 100)), daemon=True)
    reader.start()
    reader.join(_ANSWER_WAIT_S)
    return b"".join(answers).strip().lower() in (b"y", b"yes")


def agrees_to_erase(request: ForgetJournal) -> bool:
    """Only a person at a terminal is asked, and only about a whole project."""
    if not (request.whole_project and is_terminal(STDIN) and is_terminal(STDOUT)):
        return True
    project = find_project(request.project).repository
    if agrees(f"Erase the whole journal of {project} for good? No import brings it back."):
        return True
    print_lines(["Nothing was erased."])
    return False


def view_of_call(route: AnyRoute, params: Any, result: Any, flags: Collection[str]) -> list[str]:
    """One line for a write that took effect, and otherwise the whole result or its prose."""
    match route.method.name:
        case "recall":
            return _view_of_recall(params, result, is_whole="limit" in flags or "around" in flags)
        case "journal.forget" if not result.erased:
            return list(_wrapped(_nothing_erased(params), screen_columns()))
        case "journal.pin":
            whose = " for all projects" * (result.pinned == "all_projects")
            return [f"Pinned{whose}: {result.entry_id}, {_phrase('text', result.text)}"]
        case "work.todo.claim":
            return _view_of_claim(result)
    has_changed = route.method.effect != "read" and not getattr(params, "dry_run", False)
    if has_changed and getattr(result, "ok", True) and not route.is_report:
        return _view_of_write(route, params, result)
    if route.prose:
        return list(_wrapped(getattr(result, route.prose).rstrip("\n"), screen_columns()))
    return view_of(result, _OVERVIEWS.get(route.method.name, ()))


def _view_of_recall(request: Recall, recalled: Recalled, *, is_whole: bool) -> list[str]:
    """Its text, with the excerpts set apart. Unless `is_whole`, only those that fit the screen."""
    if not (recalled.excerpts or recalled.warnings or request.all_projects):
        return [f"Nothing was found in the project {find_project(request.project).repository}."]
    lines: list[str] = []
    blocks = re.split(r"\n(?! )", recalled.text)
    for at, block in enumerate(blocks):
        wrapped = list(_wrapped(block, screen_columns(), indent="    ", under_dash="    "))
        is_full = len(lines) + len(wrapped) > screen_rows() - _SPARE_ROWS
        left = sum(each.startswith("- ") for each in blocks[at:])
        if is_full and not is_whole and 0 < left < len(recalled.excerpts):
            lines += ["", f"More was found: add words, or --limit {request.limit}."]
            return lines + [f"Warning: {each.message}" for each in recalled.warnings]
        lines += ["", *wrapped] if lines else wrapped
    return lines


def _nothing_erased(request: ForgetJournal) -> str:
    start = f"Nothing was erased: the project {find_project(request.project).repository} has"
    if not request.session_id:
        return f"{start} {'that entry no longer' if request.entry_id else 'an empty journal'}."
    return (
        f"{start} nothing stored under the session id {request.session_id}.\n"
        "Run this in the session's own project, with its whole id from `lifeloop journal sessions`."
        "\nFor one entry, use --entry-id."
    )


def _view_of_claim(result: object) -> list[str]:
    """All that the holder needs for the work, with nothing cut."""
    fields = _as_json(result)
    heading = f"Todo claim: {fields.pop('todo_id')}, {fields.pop('agent_id')}"
    shown = {name: value for name, value in fields.items() if value and name not in _DETAILS}
    return [heading, *view_of(shown)]


def view_of(result: object, columns: tuple[str, ...] = ()) -> list[str]:
    """Each field that has a value. Rows that have all the columns are shown by those alone."""
    fields = {
        name: value
        for name, value in _shown(_as_json(result), columns).items()
        if not _OF_A_PROJECTION.match(name)
    }
    cursor, warnings = fields.pop("next_cursor", None), fields.pop("warnings", [])
    match list(fields.values()):
        case []:
            lines = ["There are none."]
        case [[dict(), *_] as rows]:  # A page needs no heading.
            lines = list(_block("", rows, columns, screen_columns()))
        case _:
            lines = list(_fields(fields, columns, screen_columns()))
    if cursor:
        lines.append(f"There are more. For the next, add --cursor {quoted(str(cursor))}")
    return lines + list(map(_warning, warnings))


def _as_json(result: object) -> Any:
    """So that a view shows just what a program would get."""
    return msgspec.json.decode(msgspec.json.encode(result))


def _shown(record: dict[str, Any], columns: tuple[str, ...]) -> dict[str, Any]:
    return {
        name: value
        for name, value in record.items()
        if value not in _EMPTY
        and not (name.endswith("truncated") and value is False)
        and not (columns and name in _DETAILS)
    }


def _warning(warning: dict[str, Any]) -> str:
    place = ":".join(str(warning[name]) for name in ("path", "line") if warning.get(name))
    return f"Warning: {warning.get('message')}" + (f" ({place})" if place else "")


def _fields(record: dict[str, Any], columns: tuple[str, ...], width: int) -> Iterator[str]:
    for name, value in _shown(record, columns).items():
        if _is_flat(value):
            yield from _wrapped(f"{_label(name)}: {_text(name, value)}", width, indent="  ")
        elif lines := list(_block(name, value, columns, width - 2)):
            yield f"{_label(name)}:"
            yield from (f"  {line}" for line in lines)


def _block(name: str, value: Any, columns: tuple[str, ...], width: int) -> Iterator[str]:
    if isinstance(value, dict):
        yield from _fields(value, columns, width)
    elif not isinstance(value, list):
        yield from _wrapped(_text(name, value), width)
    elif table := _table(value, columns, width):
        yield from table
    else:
        for item in value:
            for at, line in enumerate(_block(name, item, columns, width - 2)):
                yield f"  {line}" if at else f"- {line}"


def _table(rows: list[Any], columns: tuple[str, ...], width: int) -> list[str] | None:
    """The rows as a table, if they have the columns, or else are narrow and flat enough for one."""
    if not (rows and all(isinstance(row, dict) for row in rows)):
        return None
    is_overview = columns and all(row.keys() >= set(columns) for row in rows)
    if is_overview:
        rows = [_summary(row, columns) for row in rows]
    names = [name for name in {n: 0 for row in rows for n in row} if _has_any(rows, name)]
    names.sort(key=lambda name: name in _TEXTS)  # The last column has room to run on.
    if not (names and all(_is_flat(cell) for row in rows for cell in row.values())):
        return None
    cells = [list(map(_label, names)), *([_text(n, row.get(n)) for n in names] for row in rows)]
    widths = [max(cell_len(row[at]) for row in cells) + 2 for at in range(len(names) - 1)]
    room = max(width - sum(widths), _MIN_TEXT_COLUMNS)
    if sum(widths) + room > width and not is_overview:
        return None
    lines = []
    for *first, last in cells:
        start = "".join(map(set_cell_size, first, widths))
        for part in [_cut(last, room)] if is_overview else _wrapped(last, room):
            lines.append(f"{start}{part}".rstrip())
            start = " " * sum(widths)
    return lines


def _summary(row: dict[str, Any], columns: tuple[str, ...]) -> dict[str, Any]:
    """An overview's cells for a row, each on one line."""
    if row.get("holder"):
        row = row | {"holder": row["holder"]["agent_id"]}
    if "ids" in row:
        row = row | {"ids": list(row["ids"].values())}
    if row.get("cancelled"):
        row = row | {"state": "cancelled"}
    return {name: _one_line(row[name]) if type(row[name]) is str else row[name] for name in columns}


def _has_any(rows: list[dict[str, Any]], name: str) -> bool:
    return any(row.get(name) not in _EMPTY for row in rows)


def _is_flat(value: Any) -> bool:
    """Whether it reads well on one line: a scalar, counts, or a few words that are not paths."""
    if isinstance(value, dict):
        return len(value) <= _MAX_COUNTS and all(type(count) is int for count in value.values())
    if isinstance(value, list):
        return not any(type(e) in (dict, list) or re.search(r"[\s/]", str(e)) for e in value)
    return "\n" not in str(value)


def _label(name: str) -> str:
    return printable(name.removesuffix("_epoch_s").replace("_", " "))


def _text(name: str, value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{count} {_label(kind)}" for kind, count in value.items())
    if isinstance(value, list):
        return ", ".join(_text(name, item) for item in value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if name.endswith("_epoch_s") and isinstance(value, int | float):
        with suppress(OverflowError, OSError, ValueError):  # It is no time that has a date.
            return time.strftime("%Y-%m-%d %H:%M", time.localtime(value))
    return "" if value is None else "\n".join(map(printable, str(value).split("\n")))


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _cut(text: str, width: int) -> str:
    return text if cell_len(text) <= width else f"{set_cell_size(text, width - 1).rstrip()}…"


def _wrapped(text: str, width: int, indent: str = "", under_dash: str = "  ") -> Iterator[str]:
    """Its lines, broken between words. A path or an id stays whole, so that it can be copied."""
    wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
    for line in map(printable, text.expandtabs(4).split("\n")):
        wrapper.subsequent_indent = under_dash if line.startswith("- ") else indent
        yield from wrapper.wrap(line) or [""]


def _view_of_write(route: AnyRoute, params: Any, result: Any) -> list[str]:
    """One line with its ids and its outcome, and any warnings."""
    fields = _as_json(result)
    warnings = fields.pop("warnings", [])
    if route.outcome:
        fields["status"] = route.outcome(params, result)
    phrases = ", ".join(filter(None, map(_phrase, fields, fields.values())))
    command = " ".join(route.method.name.replace("_", "-").split(".")[-2:]).capitalize()
    return [f"{command}: {phrases or 'done'}", *map(_warning, warnings)]


def _phrase(name: str, value: Any) -> str:
    if not value or name in (*_DETAILS, "changes", "problems"):
        return ""
    if value is True:
        return _label(name)
    if isinstance(value, dict):
        return _text(name, value) if _is_flat(value) else ""
    if name == "answers":
        return ", ".join(f"answer {_phrase('note', e['note']) or e['decision']}" for e in value)
    if name == "kept_aside":
        return f"{_label(name)} in {' and '.join(value)}"
    if isinstance(value, list):
        return " ".join(value[:5]) if name.endswith("_ids") else f"{_label(name)}: {len(value)}"
    if name == "status" or name.endswith("_id"):
        return str(value)
    if name in _TEXTS:
        return f'"{_cut(_one_line(value), _MAX_QUOTED_CHARS)}"'
    return f"{_label(name)} {_text(name, value)}"

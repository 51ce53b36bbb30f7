"""Any result, laid out for a person. Stored text is shown as text, never as markup or controls."""

from datetime import UTC, datetime
from typing import Any

import msgspec
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from lifeloop_protocol.errors import printable

_MAX_COLUMNS = 7
_MAX_CELL_CHARS = 60
_YEAR_9999_EPOCH_S = 253_402_300_799


def print_view(result: object) -> None:
    # Through JSON, so that the view shows just what a program would get.
    Console().print(_fields(msgspec.json.decode(msgspec.json.encode(result))))


def print_prose(text: str) -> None:
    Console().print(Text("\n".join(map(printable, text.rstrip("\n").split("\n")))))


def _fields(record: dict[str, Any]) -> RenderableType:
    parts: list[RenderableType] = []
    for name, value in record.items():
        if value in (None, [], {}):
            continue
        label = Text(f"{_label(name)}: ", style="bold")
        if _is_flat(value) and "\n" not in (text := _text(name, value)):
            parts.append(Text.assemble(label, text))
        else:
            parts += [label, Padding(_block(name, value), (0, 0, 0, 2), expand=False)]
    return Group(*parts) if parts else Text("(nothing)")


def _block(name: str, value: Any) -> RenderableType:
    if isinstance(value, dict):
        return _fields(value)
    if _is_flat(value):
        return Text(_text(name, value))
    if all(isinstance(row, dict) for row in value) and (table := _table(value)):
        return table
    items = Table.grid(padding=(0, 1))
    items.add_column()
    items.add_column(overflow="fold")
    for item in value:
        items.add_row("-", _block(name, item))
    return items


def _table(rows: list[dict[str, Any]]) -> Table | None:
    """The rows as a table, if they are narrow and flat enough for one."""
    cells = [(name, cell) for row in rows for name, cell in row.items() if cell not in (None, [])]
    names = list(dict.fromkeys(name for name, _ in cells))
    if len(names) > _MAX_COLUMNS or not all(
        _is_flat(cell) and len(_text(name, cell)) <= _MAX_CELL_CHARS for name, cell in cells
    ):
        return None
    table = Table(box=None, pad_edge=False)
    for name in names:
        table.add_column(Text(_label(name)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(_text(name, row.get(name))) for name in names))
    return table


def _is_flat(value: Any) -> bool:
    """Whether it reads well on one line: a scalar, or a list of single words."""
    if isinstance(value, list):
        return not any(isinstance(item, dict | list) or " " in str(item) for item in value)
    return not isinstance(value, dict)


def _label(name: str) -> str:
    return printable(name.removesuffix("_epoch_s").replace("_", " "))


def _text(name: str, value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(_text(name, item) for item in value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if (
        name.endswith("_epoch_s")
        and isinstance(value, int | float)
        and 0 <= value <= _YEAR_9999_EPOCH_S
    ):
        return f"{datetime.fromtimestamp(value, UTC):%Y-%m-%d %H:%M:%SZ}"
    return "" if value is None else "\n".join(map(printable, str(value).split("\n")))

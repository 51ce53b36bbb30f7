"""`--field NAME`, which prints one field of a result so that a script needs no JSON parser."""

from typing import Any

import msgspec
from msgspec import Struct
from msgspec import inspect as types

from lifeloop.cli.output import STDOUT, print_bytes, print_json
from lifeloop.cli.parser import Parser
from lifeloop.system.streams import is_terminal
from lifeloop_protocol.errors import InvalidParams, printable


def add_field_flag(parser: Parser) -> None:
    parser.add_argument(
        "--field",
        metavar="NAME",
        help="Print only this field of the result. Dots reach inside, as in todos.0.text.",
    )


def check_field(result: type, path: str) -> None:
    """Refuse a name that the result cannot have. This comes first, since the call may write."""
    kind: types.Type = types.type_info(result)
    for name in path.split("."):
        kind = _inside(kind)
        if isinstance(kind, types.CollectionType):
            kind = _inside(kind.item_type)
            if name.isdecimal():
                continue
        if isinstance(kind, types.DictType | types.AnyType | types.RawType):
            return
        fields = (
            {each.name: each.type for each in kind.fields}
            if isinstance(kind, types.StructType)
            else {}
        )
        if name not in fields:
            raise InvalidParams(
                f"The result has no {path}; choose from {sorted(fields)}", field="field"
            )
        kind = fields[name]


def _inside(kind: types.Type) -> types.Type:
    """A type without its description and its `| None`."""
    if isinstance(kind, types.Metadata):
        return _inside(kind.type)
    if isinstance(kind, types.UnionType):
        return _inside(next(each for each in kind.types if not isinstance(each, types.NoneType)))
    return kind


def print_field(result: object, path: str) -> None:
    """Text is printed bare, a list one item a line, null as nothing, and the rest as JSON."""
    value = _pick(result, path.split("."))
    for item in value if isinstance(value, list | tuple) else [value]:
        if isinstance(item, str):
            lines = map(printable, item.split("\n")) if is_terminal(STDOUT) else [item]
            print_bytes("\n".join([*lines, ""]).encode())
        elif item is not None:
            print_json(item)


def _pick(value: Any, names: list[str]) -> Any:
    if isinstance(value, msgspec.Raw):
        value = msgspec.json.decode(value) if names else value
    if not names:
        return value
    name, *rest = names
    if isinstance(value, list | tuple):
        if not name.isdecimal():
            return [_pick(item, names) for item in value]
        return _pick(value[int(name)], rest) if int(name) < len(value) else None
    if isinstance(value, dict):
        return _pick(value.get(name), rest)
    return _pick(getattr(value, name), rest) if isinstance(value, Struct) else None

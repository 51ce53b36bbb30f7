"""A method's params as flags, and flags as its params.

A list is a repeated flag, and a struct or anything deeper is JSON. A nested struct's fields are
also flags, where their names are unambiguous; for a list, they make one more item.
"""

import argparse
import os
from collections import Counter
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import msgspec
from msgspec import Raw, Struct
from msgspec import inspect as types

from lifeloop.cli.parser import Parser
from lifeloop.config import flag_for
from lifeloop_protocol.errors import InvalidParams
from lifeloop_protocol.method import Method, P

_LISTS = (types.ListType, types.VarTupleType)
_NUMBERS = (types.IntType, types.FloatType)
# Params whose fields are never flags. Theirs would be cryptic, such as --id, and one would make
# the lineage's --model ambiguous.
_JSON_ONLY = ("native_requirements", "native_references")


class Flag(Struct):
    """One field of a method's params."""

    name: str
    # The field that holds it, if it is a nested struct's.
    parent: str | None
    kind: types.Type
    repeated: bool
    required: bool
    help: str


def flags_of(method: Method[Any, Any], without: Collection[str] = ()) -> list[Flag]:
    top = _flags(types.type_info(method.params), None)
    parents = [flag for flag in top if flag.name not in _JSON_ONLY]
    nested = [child for flag in parents for child in _flags(flag.kind, flag.name)]
    uses = Counter(flag.name for flag in top + nested)
    flags = top + [flag for flag in nested if uses[flag.name] == 1]
    return [flag for flag in flags if flag.name not in without]


def _fields_of(kind: types.Type) -> tuple[types.Field, ...]:
    return kind.fields if isinstance(kind, types.StructType) else ()


def _flags(struct: types.Type, parent: str | None) -> list[Flag]:
    flags = []
    for field in _fields_of(struct):
        kind, meaning = _unwrap(field.type)
        repeated = isinstance(kind, _LISTS)
        if isinstance(kind, _LISTS):
            kind = _unwrap(kind.item_type)[0]
            meaning += " Repeat the flag for each."
        if isinstance(field.default, str | int) and field.default:
            meaning += f" Default: {field.default}."
        required = field.required and not parent and not isinstance(kind, types.StructType)
        flags.append(Flag(field.encode_name, parent, kind, repeated, required, meaning))
    return flags


def _unwrap(kind: types.Type) -> tuple[types.Type, str]:
    """A type without its description and its `| None`, and that description."""
    if isinstance(kind, types.Metadata):
        return _unwrap(kind.type)[0], (kind.extra_json_schema or {}).get("description", "")
    if isinstance(kind, types.UnionType):
        present = [member for member in kind.types if not isinstance(member, types.NoneType)]
        if len(present) == 1:
            return _unwrap(present[0])
    return kind, ""


def _is_text(kind: types.Type) -> bool:
    return isinstance(kind, types.StrType | types.LiteralType | types.BytesType)


def add_flags(parser: Parser, flags: list[Flag], positional: str | None = None) -> None:
    for flag in flags:
        required = flag.required and flag.name != positional
        details: dict[str, Any] = {"required": required, "help": flag.help.replace("%", "%%")}
        if isinstance(flag.kind, types.BoolType):
            details["action"] = argparse.BooleanOptionalAction
        else:
            details.update(action="append" if flag.repeated else "store", metavar=_metavar(flag))
        action = parser.add_argument(flag_for(flag.name), **details)
        if isinstance(flag.kind, types.LiteralType):  # Not `choices`: the method says it better.
            setattr(action, "completer", partial(_offer, flag.kind.values))  # noqa: B010


def _offer(values: Collection[object], **typed: object) -> list[str]:
    return list(map(str, values))


def _metavar(flag: Flag) -> str:
    if isinstance(flag.kind, types.LiteralType):
        return "{" + ",".join(map(str, flag.kind.values)) + "}"
    if isinstance(flag.kind, _NUMBERS):
        return "N"
    return flag.name.split("_")[-1].upper() if _is_text(flag.kind) else "JSON"


def params_from(
    method: Method[P, Any], flags: list[Flag], given: Mapping[str, Any], **preset: object
) -> P:
    """Build the JSON that an RPC client would send, and decode it in the same way."""
    params: dict[str, Any] = dict(preset)
    nested: dict[str, dict[str, Any]] = {}
    for flag in flags:
        if flag.name not in given:
            continue
        text = given[flag.name]
        value = [_value(flag, each) for each in text] if flag.repeated else _value(flag, text)
        owner = nested.setdefault(flag.parent, {}) if flag.parent else params
        owner[flag.name] = value
    for flag in flags:
        if flag.parent or flag.name not in nested:
            continue
        if flag.repeated:
            params.setdefault(flag.name, []).append(nested[flag.name])
        elif flag.name in params:
            reason = f"Give {flag_for(flag.name)} as JSON or its fields as flags, not both"
            raise InvalidParams(reason, field=flag.name)
        else:
            params[flag.name] = nested[flag.name]
    # A required struct is usually given by its fields' flags, so its refusal names those.
    for parent in {flag.parent for flag in flags if flag.parent and flag.parent not in params}:
        if any(e.name == parent and e.required for e in msgspec.structs.fields(method.params)):
            choices = ", ".join(flag_for(flag.name) for flag in flags if flag.parent == parent)
            raise InvalidParams(f"This needs {parent}: give one or more of {choices}", field=parent)
    return method.decode(msgspec.json.encode(params))


def _value(flag: Flag, text: str | bool) -> object:
    """The JSON value that a flag's text stands for."""
    if isinstance(text, bool):
        return text
    encoded = os.fsencode(text)
    try:
        if _is_text(flag.kind):
            return encoded.decode()
        if isinstance(flag.kind, types.IntType):
            return int(text)
        return msgspec.json.decode(encoded, type=Raw)
    except UnicodeError:
        if flag.name in ("thread", "key") or flag.name.endswith("_id"):
            return encoded.decode(errors="replace")  # No identifier, so refused as one.
        expected = "UTF-8 text"
    except (ValueError, RecursionError):
        expected = "a number" if isinstance(flag.kind, _NUMBERS) else "JSON"
    raise InvalidParams(f"{flag_for(flag.name)} takes {expected}, not {text!r}", field=flag.name)


def check_field(result: type, path: str | None) -> None:
    """Refuse a name that the result cannot have. This comes first, since the call may write."""
    if path is None:
        return
    kind: types.Type = types.type_info(result)
    for name in path.split("."):
        kind = _unwrap(kind)[0]
        if isinstance(kind, types.CollectionType):
            kind = _unwrap(kind.item_type)[0]
            if name.isdecimal():
                continue
        if isinstance(kind, types.DictType | types.AnyType | types.RawType):
            return
        fields = {each.name: each.type for each in _fields_of(kind)}
        if name not in fields:
            reason = f"The result has no {path}; choose from {sorted(fields)}"
            raise InvalidParams(reason, field="field")
        kind = fields[name]

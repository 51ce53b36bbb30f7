"""Reads a result to which a later release has added something.

A struct that also serves as params refuses an unknown field, an unlisted value and one past a
bound. That is right for a request, and would make an older client fail on a newer sidecar's reply.
"""

from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec
from msgspec import Raw, Struct


def decode_newer(encoded: bytes | Raw, kind: Any) -> Any:
    """Decode as `kind`, but keep unlisted values, ignore bounds, and drop unknown fields.

    Only the parts that do not fit are taken apart. One of another shape is still refused.
    """
    try:
        return msgspec.json.decode(encoded, type=kind)
    except msgspec.ValidationError:
        origin, parts = get_origin(kind), get_args(kind)
        if origin is Annotated:
            return decode_newer(encoded, parts[0])
        if origin is Literal:
            return msgspec.json.decode(encoded, type=type(parts[0]))
        if origin in (Union, UnionType):
            return decode_newer(encoded, next(part for part in parts if part is not NoneType))
        if origin in (list, tuple):
            items = msgspec.json.decode(encoded, type=list[Raw])
            return origin(decode_newer(item, parts[0]) for item in items)
        if not (origin is dict or (isinstance(kind, type) and issubclass(kind, Struct))):
            raise
        members = msgspec.json.decode(encoded, type=dict[str, Raw])
        if origin is dict:
            return {name: decode_newer(member, parts[1]) for name, member in members.items()}
        if any(field.required and field.name not in members for field in _fields(kind)):
            raise
        given = [field for field in _fields(kind) if field.name in members]
        return kind(**{each.name: decode_newer(members[each.name], each.type) for each in given})


_fields = cache(msgspec.structs.fields)

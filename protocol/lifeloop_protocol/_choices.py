"""Says which values an enumerated field takes, which the decoder's own complaint leaves out."""

import re
from collections.abc import Iterator

from msgspec import inspect as types


def advice_on(params: type, path: str) -> str:
    """The values of the field at `path`, such as `todos[2].priority`, and its description."""
    reached = list(_parts(types.type_info(params)))
    for name in re.findall(r"[A-Za-z_]\w*", path):
        reached = [
            part
            for struct in reached
            if isinstance(struct, types.StructType)
            for field in struct.fields
            if field.encode_name == name
            for part in _parts(field.type)
        ]
    values = [
        value for part in reached if isinstance(part, types.LiteralType) for value in part.values
    ]
    notes = [part.extra_json_schema or {} for part in reached if isinstance(part, types.Metadata)]
    meaning = [note["description"] for note in notes if "description" in note]
    return " ".join([f"Choose from {', '.join(map(str, values))}.", *meaning[:1]])


def _parts(kind: types.Type) -> Iterator[types.Type]:
    """A type, and all that it wraps: what it describes, its alternatives, and its items."""
    yield kind
    if isinstance(kind, types.Metadata):
        yield from _parts(kind.type)
    elif isinstance(kind, types.UnionType):
        for member in kind.types:
            yield from _parts(member)
    elif isinstance(kind, types.CollectionType):
        yield from _parts(kind.item_type)
    elif isinstance(kind, types.DictType):
        yield from _parts(kind.value_type)

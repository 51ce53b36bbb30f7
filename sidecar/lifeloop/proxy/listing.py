"""A response's input items, one page at a time. Nothing here does I/O."""

import hashlib
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Raw, Struct

from lifeloop.proxy.errors import ApiError
from lifeloop.proxy.store import Fields, raw


class _Paging(Struct):
    after: str | None = None
    limit: Annotated[int, Meta(ge=1, le=100)] = 20
    order: Literal["asc", "desc"] = "desc"


def page_of(items: list[Raw], query: Mapping[str, str]) -> dict[str, Any]:
    """The page that a query asks for, of items that are given oldest first."""
    try:
        paging = msgspec.convert(dict(query), _Paging, strict=False)
    except msgspec.ValidationError as error:
        raise ApiError(400, "invalid_value", f"The query is not valid: {error}") from None
    by_id = _by_id(items)
    ids = list(by_id if paging.order == "asc" else reversed(by_id))
    if paging.after:
        if paging.after not in by_id:
            message = f"Item with id '{paging.after}' not found."
            raise ApiError(400, "invalid_value", message, param="after")
        ids = ids[ids.index(paging.after) + 1 :]
    shown = ids[: paging.limit]
    return {
        "object": "list",
        "data": [_as_listed(by_id[item_id]) | {"id": raw(item_id)} for item_id in shown],
        "first_id": shown[0] if shown else None,
        "last_id": shown[-1] if shown else None,
        "has_more": len(ids) > len(shown),
    }


def _by_id(items: list[Raw]) -> dict[str, Fields]:
    """Paging needs an id for each item. One that has none, or a used one, gets one by its place."""
    by_id: dict[str, Fields] = {}
    for place, item in enumerate(items):
        fields = msgspec.json.decode(item, type=Fields)
        item_id = _text(fields, "id")
        if not item_id or item_id in by_id:
            item_id = "item_" + hashlib.sha256(b"%d %b" % (place, item)).hexdigest()[:32]
        by_id[item_id] = fields
    return by_id


def _as_listed(item: Fields) -> Fields:
    """An item in full, where a request may give it in short."""
    kind = _text(item, "type") or "message"
    if kind in ("message", "function_call", "function_call_output"):
        item = {"status": raw("completed")} | item | {"type": raw(kind)}
    if kind == "message" and (text := _text(item, "content")) is not None:
        part: dict[str, Any] = {"type": "input_text", "text": text}
        if _text(item, "role") == "assistant":
            part |= {"type": "output_text", "annotations": []}
        item["content"] = raw([part])
    return item


def _text(item: Fields, name: str) -> str | None:
    """A field's value, if it is a string."""
    try:
        return msgspec.json.decode(item.get(name, b"null"), type=str)
    except msgspec.ValidationError:
        return None

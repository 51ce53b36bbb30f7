"""The items of a conversation, kept as the bytes that came.

We look into one only for its id, and for what it needs of a backend.
"""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import asdict, astuple

from lifeloop_protocol.chain import Dialect, ExtensionType, Requirements
from lifeloop_protocol.errors import InvalidParams
from lifeloop_protocol.method import invalid_params
from lifeloop_protocol.opaque import check_depth

D = TypeVar("D", Dialect, ExtensionType)

_PART_CAPABILITIES = {
    "input_image": "vision",
    "computer_screenshot": "vision",
    "input_file": "documents",
    "input_video": "video_input",
    "reasoning_text": "reasoning_replay",
}
_MEDIA = {"vision", "documents", "video_input"}
_TOOL_ENDINGS = ("_call", "_output")


class _Part(Struct):
    """The little that we read of one piece of an item's content, such as a text or an image."""

    type: str = ""
    annotations: list[Raw] | None = None


class _Outline(Struct):
    """The little that we read of an item."""

    type: str | None = None
    id: str | None = None
    role: str | None = None
    phase: str | None = None
    # Raw, so that megabytes of text are skipped and not copied.
    content: Raw = Raw()
    output: Raw = Raw()

    @property
    def is_reference(self) -> bool:
        """Whether the item only names another: it says so, or has an id and nothing else."""
        if self.type:
            return self.type == "item_reference"
        return bool(self.id) and not (self.role or self.content)


_decode_outline = msgspec.json.Decoder(_Outline).decode
_decode_parts = msgspec.json.Decoder(list[_Part] | _Part).decode
split_items = msgspec.json.Decoder(list[Raw]).decode
split_fields = msgspec.json.Decoder(dict[str, Raw]).decode


class Item:
    """One message, tool call or the like, as compact JSON."""

    def __init__(self, encoded: bytes | Raw) -> None:
        self.encoded = bytes(encoded)
        try:
            self._outline = _decode_outline(encoded)
        except msgspec.ValidationError:  # A kind that we do not know may use these names otherwise.
            self._outline = _Outline(type="unknown")
        self.id = self._outline.id
        self.is_reference = self._outline.is_reference
        self.type = self._outline.type

    def needs(self) -> Iterator[str | ExtensionType]:
        """The capabilities and extensions that a backend must have to be sent this item."""
        outline = self._outline
        kind = outline.type or "message"
        yield "ordered_items"
        if self.is_reference:
            yield "item_references"
        if kind == "compaction":
            yield "compaction"
        if outline.phase:
            yield "assistant_phase"
        if ":" not in kind and kind.endswith(_TOOL_ENDINGS):
            yield "tools"
        yield from _extension(kind)
        if kind == "reasoning":
            return
        for part in _parts(outline.content) + _parts(outline.output):
            if capability := _PART_CAPABILITIES.get(part.type):
                yield capability
            if capability in _MEDIA and outline.role == "assistant":
                yield "assistant_media_refs"
            if part.annotations:
                yield "annotations"
            yield from _extension(part.type)


def is_compaction_trigger(raw: Raw) -> bool:
    # Nearly none has the word, which saves decoding each.
    return b"compaction_trigger" in bytes(raw) and Item(raw).type == "compaction_trigger"


def _parts(raw: Raw) -> list[_Part]:
    """The parts in an item's content or output. Plain text, or an unknown shape, has none."""
    if not raw or memoryview(raw)[0] not in b"[{":
        return []
    try:
        parts: Any = _decode_parts(raw)
    except msgspec.ValidationError:
        return []
    return parts if isinstance(parts, list) else [parts]


def _extension(kind: str) -> Iterator[str | ExtensionType]:
    """What a vendor's type, spelled `namespace:name`, needs. Any other type needs nothing."""
    namespace, colon, name = kind.partition(":")
    if colon:
        yield "opaque_extensions"
        yield ExtensionType(namespace=namespace[:1024], type=name[:1024])


def read_items(given: Iterable[Raw], field: str) -> list[Item]:
    """Check and compact a request's items. `field` names them in an error."""
    return [Item(compact(raw, field, is_item=True)) for raw in given]


def compact(raw: Raw, field: str, *, is_item: bool = False) -> bytes:
    """Check a JSON value, and drop the blank space between its tokens.

    A line break there would end a reply's frame.
    """
    encoded = bytes(raw)
    check_depth(encoded, field)
    try:
        encoded.decode()
    except UnicodeError as error:
        raise invalid_params(error, field) from None
    if is_item and not encoded.startswith(b"{"):
        raise InvalidParams(f"Each of {field} must be a JSON object", field=field)
    return msgspec.json.format(encoded, indent=-1)


def join_items(items: Iterable[Item]) -> bytes:
    """The items as one JSON array, which `split_items` takes apart."""
    return join_parts(item.encoded for item in items)


def join_parts(parts: Iterable[bytes]) -> bytes:
    return b"[%b]" % b",".join(parts)


def item_key(scope: str, item_id: str) -> str:
    """What an item is indexed under: of one length whatever its id, and apart for each scope."""
    return hashlib.sha256(f"{scope}{item_id}".encode()).hexdigest()[:32]


def requirements_of(items: Iterable[Item]) -> Requirements:
    needs = {need for item in items for need in item.needs()}
    return Requirements(
        capabilities=tuple(need for need in needs if isinstance(need, str)),
        extension_types=tuple(need for need in needs if isinstance(need, ExtensionType)),
    )


def merged(every: Iterable[Requirements]) -> Requirements:
    """The union of several requirements: tidied, without blanks, and sorted."""
    distinct = set(every)
    names = {name for each in distinct for name in each.capabilities if name.strip()}
    return Requirements(
        capabilities=tuple(sorted(names)),
        item_dialects=_tidied(each.item_dialects for each in distinct),
        reasoning_dialects=_tidied(each.reasoning_dialects for each in distinct),
        compaction_dialects=_tidied(each.compaction_dialects for each in distinct),
        extension_types=_tidied(each.extension_types for each in distinct),
    )


def _tidied(groups: Iterable[tuple[D, ...]]) -> tuple[D, ...]:
    """Every group's values, trimmed and without doubles. All but a namespace is lowercased."""
    found = set()
    for value in (value for group in groups for value in group):
        fields = {
            name: text.strip() if name == "namespace" else text.strip().lower()
            for name, text in asdict(value).items()
        }
        if any(fields.values()):
            found.add(type(value)(**fields))
    return tuple(sorted(found, key=astuple))

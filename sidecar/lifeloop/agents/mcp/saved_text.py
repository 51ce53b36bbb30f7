"""Reads an entry as text for a model, a piece at a time if it is long."""

import codecs

from lifeloop.agents.mcp.adapters import MAX_TEXT_BYTES
from lifeloop.agents.mcp.tool import JsonObject, Workplace
from lifeloop_protocol.continuation import GET


def read_piece(workplace: Workplace, params: JsonObject) -> str:
    """The text from `offset` on. If more follows than a reply holds, a last line says so."""
    blob = workplace.call(GET, params | {"length": MAX_TEXT_BYTES + 1}).blob
    if len(blob) <= MAX_TEXT_BYTES:
        return blob.decode(errors="replace")
    # This stops before a character that the cut would split.
    text, used_bytes = codecs.utf_8_decode(blob[:MAX_TEXT_BYTES], "replace", False)
    next_offset = params.get("offset", 0) + used_bytes
    return f"{text}\n[Cut here. For the rest, call state_get again with offset {next_offset}.]"

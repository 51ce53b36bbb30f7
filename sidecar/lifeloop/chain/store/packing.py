"""Compresses the JSON of pieces and of folded turns, as it is written to its column.

A client that resends its history rewrites each answer in its own way, so answers are stored twice.
This wins that space back. Sizes, keys, checksums and exports are all of the plain JSON.
"""

import zlib
from contextlib import suppress
from typing import Any

# What most short items and heads would otherwise each spell out. It is part of the stored format.
_COMMON = (
    b'{"type":"reasoning","summary":[],"encrypted_content":"'
    b'{"type":"function_call_output","call_id":"call_","output":"'
    b'{"type":"function_call","id":"fc_","name":"","arguments":"{\\"'
    b'{"role":"user","content":[{"type":"input_text","text":"'
    b'[{"type":"message","id":"msg_","role":"assistant","status":"completed","content":'
    b'[{"type":"output_text","text":"","annotations":[],"logprobs":[]}]}]'
    b'{"policy":{"mode":"persistent","ttl_s":2592000,"allow_incomplete":true},"sha256":"",'
    b'"item_count":,"lineage":{"model":""},"requirements":{"capabilities":["ordered_items",'
    b'"tools"]},"folded_bytes":,"response_fields":[{"id":"resp_","created_at":,"completed_at":,'
    b'"status":"completed","usage":{"input_tokens":,"input_tokens_details":{"cached_tokens":0},'
    b'"output_tokens":,"output_tokens_details":{"reasoning_tokens":0},"total_tokens":},'
    b'"previous_response_id":null},"crc32":"'
)
# Every zlib stream begins with this, and no JSON does.
_MARK = b"x"


def packed(plain: bytes) -> bytes:
    packer = zlib.compressobj(zlib.Z_BEST_SPEED, zdict=_COMMON)
    return min(plain, packer.compress(plain) + packer.flush(), key=len)


def unpacked(column: Any) -> Any:
    """A column's JSON. A damaged one is given as it is, and then fails its checksum."""
    if isinstance(column, bytes) and column.startswith(_MARK):
        with suppress(zlib.error):
            return zlib.decompressobj(zdict=_COMMON).decompress(column)
    return column

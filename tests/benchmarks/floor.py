"""The least that any sidecar must do: a blocking loop over raw files, with both syncs.

It has no locks, limits, expiry, validation or error handling.
"""

import os
import sys

import msgspec


class Params(msgspec.Struct):
    thread: str
    key: str
    blob: bytes = b""


class Request(msgspec.Struct):
    id: int
    method: str
    params: Params


def put(folder, params):
    fields = {"client_id": "unknown", "written_at_epoch_s": 1, "ttl_s": None}
    metadata = msgspec.json.encode({"schema_version": "lifeloop.continuation.v0.1", **fields})
    file = os.open(f"{folder}/.new", os.O_WRONLY | os.O_CREAT, 0o600)
    os.write(file, len(metadata).to_bytes(4) + metadata + params.blob)
    os.fsync(file)
    os.close(file)
    os.rename(f"{folder}/.new", f"{folder}/{params.key}")
    file = os.open(folder, os.O_RDONLY)
    os.fsync(file)
    os.close(file)
    return {"status": "ok", "written_at_epoch_s": 1}


def get(folder, params):
    file = os.open(f"{folder}/{params.key}", os.O_RDONLY)
    content = os.read(file, 65536)
    os.close(file)
    end = 4 + int.from_bytes(content[:4])
    return msgspec.json.decode(content[4:end]) | {"blob": content[end:]}


decode = msgspec.json.Decoder(Request).decode
for line in sys.stdin.buffer:
    request = decode(line)
    handler = get if request.method == "continuation.get" else put
    result = handler(f"{sys.argv[1]}/{request.params.thread}", request.params)
    os.write(1, msgspec.json.encode({"jsonrpc": "2.0", "id": request.id, "result": result}) + b"\n")

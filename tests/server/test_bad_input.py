import json
import os

import pytest

from support.doors import MIB, Sidecar, b64, request
from support.needs import linux

both_framings = pytest.mark.parametrize("headers", [False, True], ids=["lines", "headers"])


def put(params):
    return b'{"jsonrpc":"2.0","id":7,"method":"continuation.put","params":%b}' % params


def put_with(**changes):
    return put(json.dumps({"thread": "t", "key": "k", "blob": ""} | changes).encode())


# A frame, the error's name, and the field that it must name.
BAD = [
    (put(b'{"thread":'), "parse_error", None),
    (put(b'{"thread":"\xff","key":"k","blob":""}'), "invalid_params", "params"),
    (put(b'{"x":' + b"[" * 200_000 + b"]" * 200_000 + b"}"), "invalid_request", None),
    (put(b'["t","k",""]'), "invalid_params", "params"),
    (put(b'"text"'), "invalid_request", None),
    (put(b"{}"), "invalid_params", "thread"),
    (put_with(blob="not base64!"), "invalid_params", "blob"),
    (put_with(blob="QQ"), "invalid_params", "blob"),
    (put_with(blob={"type": "Buffer", "data": [1]}), "invalid_params", "blob"),
    (put_with(ttl=5), "invalid_params", "ttl"),
    (put_with(ttl_s=-1), "invalid_params", "ttl_s"),
    (put_with(ttl_s=2**64), "invalid_params", "ttl_s"),
    (put_with(ttl_s="5"), "invalid_params", "ttl_s"),
    (put_with(if_sha256="a" * 64 + "\n"), "invalid_params", "if_sha256"),
    (put_with(key="k\n"), "invalid_identifier", "key"),
    (put_with(key="k" * 256), "invalid_identifier", "key"),
    (put_with(thread="../t"), "invalid_identifier", "thread"),
    (put_with(client_id=""), "invalid_identifier", "client_id"),
    (put_with(key="\ud800"), "invalid_params", "params"),
    (b'{"jsonrpc":"2.0","id":7,"method":"continuation.puts"}', "method_not_found", None),
]


@both_framings
def test_bad_input_is_named_under_its_id_and_changes_nothing(spawn, state, headers):
    sidecar = spawn(headers=headers)
    for frame, name, field in BAD:
        reply = sidecar.exchange(frame)
        envelope = reply["error"]["data"]
        assert (reply["id"], envelope["error"], envelope.get("field")) == (7, name, field), frame[
            :99
        ]
    assert not state.exists()
    assert sidecar.put("k", b"v")["status"] == "ok"


def test_a_batch_past_the_limit_runs_none_of_it(sidecar):
    reply = sidecar.exchange(b"[" + b",".join([put_with()] * 1001) + b"]")
    assert reply["error"]["data"]["limit"] == "max_batch_requests"
    assert len(sidecar.exchange([request("sidecar.info", id=n) for n in range(1000)])) == 1000
    assert sidecar.get("k") is None


@pytest.mark.parametrize("request_id", [b"0", b"-1.50", b"1e400", b"null", b'"\\u2028"', b"9" * 30])
def test_an_id_comes_back_exactly(sidecar, request_id):
    sidecar.send(b'{"jsonrpc":"2.0","method":"sidecar.info","id":%b}' % request_id)
    assert b'"id":%b}' % request_id in sidecar.receive_bytes()


@both_framings
def test_a_gibibyte_frame_is_refused_in_little_memory(spawn, headers):
    linux()
    sidecar = spawn(headers=headers)
    head, tail = b'{"jsonrpc":"2.0","params":{"blob":"', b'"},"id":"last"}'
    if headers:
        sidecar.write(b"Content-Length: %d\r\n\r\n" % (len(head) + 1024 * MIB + len(tail)))
    for piece in [head, *[b"A" * MIB] * 1024, tail, b"" if headers else b"\n"]:
        sidecar.write(piece)
    reply = sidecar.receive()
    assert (reply["id"], reply["error"]["data"]["limit"]) == ("last", "max_frame_bytes")
    assert sidecar.get("k") is None
    assert sidecar.peak_mib() < 200


@both_framings
def test_the_largest_blob_passes_even_with_every_slash_escaped(spawn, headers):
    sidecar = spawn(headers=headers)
    blob = b"\xff" * (16 * MIB)
    assert "result" in sidecar.exchange(put_with(blob=b64(blob)).replace(b"/", b"\\/"))
    assert sidecar.get("k") == blob
    refusal = sidecar.refusal("continuation.put", thread="t", key="k", blob=b64(blob + b"!"))
    assert refusal == {"error": "blob_too_large", "max_bytes": 16 * MIB}


def test_large_blobs_keep_within_the_memory_promise():
    linux()
    blob = os.urandom(16 * MIB)
    with Sidecar() as sidecar:
        for _ in range(3):
            sidecar.put("k", blob)
            assert sidecar.get("k") == blob
        assert sidecar.peak_mib() < 140


def test_half_a_surrogate_pair_spoils_only_its_own_request(sidecar):
    bad, good = sidecar.exchange(
        [request("continuation.list", {"thread": t}) for t in ("\ud800", "t")]
    )
    assert ("surrogate" in bad["error"]["message"], good["result"]["keys"]) == (True, [])

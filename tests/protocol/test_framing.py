from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lifeloop_protocol.framing import (
    DetectedFraming,
    HeaderFraming,
    LineFraming,
    Malformed,
    Oversized,
)

FRAMINGS = [LineFraming, HeaderFraming, DetectedFraming]
PIECES = [b"Content-Length: ", b"3", b"40", b"\r\n", b"\n", b"{", b"[1]", b" ", b"\xef\xbb\xbf"]
streams = st.lists(st.sampled_from(PIECES) | st.binary(max_size=8), max_size=30).map(b"".join)
cuts = st.lists(st.integers(0, 200), max_size=10).map(sorted)


def frames(kind, stream, cuts=(), max_bytes=32):
    framing = kind(max_bytes)
    pieces = [stream[start:end] for start, end in pairwise([0, *cuts, None])]
    return [frame for piece in pieces for frame in framing.feed(piece)] + framing.finish()


@pytest.mark.parametrize("kind", FRAMINGS)
@given(streams, cuts)
def test_frames_do_not_depend_on_how_the_stream_was_split(kind, stream, cuts):
    whole = frames(kind, stream)
    assert frames(kind, stream, cuts) == whole
    assert frames(kind, stream, range(len(stream))) == whole


@given(st.lists(st.binary(max_size=32), max_size=5), cuts)
def test_any_payload_survives_headers(payloads, cuts):
    stream = b"".join(part for payload in payloads for part in HeaderFraming(0).wrap(payload))
    assert frames(DetectedFraming, stream, cuts) == payloads


@pytest.mark.parametrize(
    "stream",
    [
        b"[1]\n[2]",
        b"\xef\xbb\xbf\r\n[1]\n\n \r\n[2]\n",
        b"Content-Length: 3\r\n\r\n[1]content-length:3\n\n[2]",
        b"Content-Type: a/b\r\nContent-Length: 3\r\n\r\n[1]\r\nContent-Length: 3\r\n\r\n[2]",
    ],
)
def test_frames_as_people_send_them(stream):
    assert frames(DetectedFraming, stream) == [b"[1]", b"[2]"]


def test_an_oversized_frame_does_not_take_the_next_with_it():
    for stream in (
        b"x" * 99 + b"\n[2]\n",
        b"Content-Length: 99\r\n\r\n" + b"x" * 99 + b"Content-Length: 3\r\n\r\n[2]",
    ):
        first, second = frames(DetectedFraming, stream)
        assert (type(first), second) == (Oversized, b"[2]")


def test_bad_headers_get_one_complaint_and_the_next_frame_is_found():
    first, second = frames(HeaderFraming, b"Content-Length: x\r\n\r\n[1]Content-Length: 3\n\n[2]")
    assert (type(first), second) == (Malformed, b"[2]")


def test_a_reply_line_holds_no_unicode_line_break():
    payload, _ = LineFraming(0).wrap('"a\u2028b\x85"'.encode())
    assert payload == rb'"a\u2028b\u0085"'

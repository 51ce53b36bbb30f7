"""A backend, a client, a store or the proxy itself that fails halfway."""

import os
import signal
import socket
import threading
from pathlib import Path

import httpx
import openai
import pytest

from support import needs
from support.backend import (
    WAIT_S,
    Exchange,
    delta,
    events_in,
    events_of,
    message,
    plays,
    replies,
    streams,
)
from support.chains import Chains
from support.doors import wait_until

CREATED, *_, COMPLETED = events_of(message("Hello"))
ASK = {"model": "m", "input": "Hi"}
STREAM = ASK | {"stream": True}


def drop(exchange):
    exchange.close_connection = True


def held_until(go, *events):
    """A step that begins a response, and completes it once `go` is set."""

    def finish(exchange):
        go.wait(WAIT_S)
        exchange.emit(COMPLETED)
        exchange.end()

    return streams(CREATED, *events, then=finish)


@pytest.mark.parametrize("stream", [False, True])
def test_the_backends_refusal_reaches_the_client(client, backend, records, stream):
    error = {"message": "Slow down", "type": "tokens", "code": "rate_limit_exceeded"}
    backend.will(replies({"error": error}, 429, retry_after=7))
    with pytest.raises(openai.RateLimitError) as caught:
        client.responses.create(**ASK, stream=stream)
    assert caught.value.body == error
    assert caught.value.response.headers["retry-after"] == "7"
    assert records() == 0


BROKEN = {
    "dropped": streams(CREATED, delta("Hel"), then=drop),
    "ended early": streams(CREATED, delta("Hel")),
    "done early": streams(CREATED, b"data: [DONE]\n\n"),
    "empty": streams(),
    "half an event": streams(CREATED, b'data: {"type": "response.comp'),
    "a damaged event": streams(CREATED, b'data: {"type": \n\n', COMPLETED),
    "done within an item": streams(CREATED, delta("Hel"), b"data: [DONE]\n\n"),
    "a page": replies(b"<html>"),
    "half a response": replies(b'{"status": "completed", "output": ['),
    "no response": streams(CREATED, {"type": "response.completed"}),
    "an error": streams(CREATED, {"type": "error", "message": "The backend is busy"}),
    "an error, then success": streams(CREATED, {"error": "The backend is off"}, COMPLETED),
    "an endless line": streams(CREATED, b"data: ", *[b"x" * 2**20] * 33, then=Exchange.stall),
}


def test_a_broken_stream_ends_in_an_error(proxy, backend, records):
    for name, step in BROKEN.items():
        backend.will(step, step, step)
        with pytest.raises(openai.APIError, match="The backend"):
            list(proxy.client.responses.create(**STREAM))
        events = events_in(proxy.http.post("responses", json=STREAM).text)
        assert [event["type"] for event in events[-2:]] == ["error", "response.failed"], name
        assert [event["sequence_number"] for event in events] == [*range(len(events))], name
        assert events[-1]["response"]["status"] == "failed", name
        assert proxy.http.post("responses", json=ASK).status_code == 502, name
        assert records() == 0, name


@pytest.mark.parametrize("stream", [False, True])
def test_a_failed_response_is_relayed_and_not_stored(proxy, backend, records, stream):
    backend.will(plays(events_of(status="failed", error={"message": "Out of memory"})))
    answer = proxy.http.post("responses", json=ASK | {"stream": stream})
    response = events_in(answer.text)[-1]["response"] if stream else answer.json()
    assert response["error"] == {"message": "Out of memory", "code": "server_error"}
    assert records() == 0


def test_an_answer_that_is_no_response_is_a_502(proxy, backend, records):
    for body, reason in (
        (b"<html>", "--backend"),
        ([], "--backend"),
        ({"object": "chat.completion", "choices": []}, "--backend"),
        ({"error": "No credit"}, "No credit"),
        ({"status": "queued", "output": []}, "'queued'"),
        ({"output": [1]}, "cannot be read"),
        (b'{"output": [{"nested": %b}]}' % (b"[" * 200 + b"]" * 200), "cannot be stored"),
    ):
        backend.will(replies(body))
        answer = proxy.http.post("responses", json=ASK)
        assert answer.status_code == 502, body
        assert reason in answer.json()["error"]["message"]
    backend.will(drop)
    assert proxy.http.post("responses", json=ASK).status_code == 502
    wait_until(lambda: records() == 0)


def test_a_backend_that_is_down_is_a_502(start):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        proxy = start(backend_url=f"http://127.0.0.1:{unheard.getsockname()[1]}")
        with pytest.raises(openai.InternalServerError, match=r"502.*cannot be reached"):
            proxy.client.responses.create(**ASK)


def test_a_broken_answer_that_passes_through_is_broken_for_the_client(proxy, backend):
    backend.will(streams(b"data: {}\n\n", then=drop))
    with pytest.raises(httpx.RemoteProtocolError):
        proxy.http.post("chat/completions", json={})


def test_a_silent_backend_meets_its_deadline(start, backend, records):
    proxy = start("--backend-timeout-s", "1")
    backend.will(Exchange.stall, streams(CREATED, then=Exchange.stall))
    assert proxy.http.post("responses", json=ASK).status_code == 504
    with pytest.raises(openai.APIError, match="in time"):
        list(proxy.client.responses.create(**STREAM))
    wait_until(lambda: records() == 0)


def test_hanging_up_on_a_stream_cancels_the_backend_and_frees_the_id(client, backend, records):
    backend.will(streams(CREATED, then=Exchange.stall))
    with client.responses.create(**STREAM) as stream:
        next(stream)
        assert records() == 1
    assert backend.hung_up.wait(WAIT_S / 2)
    wait_until(lambda: records() == 0)


def test_hanging_up_before_any_answer_does_the_same(proxy, backend, records):
    backend.will(Exchange.stall)
    with socket.create_connection(("127.0.0.1", proxy.http.base_url.port)) as connection:
        connection.sendall(
            b"POST /v1/responses HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n{}"
        )
        assert backend.stalled.wait(WAIT_S)
        assert records() == 1
    assert backend.hung_up.wait(WAIT_S / 2)
    wait_until(lambda: records() == 0)


def test_a_turn_that_cannot_be_stored_is_never_reported_complete(start, backend, records):
    proxy = start("--chain-max-record-bytes", "2000")
    backend.will(*[plays(events_of(message("long " * 1000)))] * 2)
    answer = proxy.http.post("responses", json=ASK)
    events = events_in(proxy.http.post("responses", json=STREAM).text)
    assert answer.status_code == 507
    assert answer.headers["x-should-retry"] == "false"
    assert events[-2]["code"] == "storage_limit_exceeded"
    assert "response.completed" not in [event["type"] for event in events]
    assert records() == 0


def test_a_request_that_leaves_no_room_for_its_answer_never_runs(start, backend):
    proxy = start("--chain-max-record-bytes", "8000")
    for field in ("input", "instructions"):
        answer = proxy.http.post("responses", json=ASK | {field: "x" * 7900})
        assert (answer.status_code, answer.json()["error"]["param"]) == (413, field)
    assert backend.seen == []


def test_a_store_without_room_for_the_largest_turn_refuses_before_the_model_runs(
    start, backend, local
):
    proxy = start("--chain-max-bytes", "1024000", "--chain-max-record-bytes", "4000")
    Chains(local).turn("x" * 1_020_000)
    answer = proxy.http.post("responses", json=ASK)
    assert answer.status_code == 507
    assert "lifeloop chain purge" in answer.json()["error"]["message"]
    assert backend.seen == []
    assert proxy.http.post("responses", json=ASK | {"store": False}).status_code == 200


def test_a_parent_deleted_during_the_stream_ends_it_in_an_error(client, backend):
    first = client.responses.create(**ASK)
    go = threading.Event()
    backend.will(held_until(go))
    stream = client.responses.create(**STREAM, previous_response_id=first.id)
    client.responses.delete(first.id)
    go.set()
    with pytest.raises(openai.APIError, match="Previous response"):
        list(stream)


def kill_sidecar_of(proxy):
    needs.linux()
    threads = Path(f"/proc/{proxy.process.pid}/task").iterdir()
    [pid] = [pid for thread in threads for pid in (thread / "children").read_text().split()]
    os.kill(int(pid), signal.SIGKILL)
    wait_until(lambda: not Path("/proc", pid).exists())


def test_a_stream_outlives_its_sidecar(proxy, backend):
    go = threading.Event()
    backend.will(held_until(go, delta("Hello")))
    stream = proxy.client.responses.create(**STREAM)
    next(stream)
    kill_sidecar_of(proxy)
    go.set()
    *_, ending = stream
    assert proxy.client.responses.retrieve(ending.response.id).output_text == "Hello"


def test_a_proxy_killed_in_a_stream_leaves_an_error_and_no_turn(start, backend):
    doomed = start()
    backend.will(streams(CREATED, then=Exchange.stall))
    with doomed.http.stream("POST", "responses", json=STREAM) as answer:
        chunks = answer.iter_text()
        [created] = events_in(next(chunks))
        doomed.kill()
        with pytest.raises(httpx.TransportError):
            list(chunks)
    with pytest.raises(openai.NotFoundError):
        start().client.responses.retrieve(created["response"]["id"])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_open_streams_and_frees_their_ids(start, backend, records, tmp_path, number):
    with open(tmp_path / "log", "w") as log:
        proxy = start(stderr=log)
    backend.will(streams(CREATED, then=Exchange.stall))
    stream = proxy.client.responses.create(**STREAM)
    proxy.process.send_signal(number)
    with pytest.raises(openai.APIError):
        list(stream)
    assert proxy.process.wait(WAIT_S) in (-number, 128 + number)
    assert records() == 0
    assert "Traceback" not in (tmp_path / "log").read_text()

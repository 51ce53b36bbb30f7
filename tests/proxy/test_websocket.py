"""WebSocket mode, through the official client and a plain one."""

import json
import sys

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from support import backend as scripted
from support.backend import (
    WAIT_S,
    Exchange,
    asked,
    call,
    events_of,
    message,
    plays,
    replies,
    result,
    streams,
)
from support.doors import wait_until

NOT_FOUND = "previous_response_not_found"


def socket_to(proxy, path="/responses", key="ann", **headers):
    headers["authorization"] = f"Bearer {key}"
    return connect(
        proxy.url.replace("http", "ws", 1) + path, additional_headers=headers, proxy=None
    )


def send(socket, after=None, **fields):
    create = {"type": "response.create", "model": "m", "input": "Hi", "store": False}
    socket.send(json.dumps(create | {"previous_response_id": after} | fields))


def ending(socket):
    while True:
        event = json.loads(socket.recv(WAIT_S))
        if event["type"] in ("error", "response.completed", "response.failed"):
            return event


def turn(socket, after=None, **fields):
    """The id of the response, or the code of the error."""
    send(socket, after, **fields)
    last = ending(socket)
    return last["error"]["code"] if last["type"] == "error" else last["response"]["id"]


def test_the_official_client_runs_a_tool_and_nothing_reaches_the_disk(proxy, backend, records):
    backend.will(plays(events_of(call("a"))))
    with proxy.client.responses.connect() as connection:

        def create(**fields):
            connection.send({"type": "response.create", "model": "m", "store": False, **fields})
            return next(e.response for e in connection if e.type == "response.completed")

        warm = create(input="Tide?", generate=False)
        first = create(input=[], previous_response_id=warm.id)
        second = create(input=[result("a")], previous_response_id=first.id)
    assert (warm.output, warm.usage, second.output_text) == ([], None, "Fine.")
    assert backend.seen[1].body == {
        "model": "m",
        "input": [asked("Tide?"), call("a"), result("a")],
        "stream": True,
        "store": False,
        "include": ["reasoning.encrypted_content"],
    }
    assert backend.seen[1].headers["authorization"] == "Bearer ann"
    assert records() == 0


def test_an_unstored_turn_is_its_connections_alone_and_a_stored_one_its_keys(start, backend):
    proxy = start("--chain-max-depth", "2")
    with socket_to(proxy) as one, socket_to(proxy) as other, socket_to(proxy, key="eve") as eves:
        stored = turn(one, input="One", store=True)
        latest = turn(other, stored, input="Two")
        assert turn(one, latest) == NOT_FOUND
        assert turn(eves, stored) == NOT_FOUND
        assert proxy.http.get(f"responses/{latest}").status_code == 404
        for text in ("Three", "Four", "Five"):
            latest = turn(other, latest, input=text)
        assert turn(other, latest, store=True) == NOT_FOUND
    assert backend.seen[-1].body["input"][::2] == [
        *map(asked, ("One", "Two", "Three", "Four", "Five"))
    ]
    assert proxy.http.get(f"responses/{stored}").json()["output"] == [message("Fine.")]


def test_a_failure_is_one_error_and_evicts_its_parent_but_not_the_connection(proxy, backend):
    slow_down = replies({"error": {"message": "Slow down", "code": 429}}, 429, retry_after=7)
    with socket_to(proxy) as socket:
        backend.will(slow_down)
        send(socket, stream_id="lane")
        refusal = ending(socket)
        assert (refusal["status"], refusal["stream_id"]) == (429, "lane")
        assert refusal["error"]["message"] == "Slow down"
        assert refusal["error"]["headers"] == {"retry-after": "7"}
        for step in (slow_down, streams(events_of()[0]), plays(events_of(status="failed"))):
            parent = turn(socket)
            backend.will(step)
            turn(socket, parent)
            assert turn(socket, parent) == NOT_FOUND
        assert turn(socket, turn(socket), input=[result("unheard_of")]) == "invalid_value"
        for junk in ("", "[]", b"\xff", '{"type": "response.cancel"}'):
            socket.send(junk)
            assert ending(socket)["error"]["code"] == "invalid_event"
        for text in "123":
            send(socket, input=text)
        assert [ending(socket)["type"] for _ in "123"] == ["response.completed"] * 3
    assert [each.body["input"] for each in backend.seen[-3:]] == [[asked(text)] for text in "123"]


def test_the_checks_apply_and_hanging_up_cancels_the_backend(start, backend, records):
    proxy = start("--max-request-bytes", "1000", "--principal", "header:x-user")
    ann = {"x-user": "ann"}
    refused = [
        (403, ann | {"origin": "https://other.test"}),
        (404, ann | {"path": "/realtime"}),
        (401, {}),
    ]
    for status, options in refused:
        with pytest.raises(InvalidStatus, match=str(status)), socket_to(proxy, **options):
            pass
    upgrade = {"connection": "upgrade", "upgrade": "websocket", "sec-websocket-version": "13"}
    upgrade |= {"sec-websocket-key": "A" * 22 + "==", "host": "other.test"}
    assert "foreign_host" in proxy.http.get("responses", headers=ann | upgrade).text
    with socket_to(proxy, **ann) as socket:
        assert turn(socket, input="x" * 1000) == "request_too_large"
        backend.will(Exchange.stall)
        send(socket, store=True)
        assert backend.stalled.wait(WAIT_S)
    assert backend.hung_up.wait(WAIT_S / 2)
    wait_until(lambda: records() == 0)


def test_a_connection_outlasts_the_clients_deadline_but_not_its_own(start, tmp_path, monkeypatch):
    hasty = tmp_path / "hasty"
    hasty.write_text(
        f"#!{sys.executable}\nimport lifeloop.cli.main as m, lifeloop.proxy.websocket as w\n"
        "w.LIFETIME_S = 1.2\nm.main()"
    )
    hasty.chmod(0o700)
    monkeypatch.setattr(scripted, "LIFELOOP", hasty)
    with socket_to(start("--client-timeout-s", "1")) as socket:
        assert ending(socket)["error"]["code"] == "websocket_connection_limit_reached"
        with pytest.raises(ConnectionClosed):
            socket.recv(WAIT_S)

"""Keys, foreign pages, limits, slow clients and bad flags."""

import gzip
import json
import re
import socket
import subprocess
import sys

import openai
import pytest

from support.backend import WAIT_S, delta, events_of, message, replies, streams
from support.doors import cli, wait_until

ASK = {"model": "m", "input": "Hi"}
HEAD = b"POST /v1/responses HTTP/1.1\r\nHost: localhost\r\n"


def connect(proxy):
    return socket.create_connection(("127.0.0.1", proxy.http.base_url.port), timeout=WAIT_S)


def test_the_first_line_is_a_base_url_on_loopback(proxy):
    assert re.fullmatch(r"http://127\.0\.0\.1:[1-9]\d*/v1", proxy.url)


def test_one_key_cannot_read_continue_or_delete_anothers_turns(client):
    anns = client.responses.create(**ASK)
    eves = client.with_options(api_key="eve").responses
    for call in (eves.retrieve, eves.delete, eves.input_items.list):
        with pytest.raises(openai.NotFoundError):
            call(anns.id)
    for call in (eves.create, eves.compact, eves.input_tokens.count):
        with pytest.raises(openai.BadRequestError, match=r"Previous response .* not found"):
            call(**ASK, previous_response_id=anns.id)
    with pytest.raises(openai.BadRequestError):
        eves.create(model="m", input=[{"type": "item_reference", "id": anns.output[0].id}])
    assert client.responses.retrieve(anns.id).output_text == "Fine."


@pytest.mark.parametrize("header", ["api-key", "x-api-key"])
def test_a_key_in_another_header_is_a_scope_too(proxy, header):
    created = proxy.http.post("responses", json=ASK, headers={header: "one"}).json()
    path = f"responses/{created['id']}"
    assert proxy.http.get(path, headers={header: "one"}).status_code == 200
    assert proxy.http.get(path, headers={header: "two"}).status_code == 404


def test_the_key_goes_to_the_backend_and_nowhere_else(start, backend, tmp_path):
    key = "sk-of-ann-0123456789"
    with open(tmp_path / "log", "w") as log:
        client = start(stderr=log).client.with_options(api_key=key)
    client.responses.create(**ASK)
    backend.will(streams())
    with pytest.raises(openai.APIError):
        list(client.responses.create(**ASK, stream=True))
    assert backend.seen[0].headers["authorization"] == f"Bearer {key}"
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert "chain.db" in [path.name for path in files]
    assert [path for path in files if key.encode() in path.read_bytes()] == []


def test_one_callers_cookie_is_not_sent_for_another(proxy, backend):
    backend.will(replies(events_of(message("Hi"))[-1]["response"], set_cookie="session=anns"))
    proxy.client.responses.create(**ASK)
    proxy.http.post("responses", json=ASK, headers={"authorization": "Bearer eve"})
    assert "cookie" not in backend.seen[1].headers


def test_a_foreign_host_or_origin_is_refused(proxy, backend):
    foreign = [
        *({"host": host} for host in ("other.test", "localhost.other.test", "127.0.0.1.test", "[")),
        *({"origin": origin} for origin in ("https://other.test", "null", "http://localhost.test")),
    ]
    for headers in foreign:
        assert proxy.http.post("responses", json=ASK, headers=headers).status_code == 403, headers
        assert proxy.http.get("models", headers=headers).status_code == 403, headers
    assert backend.seen == []


def test_this_machines_own_names_are_accepted(proxy):
    for headers in ({"host": "LocalHost:1"}, {"host": "[::1]:1"}, {"origin": "http://localhost:3"}):
        assert proxy.http.post("responses", json=ASK, headers=headers).status_code == 200, headers


def test_a_path_cannot_climb_out_of_the_base_url(proxy, backend):
    assert proxy.http.get("models/%2e%2e/responses/resp_1").status_code == 404
    assert backend.seen == []


def test_a_request_is_limited_whether_or_not_it_gives_its_length(start, backend):
    http = start("--max-request-bytes", "1000").http
    body = json.dumps(ASK).encode().ljust(1000)
    assert http.post("responses", content=body + b" ").status_code == 413
    assert http.post("responses", content=iter([body, b" "])).status_code == 413
    packed = {"content-encoding": "gzip"}
    for path in ("responses", "files"):
        assert http.post(path, content=gzip.compress(body * 99), headers=packed).status_code == 413
    assert http.post("responses", content=body, headers=packed).status_code == 400
    assert backend.seen == []
    assert http.post("responses", content=body).status_code == 200
    assert http.post("responses", content=gzip.compress(body), headers=packed).status_code == 200
    backend.will(
        replies(gzip.compress(b'{"x": "%b"}' % (b"x" * 2**25), 1), content_encoding="gzip")
    )
    assert "bytes in one piece" in http.post("responses", json=ASK).text


def test_a_turn_that_could_not_be_stored_never_reaches_the_model(start, backend):
    proxy = start("--chain-max-record-bytes", "2000", "--chain-max-depth", "1")
    first = proxy.client.responses.create(**ASK)
    with pytest.raises(openai.BadRequestError, match="too deep to store"):
        proxy.client.responses.create(**ASK, previous_response_id=first.id)
    assert proxy.http.post("responses", json={"input": "x" * 2001}).status_code == 413
    assert len(backend.seen) == 1


def test_the_largest_request_is_served(proxy, backend):
    body = json.dumps({"store": False, "input": "x" * (2**25 - 29)})
    assert len(body) == 2**25
    assert proxy.http.post("responses", content=body).status_code == 200


def test_a_bad_body_is_a_400(proxy, backend):
    deep = b'{"input": [%b]}' % (b"[" * 100_000 + b"]" * 100_000)
    wrong_types = [b'{"stream": "yes"}', b'{"input": 1}', b'{"input": [1]}', b'{"store": 0}']
    for body in (b"", b"{", b"[]", b'{"input": "\xff"}', deep, *wrong_types):
        answer = proxy.http.post("responses", content=body)
        assert answer.status_code == 400, body[:40]
        assert answer.json()["error"]["type"] == "invalid_request_error"
    assert backend.seen == []


def test_a_body_with_a_bom_and_line_breaks_reads_like_a_clean_one(proxy):
    body = json.dumps({"input": [{"role": "user", "content": "Hi"}]}, indent=2).replace(
        "\n", "\r\n"
    )
    assert proxy.http.post("responses", content=body.encode("utf-8-sig")).status_code == 200


def test_a_client_that_stops_sending_meets_its_deadline(start):
    proxy = start("--client-timeout-s", "1")
    with connect(proxy) as silent, connect(proxy) as no_headers, connect(proxy) as no_body:
        no_headers.sendall(HEAD)
        no_body.sendall(HEAD + b"Content-Length: 9\r\n\r\n{")
        assert silent.recv(100) == b""
        assert no_headers.recv(100) == b""
        assert no_body.recv(100).startswith(b"HTTP/1.1 408")


def test_a_client_that_stops_reading_meets_its_deadline(start, backend, records):
    def flood(exchange):
        try:
            while True:
                exchange.emit(delta("") | {"obfuscation": "x" * 50_000})
        except ConnectionError:
            backend.hung_up.set()

    backend.will(streams(then=flood))
    with connect(start("--client-timeout-s", "1")) as connection:
        connection.sendall(HEAD + b'Content-Length: 15\r\n\r\n{"stream":true}')
        assert backend.hung_up.wait(WAIT_S / 2)
        wait_until(lambda: records() == 0)


@pytest.mark.parametrize(
    ("flags", "field"),
    [
        (["--backend", "127.0.0.1:8080"], "backend"),
        (["--backend", "http://ann:secret@127.0.0.1"], "backend"),
        (["--port", "70000"], "port"),
        (["--host", ""], "host"),
        (["--allow-origin", "https://*"], "allow_origin"),
        (["--allow-host", "http://box"], "allow_host"),
        (["--principal", "header:"], "principal"),
        (["--backend-timeout-s", "0"], "backend_timeout_s"),
    ],
)
def test_a_bad_flag_is_named(backend, flags, field):
    done = cli("proxy", "--backend", backend.url, *flags)
    assert done.returncode == 2
    assert json.loads(done.stderr)["field"] == field
    assert b"secret" not in done.stderr


def test_a_port_in_use_is_named(backend):
    done = cli("proxy", "--backend", backend.url, "--port", str(backend.server_port))
    assert "already in use" in json.loads(done.stderr)["reason"]


def test_a_store_that_does_not_open_stops_the_proxy_at_once(backend, state):
    state.mkdir(parents=True)
    (state / "chain.db").write_text("not a database" * 100)
    done = cli("proxy", "--backend", backend.url, "--port", "0")
    assert done.stdout == b""
    assert json.loads(done.stderr)["error"] == "storage_failure"


@pytest.mark.parametrize("module", ["websockets", "uvicorn"])
def test_without_the_extra_the_command_says_how_to_get_it(backend, module):
    program = f"import sys; sys.modules[{module!r}] = None; import lifeloop.cli.main as m; m.main()"
    command = [sys.executable, "-c", program, "proxy", "--backend", backend.url, "--port", "0"]
    done = subprocess.run(command, capture_output=True, timeout=WAIT_S)
    assert "-m pip install '.[proxy]'" in json.loads(done.stderr)["reason"]

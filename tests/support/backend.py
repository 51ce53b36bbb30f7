"""A stateless Responses backend that follows a script, and a real proxy in front of it."""

import gzip
import json
import subprocess
import threading
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from support.doors import LIFELOOP

WAIT_S = 30
THEIR_ID = "resp_of_the_backend"


def message(text, item_id="msg_1"):
    part = {"type": "output_text", "text": text, "annotations": []}
    return {
        "type": "message",
        "id": item_id,
        "role": "assistant",
        "status": "completed",
        "content": [part],
    }


def asked(text):
    """A user's message as the backend gets it."""
    return {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}


def call(call_id, **fields):
    item = {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id, "name": "tide"}
    return item | {"arguments": '{"port":"Brest"}', "status": "completed", **fields}


def result(call_id):
    return {"type": "function_call_output", "call_id": call_id, "output": "06:00"}


def events_of(*items, status="completed", **fields):
    """The stream of a response with these items."""
    response = {"id": THEIR_ID, "object": "response", "created_at": 1, "model": "m", "store": False}
    events = [
        {"type": "response.created", "response": response | {"status": "in_progress", "output": []}}
    ]
    for index, item in enumerate(items):
        events.append({"type": "response.output_item.added", "output_index": index, "item": item})
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    ending = response | {"status": status, "output": list(items), **fields}
    events.append({"type": f"response.{status}", "response": ending})
    return [event | {"sequence_number": number} for number, event in enumerate(events)]


def delta(text):
    place = {"item_id": "msg_1", "output_index": 0, "content_index": 0}
    return {"type": "response.output_text.delta", **place, "delta": text}


def frame(event):
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()


def events_in(stream):
    return [json.loads(line[5:]) for line in stream.split("\n") if line.startswith("data:")]


class Seen(NamedTuple):
    method: str
    path: str
    headers: dict
    body: object


class Exchange(BaseHTTPRequestHandler):
    """One request to the backend. A step of the script is a function that answers it."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = WAIT_S

    def answer(self):
        content = self.rfile.read(int(self.headers["Content-Length"] or 0))
        if self.headers["Content-Encoding"] == "gzip":
            content = gzip.decompress(content)
        self.body = json.loads(content) if content else None
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.step_for(Seen(self.command, self.path, headers, self.body))(self)

    do_GET = do_POST = do_DELETE = answer

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *arguments):
        pass

    def reply(self, value, status=200, **headers):
        content = value if isinstance(value, bytes) else json.dumps(value).encode()
        headers = {"content_type": "application/json", "content_length": len(content)} | headers
        self._head(status, **headers)
        self.wfile.write(content)

    def begin(self):
        self._head(
            200, content_type="text/event-stream", transfer_encoding="chunked", x_request_id="req_1"
        )

    def _head(self, status, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def emit(self, *events):
        """Send each event, or each piece of bytes, as a chunk of its own."""
        for event in events:
            chunk = event if isinstance(event, bytes) else frame(event)
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))

    def end(self):
        self.wfile.write(b"0\r\n\r\n")

    def stall(self):
        """Say nothing more, until the proxy hangs up."""
        self.server.stalled.set()
        self.close_connection = True
        with suppress(ConnectionError):
            self.rfile.read(1)
        self.server.hung_up.set()


def streams(*events, then=Exchange.end):
    def step(exchange):
        exchange.begin()
        exchange.emit(*events)
        then(exchange)

    return step


def plays(events):
    """A step that streams the events if it is asked to, and otherwise gives their response."""

    def step(exchange):
        if exchange.body.get("stream"):
            streams(*events)(exchange)
        else:
            exchange.reply(events[-1]["response"])

    return step


def says(text):
    return plays(events_of(message(text)))


def replies(value, status=200, **headers):
    return lambda exchange: exchange.reply(value, status, **headers)


class ScriptedBackend(ThreadingHTTPServer):
    """Answers with the steps given to `will`, and with `usual_step` when they run out."""

    request_queue_size = 1024

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.seen = []
        self.stalled, self.hung_up = threading.Event(), threading.Event()
        self._script = deque()
        self.usual_step = says("Fine.")

    def will(self, *steps):
        self._script += steps

    def step_for(self, request):
        self.seen.append(request)
        return self._script.popleft() if self._script else self.usual_step

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class RunningProxy:
    """`lifeloop proxy` on a free loopback port."""

    def __init__(self, backend_url, *flags, stderr=None):
        command = [LIFELOOP, "proxy", "--backend", backend_url, "--port", "0", *flags]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, text=True)
        self.url = self.process.stdout.readline().strip()
        assert self.url, "the proxy did not start"

    def kill(self):
        self.process.kill()
        self.process.wait(WAIT_S)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()
        self.process.stdout.close()

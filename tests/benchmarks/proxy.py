"""The proxy, beside calling the same scripted backend directly."""

import json
import multiprocessing
import statistics
import subprocess
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

from benchmarks.measure import medians, row, show
from support.backend import (
    WAIT_S,
    RunningProxy,
    ScriptedBackend,
    delta,
    events_in,
    events_of,
    frame,
    message,
    streams,
)

TURNS = 64
EVENTS = 10_000
OPEN_STREAMS = 200
SENTENCE = "High water at the north gauge comes 50 minutes later each day.\n"
QUESTION = {"role": "user", "content": SENTENCE * 16}
ANSWER = message(SENTENCE * 46)


class Backend(ScriptedBackend):
    """The request's model chooses the answer: `short`, `long`, `held`, or `release` for those."""

    def __init__(self):
        super().__init__()
        created, added, *rest = map(frame, events_of(ANSWER))
        token, released = frame(delta("tide ")), threading.Event()

        def finish(exchange):
            released.wait(4 * WAIT_S)
            exchange.emit(*rest)
            exchange.end()

        def release(exchange):
            released.set()
            self.steps["short"](exchange)

        self.steps = {
            "short": streams(created, added, *rest),
            "long": streams(created, added, *[token] * (EVENTS - 4), *rest),
            "held": streams(created, added, *[token] * 100, then=finish),
            "release": release,
        }

    def step_for(self, request):
        return self.steps[request.body["model"]]


def serve_backend(pipe):
    backend = Backend()
    pipe.send(backend.url)
    backend.serve_forever()


@contextmanager
def backend_url():
    """The backend in a process of its own, where it does not share the client's interpreter."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=serve_backend, args=[theirs])
    process.start()
    try:
        yield ours.recv()
    finally:
        process.kill()
        process.join()


class Caller(HTTPConnection):
    """A client thin enough that the server is what gets measured."""

    def __init__(self, base_url):
        url = urlsplit(base_url)
        super().__init__(url.hostname, url.port, timeout=4 * WAIT_S)

    def ask(self, body):
        headers = {"Authorization": "Bearer ann", "Content-Type": "application/json"}
        self.request("POST", "/v1/responses", body, headers)
        answer = self.getresponse()
        assert answer.status == 200, answer.read()
        return answer

    def first_event_s(self, body):
        start = time.perf_counter()
        answer = self.ask(body)
        answer.readline()
        elapsed = time.perf_counter() - start
        completed(answer)
        return elapsed


def request(model, items=(QUESTION,), **fields):
    return json.dumps({"model": model, "input": items, "stream": True, **fields}).encode()


def completed(answer):
    """Read a stream to its end, and give its response."""
    stream = answer.read().removesuffix(b"data: [DONE]\n\n")
    [last] = events_in(stream[stream.rindex(b"\ndata:") :].decode())
    assert last["type"] == "response.completed", last
    return last["response"]


def follow_up_s(proxy_url, direct_url):
    """The median wait for the first event after 64 turns of 4 KB: proxied, and direct."""
    with closing(Caller(proxy_url)) as proxied, closing(Caller(direct_url)) as direct:
        tip = None
        for _ in range(TURNS):
            tip = completed(proxied.ask(request("short", previous_response_id=tip)))["id"]
        linked = request("short", previous_response_id=tip)
        whole = request("short", [QUESTION, ANSWER] * TURNS + [QUESTION])
        pairs = [(proxied.first_event_s(linked), direct.first_event_s(whole)) for _ in range(100)]
    return [statistics.median(times) for times in zip(*pairs, strict=True)]


def events_a_second(*urls):
    def read_long_stream(url):
        with closing(Caller(url)) as caller:
            completed(caller.ask(request("long")))

    times = medians({url: lambda url=url: read_long_stream(url) for url in urls}, 1, rounds=5)
    return [EVENTS / times[url] for url in urls]


def resident_mib(pid):
    """The memory of a process and its children."""
    table = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,rss="], text=True)
    rows = [[*map(int, line.split())] for line in table.splitlines()]
    return sum(kib for own, parent, kib in rows if pid in (own, parent)) / 1024


def mib_with_open_streams(proxy_url, pid, direct_url):
    with ExitStack() as stack:
        callers = [stack.enter_context(closing(Caller(proxy_url))) for _ in range(OPEN_STREAMS)]
        answers = [caller.ask(request("held")) for caller in callers]
        for answer in answers:
            answer.readline()
        used = resident_mib(pid)
        completed(stack.enter_context(closing(Caller(direct_url))).ask(request("release")))
        for answer in answers:
            completed(answer)
    return used


def run(scratch):
    with backend_url() as url, RunningProxy(url) as proxy:
        ours, direct = follow_up_s(proxy.url, url)
        measure = f"First event of a follow-up to {TURNS} turns"
        row(measure, show(ours), f"direct: {show(direct)}", f"{ours / direct:.2f}")
        row("Of which the proxy adds", show(ours - direct))
        ours, direct = events_a_second(proxy.url, url)
        row("Events a second", f"{ours:,.0f}", f"direct: {direct:,.0f}", f"{direct / ours:.2f}")
        used = mib_with_open_streams(proxy.url, proxy.process.pid, url)
        row(f"Proxy and sidecar with {OPEN_STREAMS} open streams", f"{used:.0f} MiB")

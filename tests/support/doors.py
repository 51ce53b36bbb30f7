"""Three ways to call a method, with one interface: a sidecar, the CLI, and this process."""

import base64
import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
import pytest

from lifeloop.config import load_settings
from lifeloop.core.context import Context
from lifeloop.routing import find_route
from lifeloop.routing.invoke import invoke
from lifeloop_protocol.errors import LifeloopError

LIFELOOP = str(Path(sys.executable).with_name("lifeloop"))
MIB = 2**20


def b64(blob):
    return base64.b64encode(blob).decode()


def request(method, params=None, id=1):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def cli(*arguments, stdin=b"", prefix=(), **options):
    command = [*prefix, LIFELOOP, *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, timeout=60, **options)


def together(*jobs):
    with ThreadPoolExecutor(len(jobs)) as pool:
        return [future.result() for future in [pool.submit(job) for job in jobs]]


def wait_until(condition, wait_s=30):
    deadline = time.monotonic() + wait_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.005)
    return value


class Refused(Exception):
    def __init__(self, envelope, message):
        super().__init__(envelope)
        self.envelope, self.message, self.name = envelope, message, envelope["error"]


@contextmanager
def allowing(*names):
    try:
        yield
    except Refused as refused:
        if refused.name not in names:
            raise


class Door:
    """Short forms over a subclass's `call(method, **params)`."""

    def refusal(self, method, /, **params):
        with pytest.raises(Refused) as caught:
            self.call(method, **params)
        return caught.value.envelope

    def put(self, key, blob, thread="t", **options):
        return self.call("continuation.put", thread=thread, key=key, blob=b64(blob), **options)

    def get(self, key, thread="t", **options):
        """The blob, or None if it is not found."""
        with allowing("not_found"):
            entry = self.call("continuation.get", thread=thread, key=key, **options)
            return base64.b64decode(entry["blob"])
        return None

    def keys(self, thread="t"):
        return [entry["key"] for entry in self.call("continuation.list", thread=thread)["keys"]]


class Local(Door):
    """The real handlers on real files, with a clock that the test moves."""

    def __init__(self, **settings):
        self.now = 1_800_000_000.0
        flags = {name: str(value) for name, value in settings.items()}
        self.context = Context(load_settings(flags), lambda: self.now)
        self.context.long_lived = True

    def call(self, method, /, **params):
        try:
            route = find_route(method)
            decoded = route.method.decode(json.dumps(params, default=str).encode())
            return json.loads(msgspec.json.encode(invoke(self.context, route, decoded)))
        except LifeloopError as error:
            raise Refused(error.envelope, str(error)) from None


class OneShot(Door):
    def __init__(self, *flags, prefix=()):
        self.flags, self.prefix = flags, prefix

    def call(self, method, /, **params):
        encoded = json.dumps(params, default=str).encode()
        done = cli("call", method, "-", *self.flags, stdin=encoded, prefix=self.prefix)
        if not done.stdout:
            raise Refused(json.loads(done.stderr), "")
        return json.loads(done.stdout)


class Sidecar(Door):
    def __init__(self, *flags, headers=False, prefix=(), **options):
        self.headers = headers
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        command = [*prefix, LIFELOOP, "serve", *map(str, flags)]
        self.process = subprocess.Popen(command, **streams | options)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()

    def frame(self, message):
        body = message if isinstance(message, bytes) else json.dumps(message, default=str).encode()
        return b"Content-Length: %d\r\n\r\n%b" % (len(body), body) if self.headers else body + b"\n"

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def send(self, *messages):
        self.write(b"".join(map(self.frame, messages)))

    def receive_bytes(self):
        line = self.process.stdout.readline()
        if not line.endswith(b"\n"):
            raise EOFError
        if not self.headers:
            return line
        assert self.process.stdout.readline() == b"\r\n"
        return self.process.stdout.read(int(re.fullmatch(rb"Content-Length: (\d+)\r\n", line)[1]))

    def receive(self):
        return json.loads(self.receive_bytes())

    def exchange(self, message):
        self.send(message)
        return self.receive()

    def call(self, method, /, **params):
        reply = self.exchange(request(method, params))
        if "error" in reply:
            raise Refused(reply["error"]["data"], reply["error"]["message"])
        return reply["result"]

    def peak_mib(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024

    def finish(self):
        self.process.stdin.close()
        return self.process.wait(30)

    def kill(self):
        self.process.kill()
        with suppress(BrokenPipeError), self.process:
            pass

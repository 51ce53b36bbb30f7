"""Three ways to call a method, with one interface: a sidecar, the CLI, and this process."""

import base64
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest
from msgspec import Raw

from lifeloop.config import load_settings
from lifeloop.core.context import Context
from lifeloop_protocol.errors import LifeloopError
from lifeloop_protocol.method import Method
from support.envelopes import check_envelope
from support.raw import RawProcess
from support.transports import MemoryTransport, SharedPipesTransport, client_over

LIFELOOP = str(Path(sys.executable).with_name("lifeloop"))
MIB = 2**20
CALL_WAIT_S = 150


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


class ClientDoor(Door):
    """Calls through the real client, with params and results as plain JSON."""

    def __init__(self, open_transport):
        self.client = client_over(open_transport, timeout_s=CALL_WAIT_S)

    def call(self, method, /, **params):
        # Untyped, so that a test can send what no struct would hold. A write is never resent.
        untyped = Method(method, Raw, Raw, "write")
        try:
            result = self.client.call(untyped, Raw(json.dumps(params, default=str)))
        except LifeloopError as error:
            check_envelope(method, error.envelope)
            raise Refused(error.envelope, str(error)) from None
        return json.loads(bytes(result))


class Local(ClientDoor):
    """A real connection in this process, on real files, with a clock that the test moves."""

    def __init__(self, **settings):
        self.now = 1_800_000_000.0
        flags = {name: str(value) for name, value in settings.items()}
        self.context = Context(load_settings(flags), lambda: self.now)
        self.context.long_lived = True
        super().__init__(lambda: MemoryTransport(self.context))


class OneShot(Door):
    def __init__(self, *flags, prefix=()):
        self.flags, self.prefix = flags, prefix

    def call(self, method, /, **params):
        encoded = json.dumps(params, default=str).encode()
        done = cli("call", method, "-", *self.flags, stdin=encoded, prefix=self.prefix)
        if not done.stdout:
            envelope = json.loads(done.stderr)
            check_envelope(method, envelope)
            raise Refused(envelope, "")
        return json.loads(done.stdout)


class Sidecar(ClientDoor, RawProcess):
    """One `lifeloop serve`, never restarted. Between calls, a test may use its raw bytes."""

    def __init__(self, *flags, prefix=(), **options):
        RawProcess.__init__(self, [*prefix, LIFELOOP, "serve", *map(str, flags)], **options)
        ClientDoor.__init__(self, cache(lambda: SharedPipesTransport(self)))

    def kill(self):
        self.process.kill()
        self.client.close()
        super().kill()

"""The programs that these tests start, and ways to talk to them."""

import json
import os
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from pathlib import Path

import psutil

REPOSITORY = Path(__file__).parents[2]
LIFELOOP = [sys.executable, "-m", "lifeloop"]
WAIT_S = 120


def installed(name):
    """A launcher of the virtual environment that tests/wine/run has made."""
    return os.path.join(os.environ["WINE_VENV"], "Scripts", f"{name}.exe")


def python(source, *arguments):
    return [sys.executable, "-c", textwrap.dedent(source), *map(str, arguments)]


@contextmanager
def started(command, **options):
    """A process with pipes, which is killed on leaving."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, bufsize=0, **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


def request(method, **params):
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return json.dumps(message).encode() + b"\n"


def ask(process, method, **params):
    process.stdin.write(request(method, **params))
    return json.loads(process.stdout.readline())


def sidecar_behind(process):
    return psutil.Process(ask(process, "sidecar.info")["result"]["pid"])


def in_a_console(source, *arguments):
    """What a program prints as JSON, when it is run in a hidden console of its own."""
    done = subprocess.run(
        python(source, *arguments),
        input=b"",
        capture_output=True,
        timeout=WAIT_S,
        creationflags=subprocess.CREATE_NO_WINDOW,
    )
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return json.loads(done.stdout)

"""LoopX's command line, to measure beside ours. Linux only.

Its makers publish it on PyPI. It lives in a venv of its own, and needs Node.js 22.22.3 or newer on
the PATH:

    python3 -m venv loopx && loopx/bin/pip install loopx==2.1.1
    LOOPX=$PWD/loopx/bin/loopx tests/benchmarks/run loopx_cli

Both programs run in namespaces with no network but loopback. The server that LoopX's first command
starts stays warm, as it does for a user, and ends with the namespaces.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
from itertools import count
from pathlib import Path

from benchmarks.measure import medians, row, show
from support.doors import LIFELOOP

PROGRAM = os.environ.get("LOOPX")
COMMAND_WAIT_S = 120
SECTION_WAIT_S = 1800
OBJECTIVE = "Publish the tide tables"
_UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]


def reply(*command):
    done = subprocess.run(command, capture_output=True, timeout=COMMAND_WAIT_S)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


class Lifeloop:
    """Adds, claims and completes one todo after another, with one command for each."""

    def __init__(self):
        self.numbers = count()
        self.work("goal", "create", "--objective", OBJECTIVE)
        self.work("agent", "register", "--agent-id", "ada")

    def work(self, *arguments):
        return reply(LIFELOOP, "work", *arguments, "--goal-id", "g")

    def add(self):
        added = self.work("todo", "add", "--text", f"Parse gauge {next(self.numbers)}")
        self.todo = ["--todo-id", added["todo_id"], "--agent-id", "ada"]

    def claim(self):
        self.lease = self.work("todo", "claim", *self.todo)["lease"]

    def complete(self):
        assert self.work("todo", "complete", *self.todo, "--lease", self.lease)["status"] == "done"


class LoopX:
    """The same on LoopX's defaults, which are SQLite and leases."""

    def __init__(self):
        self.numbers = count()
        self.loopx("bootstrap", "--project", ".", "--objective", OBJECTIVE)
        self.loopx("register-agent", "--agent-id", "ada", "--execute")

    def loopx(self, *arguments):
        result = reply(PROGRAM, "--format", "json", *arguments, "--goal-id", "g")
        assert result["ok"], result
        return result

    def add(self):
        text = f"Parse gauge {next(self.numbers)}"  # It takes a repeated text for a retry.
        added = self.loopx("todo", "add", "--role", "agent", "--text", text, "--claimed-by", "ada")
        self.todo_id = added["todo_id"]

    def claim(self):
        flags = ["--todo-id", self.todo_id, "--owner", "ada", "--idempotency-key", self.todo_id]
        self.version = self.loopx("task-lease", "acquire", *flags)["lease"]["version"]

    def complete(self):
        flags = ["--todo-id", self.todo_id, "--agent-id", "ada", "--no-follow-up"]
        flags += ["--evidence", "Parsed", "--task-lease-idempotency-key", self.todo_id]
        flags += ["--task-lease-expected-version", str(self.version)]
        assert self.loopx("todo", "complete", *flags)["changed"]


def measure():
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True, timeout=COMMAND_WAIT_S)
    programs = {"ours": Lifeloop(), "theirs": LoopX()}
    verbs = ("add", "claim", "complete")
    times = medians(
        {(name, verb): getattr(each, verb) for verb in verbs for name, each in programs.items()}, 1
    )
    for verb in verbs:
        ours, theirs = times["ours", verb], times["theirs", verb]
        row(f"One-shot {verb}", show(ours), f"LoopX: {show(theirs)}", f"{ours / theirs:.2f}")


def run(scratch):
    node = shutil.which("node")
    if not (PROGRAM and node):
        row("LoopX's CLI", "not run: set LOOPX to its command, and put node on the PATH")
        return
    environment = {
        "HOME": scratch,
        "TMPDIR": scratch,
        "PATH": f"{Path(node).parent}:/usr/bin:/bin:/usr/sbin:/sbin",
        "PYTHONPATH": Path(__file__).resolve().parents[1],
        "LOOPX": PROGRAM,
        "LOOPX_USAGE_PING": "0",  # Or it tries to send usage statistics.
    }
    project = scratch / "project"
    subprocess.run(["git", "init", "--quiet", project], env=environment, check=True)
    command = [*_UNSHARE, sys.executable, "-m", __name__]
    subprocess.run(command, cwd=project, env=environment, check=True, timeout=SECTION_WAIT_S)


if __name__ == "__main__":
    measure()

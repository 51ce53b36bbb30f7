"""Runs one program cut off from the world, beside the mock model.

Invariant: the program has no network but loopback, and no variable but those of its job. It and
all that it started end by the deadline, since this module is process 1 of their namespace.
"""

import socket
import subprocess
import sys
import threading
from pathlib import Path

import msgspec

from real_hosts.rig.model import MockModel
from real_hosts.rig.script import Script

DEADLINE_S = 150
REQUESTS_FILE = "requests.json"
_JOB_FILE = "job.json"
_UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]


class Job(msgspec.Struct):
    command: list[str]
    cwd: str
    environment: dict[str, str]
    script: Script


def start(job, folder, **streams):
    """Starts the job in new namespaces. When it ends, `folder` has the model's requests."""
    (folder / _JOB_FILE).write_bytes(msgspec.json.encode(job))
    return subprocess.Popen(
        [*_UNSHARE, sys.executable, "-m", __name__, folder],
        cwd=Path(__file__).parents[2],
        env={"PATH": "/usr/bin:/bin:/usr/sbin:/sbin"},
        text=True,
        **streams,
    )


def _run_inside(folder):
    interfaces = [name for _, name in socket.if_nameindex()]
    if interfaces != ["lo"]:
        sys.exit(f"Refusing to run a host that could reach {interfaces}")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True, timeout=DEADLINE_S)
    job = msgspec.json.decode((folder / _JOB_FILE).read_bytes(), type=Job)
    model = MockModel(job.script)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    try:
        ended = subprocess.run(job.command, cwd=job.cwd, env=job.environment, timeout=DEADLINE_S)
    finally:
        (folder / REQUESTS_FILE).write_bytes(msgspec.json.encode(model.requests))
    return ended.returncode


if __name__ == "__main__":
    sys.exit(_run_inside(Path(sys.argv[1])))

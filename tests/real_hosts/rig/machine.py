"""A user's machine in a scratch folder: a home, a project, and Lifeloop on the PATH."""

import json
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import msgspec

from real_hosts.rig import namespace
from real_hosts.rig.requests import Request
from real_hosts.rig.script import Script


@dataclass
class Run:
    """What one run of a program printed, and all that it asked of the model."""

    stdout: str
    stderr: str
    all_requests: list[Request]

    def requests(self, purpose="agent"):
        return [request for request in self.all_requests if request.purpose == purpose]

    @property
    def first(self):
        return self.requests()[0]

    @property
    def last(self):
        return self.requests()[-1]


class Machine:
    def __init__(self, home, project, scratch):
        self.home = home
        self.project = project
        self._run_folders = (scratch / f"run-{number}" for number in count(1))
        (scratch / "tmp").mkdir(parents=True)
        programs = [Path(sys.executable).parent, Path(shutil.which("node")).parent]
        self.environment = {
            "HOME": str(home),
            "PATH": ":".join(map(str, [*programs, "/usr/bin", "/bin"])),
            "TMPDIR": str(scratch / "tmp"),
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "TERM": "dumb",
            "DO_NOT_TRACK": "1",
        }

    def write_at_home(self, name, content):
        """Writes text as it is, and anything else as JSON."""
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2))

    def lifeloop(self, *arguments, cwd=None):
        """Runs a command as the user would, and gives its result. It must exit 0."""
        return json.loads(self.run(["lifeloop", *arguments], cwd=cwd).stdout)

    def run(self, command, *, cwd=None, variables=None, script=None):
        """Runs a program beside the mock model, with no other network. It must exit 0."""
        folder = self._new_run_folder()
        job = self._job(command, cwd, variables, script)
        # Files, not pipes: they stay in pytest's folder for whoever looks into a failure.
        with open(folder / "stdout", "w") as out, open(folder / "stderr", "w") as err:
            process = namespace.start(job, folder, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
        with _ended_on_exit(process):
            status = process.wait(namespace.DEADLINE_S + 30)
        stdout, stderr = (folder / "stdout").read_text(), (folder / "stderr").read_text()
        assert status == 0, f"{command} exited {status}; see {folder}\n{stdout}\n{stderr}"
        recorded = (folder / namespace.REQUESTS_FILE).read_bytes()
        return Run(stdout, stderr, msgspec.json.decode(recorded, type=list[Request]))

    @contextmanager
    def talk_to(self, command, *, cwd=None, variables=None):
        """As `run`, for a program that answers on stdout what it is asked on stdin."""
        job = self._job(command, cwd, variables, script=None)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with _ended_on_exit(namespace.start(job, self._new_run_folder(), **pipes)) as process:
            yield process

    def _job(self, command, cwd, variables, script):
        folder = str(cwd or self.project)
        environment = self.environment | {"PWD": folder} | (variables or {})
        return namespace.Job(list(map(str, command)), folder, environment, script or Script())

    def _new_run_folder(self):
        folder = next(self._run_folders)
        folder.mkdir()
        return folder


@contextmanager
def _ended_on_exit(process):
    with process:
        try:
            yield process
        finally:
            process.kill()

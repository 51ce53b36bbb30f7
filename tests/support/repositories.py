"""Real git repositories, and a session that works in them at the real time."""

import json
import subprocess
import time
from datetime import UTC, datetime
from pathlib import Path

from support.doors import cli, wait_until
from support.logs import claude
from support.needs import program


class Repository:
    def __init__(self, folder):
        self.folder = Path(folder)

    @classmethod
    def with_a_commit(cls, folder):
        repository = cls(folder)
        repository.write(".gitignore", "*.log\nbuild/\n")
        repository.git("init", "-q", "-b", "main")
        repository.write("app/code.py", "good")
        repository.write("README", "hello")
        repository.commit()
        return repository

    def git(self, *arguments):
        settings = ["user.name=t", "user.email=t@example.com", "protocol.file.allow=always"]
        flags = [word for setting in settings for word in ("-c", setting)]
        command = [program("git"), *flags, *map(str, arguments)]
        return subprocess.check_output(command, cwd=self.folder, text=True, stderr=subprocess.PIPE)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-qm", "A change", "--allow-empty")

    def worktree(self, folder):
        self.git("worktree", "add", "-q", folder)
        return Repository(folder)

    def run(self, *command):
        return cli("run", "--", *command, cwd=self.folder)


def a_moment_later():
    """Returns once the file system's coarse clock must have moved on."""
    start = time.time()
    wait_until(lambda: time.time() > start + 0.03)


class Session:
    """A Claude Code transcript that grows."""

    def __init__(self, path):
        self.path, self._calls = Path(path), 0
        self.append([{"type": "mode", "sessionId": "main"}])

    def records(self, command, cwd, **details):
        self._calls += 1
        stamp = {"timestamp": datetime.now(UTC).isoformat(), "cwd": str(cwd)}
        return [record | stamp for record in claude(f"c{self._calls}", command, **details)]

    def append(self, records):
        with self.path.open("a") as log:
            log.writelines(json.dumps(record) + "\n" for record in records)

    def ran(self, command, cwd=".", **details):
        a_moment_later()
        self.append(self.records(command, Path(cwd).resolve(), **details))
        a_moment_later()
        return {"transcript": self.path, "tool_use_id": f"c{self._calls}"}

    def match(self, text):
        return {"transcript": self.path, "match": text}

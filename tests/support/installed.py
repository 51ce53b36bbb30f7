"""Set-up as a user runs it, and what it installs, run as a host runs it."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

from lifeloop.agents.setup.scope import Scope
from lifeloop.hosts.catalog import setup_of
from lifeloop.project.locate import find_project
from support.doors import cli

PATH_WITHOUT_LIFELOOP = "/usr/bin:/bin"


def setup(*arguments, **options):
    done = cli("setup", *arguments, **options)
    return json.loads(done.stdout or done.stderr)


def files(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


def plant(folder, texts):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def installed(host, folder="."):
    """What the project around a folder has, or with None, what the user has."""
    return Scope(host, folder and find_project(str(folder)))


def hook_command(host, folder="."):
    return next(iter(installed(host, folder).hooks.values()))


def fire(host, command, folder=".", **options):
    event = json.dumps(setup_of(host).trial_event(str(Path(folder).resolve())))
    streams = {"input": event, "capture_output": True, "text": True}
    return subprocess.run(command, cwd=folder, timeout=60, **streams, **options)


def plant_program(folder, script):
    """Another program named `lifeloop`. Gives a PATH on which it is the only one."""
    plant(folder, {"lifeloop": f"#!/bin/sh\n{script}\n"})
    (folder / "lifeloop").chmod(0o755)
    return f"{folder}:{PATH_WITHOUT_LIFELOOP}"


def plant_first_release(project, host, state_dir, spec="default", interpreter=sys.executable):
    """The files that `setup` wrote in 0.1.0."""
    flags = ["--state-dir", str(state_dir), *(["--spec", spec] if spec != "default" else [])]
    command = shlex.join([interpreter, "-P", "-m", "lifeloop", "hook", *flags])
    arguments = ["-P", "-m", "lifeloop", "mcp", "--project", str(project), *flags]
    hooks = {
        event: [{"hooks": [{"type": "command", "command": command, "timeout": timeout}]}]
        for event, timeout in {"SessionStart": 10, "PreCompact": 10, "SessionEnd": 3}.items()
    }
    hooks_text = json.dumps({"hooks": hooks}, indent=2) + "\n"
    if host == "codex":
        table = f"command = {json.dumps(interpreter)}\nargs = {json.dumps(arguments)}\n"
        servers = f"[mcp_servers.lifeloop]\n{table}"
        plant(project, {".codex/hooks.json": hooks_text, ".codex/config.toml": servers})
    else:
        server = {"command": interpreter, "args": arguments}
        servers = json.dumps({"mcpServers": {"lifeloop": server}}, indent=2) + "\n"
        plant(project, {".claude/settings.json": hooks_text, ".mcp.json": servers})

"""Plays the person at a host's interactive screen, which runs in a private tmux.

It runs inside the host's namespace, as `person.py STEPS COMMAND...`.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import time

_DEADLINE_S = 45
# A host takes keys that come closer together for pasted text.
_PAUSE_S = 0.4


def see(pattern):
    """The steps that wait until the screen shows this."""
    return [["see", pattern]]


def press(*keys):
    return [["press", key] for key in keys]


def enter(text):
    return [["type", text], *press("Enter")]


def at_the_screen(steps, command):
    """The command that runs another, and takes these steps at its screen."""
    return [
        sys.executable,
        __file__,
        json.dumps([step for each in steps for step in each]),
        *command,
    ]


def _tmux(*arguments):
    socket = f"{os.environ['TMPDIR']}/tmux"
    # A socket's path is short, so it is given from its own folder.
    command = ["tmux", "-S", os.path.basename(socket), "-f", "/dev/null", *arguments]
    return subprocess.run(
        command, cwd=os.path.dirname(socket), capture_output=True, text=True
    ).stdout


def _wait_for(pattern):
    deadline = time.monotonic() + _DEADLINE_S
    while not re.search(pattern, screen := _tmux("capture-pane", "-p"), re.DOTALL):
        if time.monotonic() > deadline:
            sys.exit(f"The screen never showed {pattern!r}:\n{screen}")
        time.sleep(0.1)
    print(f"----- {pattern}\n{screen.strip()}")


def _play(steps, command):
    line = f"PATH={shlex.quote(os.environ['PATH'])} {shlex.join(command)}; echo It has ended; read"
    _tmux("new", "-d", "-x", "150", "-y", "60", "-c", os.getcwd(), line)
    for action, argument in steps:
        if action == "see":
            _wait_for(argument)
        else:
            _tmux("send-keys", *(["-l"] if action == "type" else []), argument)
        time.sleep(_PAUSE_S)
    _wait_for("It has ended")


if __name__ == "__main__":
    _play(json.loads(sys.argv[1]), sys.argv[2:])

"""`lifeloop memory` as a process: piped, and on a pseudo-terminal."""

import json
import os
import subprocess
import sys

from support.doors import cli
from support.needs import REPOSITORY
from support.screen import LEAVES_THE_SCREEN, Terminal, words_in


def record(door, text):
    door.call("journal.record", session_id="s1", entries=[{"kind": "prompt", "text": text}])


def test_piped_it_prints_the_sessions_and_never_loads_textual(sidecar):
    record(sidecar, "Parse the readings")
    done = cli("memory", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert json.loads(done.stdout)["sessions"][0]["asked"] == "Parse the readings"
    assert b"msgspec" in done.stderr
    assert b"textual" not in done.stderr


def test_stored_text_stays_text_and_the_terminal_is_given_back(sidecar):
    record(sidecar, "[red]quixotic[/] \x1b]0;title\x07")
    with Terminal(command="memory") as terminal:
        terminal.wait_for("[red]quixotic[/]")
        # All at once, as a fast typist would: neither q nor x is a command here.
        terminal.type("/quixotic\r")
        terminal.wait_for("p pin")
        terminal.wait_for("▌[red]quixotic")
        terminal.type("x")
        terminal.wait_for("for good?")
        terminal.type("\r")
        terminal.wait_for("Nothing was erased")
        terminal.type("b")
        terminal.wait_until(lambda: "agent's brief" in terminal.text and "[red]" in terminal.text)
        terminal.process.terminate()
        assert terminal.exit_status() == 0
        assert LEAVES_THE_SCREEN in terminal.received
        assert b"\x1b]0;title" not in terminal.received


def test_the_picture_shows_todays_screen(tmp_path):
    pictures, drawn = REPOSITORY / "docs/pictures", tmp_path / "memory.svg"
    subprocess.run([sys.executable, pictures / "draw_memory.py", drawn], check=True, timeout=120)
    assert words_in(drawn) == words_in(pictures / "memory.svg"), "run docs/pictures/draw_memory.py"

"""Draws the README's picture: the real board, showing a made-up team in a scratch project.

Run `python docs/pictures/draw_board.py [FILE]`. By default it replaces `board.svg` beside it.
"""

import os
import re
import subprocess  # noqa: TID251 (The ban is for the product, and this script only drives it.)
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import anyio

from lifeloop.board.app import BoardApp
from lifeloop.client import Client
from lifeloop_protocol.work.board import BOARD, GetBoard

COLUMNS, ROWS = 88, 22
PLAN = """\
# Publish the tide tables

- [x] Fetch the gauge readings
- [ ] Parse the readings
- [ ] Choose the units
- [ ] Draw the charts
- [ ] Write the foreword
- [ ] Print the tables
  - after: Parse the readings, Choose the units
"""


def lifeloop(*arguments: str) -> str:
    command = [sys.executable, "-m", "lifeloop", *arguments]
    return subprocess.check_output(command, text=True, timeout=60).strip()


def claim(todo_id: str, agent_id: str) -> str:
    """Gives the lease."""
    return lifeloop("work", "todo", "claim", todo_id, "--agent-id", agent_id, "--field", "lease")


def put_a_team_to_work() -> None:
    Path(".git").mkdir()
    Path("PLAN.md").write_text(PLAN)
    lifeloop("work", "plan", "load", "PLAN.md", "--goal-id", "tides")
    claim("todo_2", "ada")
    held_by_bo = ("todo_3", "--agent-id", "bo", "--lease", claim("todo_3", "bo"))
    lifeloop("work", "todo", "ask", *held_by_bo, "--text", "Metres or feet?")
    claim("todo_4", "bo")


async def screenshot() -> str:
    with Client() as client:
        app = BoardApp(client, "ann", GetBoard(), client.call(BOARD, GetBoard()))
        async with app.run_test(size=(COLUMNS, ROWS)) as pilot:
            with anyio.fail_after(30):  # The detail pane is filled a moment after the list.
                while "History" not in app.export_screenshot():
                    await pilot.pause(0.05)
            return app.export_screenshot(title="lifeloop board")


def self_contained(svg: str) -> str:
    """Without its web font, so that showing it fetches nothing, and without its indentation."""
    svg = re.sub(r"@font-face \{.*?\}|<!--.*?-->", "", svg, flags=re.DOTALL)
    svg = svg.replace("Fira Code, monospace", "DejaVu Sans Mono, Menlo, Consolas, monospace")
    svg = svg.replace("font-family: arial", "font-family: DejaVu Sans, Arial, sans-serif")
    return "".join(f"{line.strip()}\n" for line in svg.splitlines() if line.strip())


def main() -> None:
    target = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("board.svg")
    for name in [name for name in os.environ if name.startswith(("LIFELOOP_", "NO_COLOR"))]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["LIFELOOP_STATE_DIR"] = str(Path(scratch, "state"))
        project = Path(scratch, "tides")
        project.mkdir()
        with chdir(project):
            put_a_team_to_work()
            svg = anyio.run(screenshot)
    target.write_text(self_contained(svg), encoding="utf-8")


if __name__ == "__main__":
    main()

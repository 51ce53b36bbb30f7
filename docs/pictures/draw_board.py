"""Draws the README's picture: the real board, showing a made-up team in a scratch project.

Run `python docs/pictures/draw_board.py [FILE]`. By default it replaces `board.svg` beside it.
"""

from pathlib import Path

from drawing import draw, lifeloop, picture_showing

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


def claim(todo_id: str, agent_id: str) -> str:
    """Gives the lease."""
    return lifeloop("work", "todo", "claim", todo_id, "--agent-id", agent_id, "--field", "lease")


def put_a_team_to_work() -> None:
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
            # The detail pane is filled a moment after the list.
            return await picture_showing("History", pilot, "lifeloop board")


if __name__ == "__main__":
    draw("board", put_a_team_to_work, screenshot)

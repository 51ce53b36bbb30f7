"""Draws the real memory screen, showing made-up sessions in a scratch project.

Run `python docs/pictures/draw_memory.py [FILE]`. By default it replaces `memory.svg` beside it.
"""

import os
from datetime import datetime

from drawing import draw, picture_showing

from lifeloop.client import Client
from lifeloop.memory.app import MemoryApp
from lifeloop_protocol.journal import PIN, RECORD, NewEntry, Pin, Record

COLUMNS, ROWS = 88, 26
RULE = "Keep every height in metres. Never round before the last step."
# By the local time at which each began. An entry is its kind, its text and perhaps its outcome.
SESSIONS = {
    "2025-03-31 14:40": [("prompt", "Plan a yearly book of tide tables")],
    "2025-04-01 11:15": [("prompt", "Parse the gauge's CSV files, and skip torn lines")],
    "2025-04-02 09:30": [("prompt", "Fetch the gauge readings for all nine harbours")],
    "2025-04-03 16:05": [("prompt", "Why is the Dover chart empty on Sundays?")],
    "2025-04-04 10:12": [
        ("prompt", "High water at Whitby is an hour late since March. Find out why."),
        ("command", "rg -n tzinfo tides"),
        ("command", "pytest tests/test_parse.py", "failed"),
        ("edit", "tides/parse.py"),
        (
            "reply",
            "The gauge reports in UTC, and the parser took that for local time, so summer time"
            " was added twice. It now converts once, when the table is printed.",
        ),
        ("prompt", RULE),
        ("edit", "tides/table.py"),
        ("command", "pytest", "succeeded"),
        ("reply", "Heights stay exact until they are printed. All 48 tests pass."),
        ("prompt", "Good. Print the tables for May."),
        ("command", "make tables MONTH=5", "succeeded"),
        ("reply", "The tables are in out/may.pdf."),
    ],
}


def hold_sessions() -> None:
    os.environ["LIFELOOP_JOURNAL_TTL_S"] = "0"  # So that the dates never grow too old.
    with Client() as client:
        for number, (began, said) in enumerate(SESSIONS.items()):
            began_s = datetime.fromisoformat(began).timestamp()
            entries = tuple(
                NewEntry(
                    kind=kind,
                    text=text,
                    outcome=outcome[0] if outcome else None,
                    at_epoch_s=began_s + 60 * minute,
                )
                for minute, (kind, text, *outcome) in enumerate(said)
            )
            ids = client.call(RECORD, Record(session_id=f"s{number}", entries=entries)).entry_ids
        client.call(PIN, Pin(entry_id=ids[said.index(("prompt", RULE))]))


async def screenshot() -> str:
    with Client() as client:
        async with MemoryApp(client).run_test(size=(COLUMNS, ROWS)) as pilot:
            await picture_showing("pinned", pilot)
            await pilot.press("enter", "down", "down", "down")
            return await picture_showing("pinned", pilot, "lifeloop memory")


if __name__ == "__main__":
    draw("memory", hold_sessions, screenshot)

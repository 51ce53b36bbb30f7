"""The memory screen under Textual's pilot, on a real connection and a real journal."""

import threading
from contextlib import asynccontextmanager

import pytest

from lifeloop.memory import app
from lifeloop_protocol.journal import RECALL
from support.screen import Person

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def _no_reading_delay(monkeypatch):
    monkeypatch.setattr(app, "READING_DELAY_S", 0)
    monkeypatch.setattr(app, "POLL_INTERVAL_S", 3600)  # So that a test can outdate the screen.


@asynccontextmanager
async def looking_at(door, words):
    async with app.MemoryApp(door.client).run_test(size=(80, 24)) as pilot:
        person = Person(pilot)
        await person.sees(words)
        yield person


def record(door, session_id, *said):
    """Each entry is a prompt's text, or else its fields."""
    door.now += 60
    entries = [{"kind": "prompt", "text": each} if isinstance(each, str) else each for each in said]
    for start in range(0, len(entries), 1000):
        door.call("journal.record", session_id=session_id, entries=entries[start : start + 1000])


def reply(text):
    return {"kind": "reply", "text": text}


def texts(door, **params):
    return [entry["text"] for entry in door.call("journal.list", **params)["entries"]]


async def test_an_empty_journal_says_how_to_fill_it(local):
    async with looking_at(local, "lifeloop journal import") as person:
        await person.press("x", "down", "enter", "p", "enter")
        assert "lifeloop journal import" in person.text


async def test_commands_fold_into_a_line_and_any_entry_can_be_read_whole(local):
    failed = {"kind": "command", "text": "make", "outcome": "failed", "output": "No rule"}
    edit = {"kind": "edit", "text": "src/tides.py"}
    record(local, "s1", "Build it", failed, edit, reply("Line\n" * 200 + "The end"))
    async with looking_at(local, "1 command, 1 failed, edited tides.py") as person:
        assert "The end" not in person.text
        await person.press("enter", "down", "enter", "enter")
        await person.sees("No rule")
        await person.press("escape", "end", "enter", "end")
        await person.sees("The end")


async def test_every_session_and_entry_is_reached_however_many_pages_they_fill(local, monkeypatch):
    monkeypatch.setattr(app, "PAGE_ITEMS", 7)
    record(local, "long", *(f"Request {number}" for number in range(40)))
    for number in range(20):
        record(local, f"s{number}", f"Short {number}")
    async with looking_at(local, "Short 19") as person:
        await person.press("end")
        await person.sees("1/40")
        await person.press("enter", "end")
        await person.sees("Request 39")


async def test_a_result_opens_in_its_conversation_and_typing_never_acts_as_keys(local):
    later = [f"Later {number}" for number in range(20)]
    record(local, "old", "Begin", *later, "Fix pxq", reply("It is mended"), "Afterwards")
    record(local, "new", "Something else")
    async with looking_at(local, "Something else") as person:
        await person.enters("slash", "pxq")
        await person.sees("Afterwards")
        assert "▌Fix pxq" in person.text
        await person.press("escape")
        await person.sees("Found")


async def test_results_from_no_listed_session_open_too(local):
    record(local, "s1", "Begin")
    local.call("notebook.focus.set", body="Zeb")
    local.call("journal.pin", text="Yak")
    async with looking_at(local, "Begin") as person:
        await person.enters("slash", "zeb")
        await person.sees("scroll")
        assert "Zeb" in person.text
        await person.enters("slash", "yak")
        await person.sees("▌Yak")
        assert "─ Pins ─" in person.text


async def test_a_slow_search_neither_blocks_the_keys_nor_replaces_a_newer_one(local, monkeypatch):
    record(local, "s1", "Plan a", "Grade ab")
    asked, may_answer, answered = threading.Event(), threading.Event(), threading.Event()
    call = local.client.call

    def slow_for_one_letter(method, params):
        result = call(method, params)
        if method is RECALL and params.words == "a":
            asked.set()
            may_answer.wait(30)
            answered.set()
        return result

    monkeypatch.setattr(local.client, "call", slow_for_one_letter)
    async with looking_at(local, "Grade ab") as person:
        await person.press("slash", "a")
        await person.waits_until(asked.is_set)
        await person.press("b")
        await person.sees("Grade ab")
        may_answer.set()
        await person.waits_until(answered.is_set)
        await person.pilot.pause()
        assert "Plan a" not in person.text


async def test_one_key_pins_an_entry_into_the_brief_and_unpins_it(local):
    record(local, "s1", "Begin", reply("The gauge reports in UTC"))
    async with looking_at(local, "gauge") as person:
        await person.press("enter", "down", "p")
        await person.sees(" pinned")
        assert texts(local, pinned=True) == ["The gauge reports in UTC"]
        await person.press("b")
        await person.sees("Pinned by the user")
        assert "The gauge reports in UTC" in person.text
        await person.press("escape", "p")
        await person.sees("Unpinned")
    assert texts(local, pinned=True) == []


async def test_unpinning_words_that_are_stored_nowhere_else_asks_first(local):
    local.call("journal.pin", text="Answer briefly", all_projects=True)
    async with looking_at(local, "pinned everywhere") as person:
        await person.press("enter", "p")
        await person.sees("for good?")
        await person.enters("y")
        await person.sees("Unpinned")
    assert texts(local, pinned=True) == []


async def test_erasing_asks_once_and_takes_only_what_was_chosen(local):
    record(local, "kept", "Keep this")
    record(local, "s1", "Begin", "My address")
    async with looking_at(local, "My address") as person:
        await person.press("enter", "down", "x", "escape", "x", "enter")
        await person.sees("Nothing was erased")
        await person.enters("x", "y")
        await person.waits_until(lambda: "My address" not in person.text)
        assert texts(local) == ["Begin", "Keep this"]
        await person.press("escape")
        await person.enters("x", "y")
        await person.waits_until(lambda: "Begin" not in person.text)
    assert texts(local) == ["Keep this"]


async def test_running_sessions_are_followed_and_the_selection_stays(local, monkeypatch):
    monkeypatch.setattr(app, "POLL_INTERVAL_S", 0.05)
    async with looking_at(local, "lifeloop journal import") as person:
        record(local, "s1", "Begin")
        await person.sees("You")
        await person.press("enter")
        record(local, "s1", reply("Going on"))
        record(local, "s2", "Elsewhere")
        await person.sees("Elsewhere")
        await person.sees("Going on")
        assert "▌Begin" in person.text


async def test_a_refusal_is_shown_as_a_sentence(local):
    record(local, "s1", "Begin", "Going")
    async with looking_at(local, "Going") as person:
        local.call("journal.forget", session_id="s1")
        await person.press("enter", "p")
        await person.sees("That did not work: ")

"""Whichever page of a database is spoiled, a repair keeps all that could be read before it."""

import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from released.test_later_formats import RECORDED
from support.chains import SCOPE, Chains
from support.doors import allowing
from support.goals import Goal
from support.stores import Present

PAGE_BYTES = 4096
COUNT = 24


def words(number):
    """Of many lengths, so that rows share pages, and a few run over into pages of their own."""
    return f"word{number}x " + "and more " * (600 if number % 11 == 5 else 30 + number)


def fill_work(door):
    reads = []
    for goal in (Goal(door, "g"), Goal(door, "h")):
        goal("goal.create", objective="Ship")
        goal("agent.register", agent_id="ada")
        todo_ids = [goal.add(words(0)[:400])]
        for number in range(1, COUNT // 2):
            blockers = todo_ids[-1:] if number % 3 else []
            todo_ids.append(
                goal.add(words(number)[:400], note=words(number)[:1900], depends_on=blockers)
            )
        goal.finish(todo_ids[0])
        reads += [
            ("work.todo.get", {"goal_id": goal.goal_id, "todo_id": each}, "text")
            for each in todo_ids
        ]
    return reads


def fill_chain(door):
    response_ids = [Chains(door).turn(words(number)) for number in range(COUNT)]
    return [
        ("chain.materialize", {"scope": SCOPE, "response_id": each}, "items")
        for each in response_ids
    ]


def fill_journal(door):
    for number in range(COUNT):
        entries = [{"kind": "prompt", "text": words(number)}]
        door.call("journal.record", session_id=f"s{number}", entries=entries)
    return [("recall", {"words": f"word{number}x"}, "excerpts") for number in range(COUNT)]


FILL = {"work": fill_work, "chain": fill_chain, "journal": fill_journal}
KINDS = {"work": "todos", "chain": "turns", "journal": "entries"}


def readable(door, reads):
    """By its place among the reads, each answer that can be had."""
    found = {}
    for place, (method, params, field) in enumerate(reads):
        with allowing("storage_failure", "not_found", "previous_response_not_found"):
            found[place] = door.call(method, **params)[field]
    return found


def rightly_read(door, reads, right):
    return {place for place, found in readable(door, reads).items() if found == right[place]}


def spoiled_copies(state, path):
    """Spoil each page in turn. Gives its number, and whether rows of a table lay in it."""
    sound = shutil.copytree(state, state.with_name("sound"))
    with closing(sqlite3.connect(sound / path.name)) as database:
        # A table without rowids has rows in its inner pages too.
        query = """SELECT pageno FROM dbstat WHERE name = 'work_todos' OR pagetype != 'internal'
            AND name IN ('work_goals', 'chain_records', 'journal_entries')"""
        with_rows = {number for (number,) in database.execute(query)}
    chance = random.Random(path.name)
    for number in range(1, path.stat().st_size // PAGE_BYTES + 1):
        with path.open("r+b") as file:
            file.seek((number - 1) * PAGE_BYTES)
            file.write(chance.choice([bytes, chance.randbytes])(PAGE_BYTES))
        yield number, number in with_rows
        shutil.rmtree(state)
        shutil.copytree(sound, state)


@pytest.mark.timeout(300)
@pytest.mark.parametrize("family", FILL)
def test_a_spoiled_page_costs_only_the_rows_in_it(state, family):
    with closing((door := Present()).context):
        reads = FILL[family](door)
        right = readable(door, reads)
    assert len(right) == COUNT
    with closing(sqlite3.connect(state / f"{family}.db")) as database:
        pages = database.execute("SELECT pageno FROM dbstat WHERE name = 'sqlite_schema'")
        of_the_schema = {number for (number,) in pages}
    for number, has_rows in spoiled_copies(state, state / f"{family}.db"):
        with closing((door := Present()).context):
            before = rightly_read(door, reads, right)
            is_named = not door.call("check")["ok"]
            repaired = door.call("repair")
            after = rightly_read(door, reads, right)
            assert door.call("check")["ok"], number
        assert is_named or len(before) == COUNT, number
        assert before <= after, number
        assert COUNT - len(after) <= (12 if has_rows else 0), number
        lost = {each["kind"]: each["count"] for each in repaired["lost"]}
        # Without its schema, nothing may say what the file held.
        expected = {COUNT - len(after), *([None] if number in of_the_schema else [])}
        assert lost.get(KINDS[family], 0) in expected, number


@pytest.mark.timeout(300)
def test_a_store_that_damage_kept_from_migrating_is_repaired_too(state):
    shutil.copytree(RECORDED[0] / "state", state)
    with closing(sqlite3.connect(state / "work.db")) as database:
        todos = database.execute("SELECT goal_id, todo_id FROM work_todos").fetchall()
    reads = [("work.todo.get", {"goal_id": goal, "todo_id": todo}, "text") for goal, todo in todos]
    with closing((door := Present(state_dir=shutil.copytree(state, "migrated"))).context):
        right = readable(door, reads)
    assert right
    for number, has_rows in spoiled_copies(state, state / "work.db"):
        with closing((door := Present()).context):
            door.call("repair")
            assert has_rows or rightly_read(door, reads, right) == right.keys(), number
            assert door.call("check")["ok"], number

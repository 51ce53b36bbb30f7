"""The screen under Textual's pilot, on a real connection and a real database."""

from contextlib import asynccontextmanager

import pytest
from rich.cells import cell_len

from lifeloop.board.app import BoardApp
from lifeloop_protocol.work.board import BOARD, GetBoard
from support.goals import Goal
from support.screen import Person

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


class AtTheBoard(Person):
    @property
    def selected(self):
        return next((line.split()[1] for line in self.lines if line.startswith(" ▸")), None)


@asynccontextmanager
async def looking_at(door, size=(80, 24), operator_id="ann", **params):
    request = GetBoard(**params)
    app = BoardApp(door.client, operator_id, request, door.client.call(BOARD, request))
    async with app.run_test(size=size) as pilot:
        await pilot.pause()
        yield AtTheBoard(pilot)


def stored(goal, todo_id):
    return goal("todo.get", todo_id=todo_id)


async def test_with_no_goal_it_says_how_to_load_a_plan_and_then_follows(local):
    async with looking_at(local) as person:
        assert "lifeloop work plan load FILE" in person.text
        await person.press("y", "down", "tab", "enter", "f")
        Goal(local)("goal.create", objective="Publish")
        await person.sees("0/0 done")


async def test_an_answer_reaches_the_agents_next_claim(goal, local):
    goal("todo.ask", **goal.claim(goal.add()), text="Metres?")
    async with looking_at(local) as person:
        await person.enters("a", "yes, q0")
        await person.sees("Answered gate_2")
    (answer,) = goal("todo.claim", agent_id="ada")["answers"]
    assert (answer["note"], answer["operator_id"]) == ("yes, q0", "ann")


async def test_a_gate_is_rejected_and_then_approved(goal, local):
    goal("gate.create", text="Print?")
    async with looking_at(local) as person:
        await person.enters("n", "dear")
        await person.sees("rejected by ann: dear")
        await person.press("y")
        await person.sees("Approved gate_1")
    assert stored(goal, "gate_1")["status"] == "done"


async def test_a_sign_off_completes_work_that_waited_for_it(goal, local):
    held = goal.claim(goal.add(sign_offs=["Looks right", "Reads well"]))
    goal.refusal("todo.complete", **held)
    goal("todo.release", **held)
    async with looking_at(local) as person:
        await person.enters("s", "3")
        await person.sees("type one of these numbers: 1, 2")
        await person.enters("s", "2")
        await person.sees("signed off by ann: Reads well")
        await person.press("s")
        await person.sees("1/1 done")


async def test_a_users_todo_is_marked_done(goal, local):
    goal.add(role="user")
    async with looking_at(local) as person:
        await person.press("y")
        await person.sees("1/1 done")


async def test_assigning_says_whose_lease_ended(goal, local):
    held = goal.claim(goal.add())
    async with looking_at(local) as person:
        await person.enters("g", "bo")
        await person.sees("Ended the lease of ada")
        await person.sees("assigned to bo")
    assert goal.refusal("todo.renew", **held) == "lease_lost"


async def test_the_selection_goes_with_a_reprioritised_todo(goal, local):
    goal.add("First")
    goal.add("Second")
    async with looking_at(local) as person:
        await person.press("down", "0")
        await person.sees("todo_2 P0")
        assert person.text.index("Second") < person.text.index("First")
        assert person.selected == "todo_2"


async def test_a_finished_todo_is_reached_and_reopened(goal, local):
    goal.finish(goal.add())
    async with looking_at(local) as person:
        await person.press("f")
        await person.sees("done by ada")
        await person.press("down")
        await person.enters("o", "again")
        await person.sees("Ready 1")
    assert stored(goal, "todo_1")["note"] == "again"


async def test_cancelling_waits_for_enter(goal, local):
    goal.add()
    async with looking_at(local) as person:
        await person.press("c", "escape")
        assert stored(goal, "todo_1")["status"] == "open"
        await person.enters("c")
        await person.sees("Cancelled todo_1")
    assert stored(goal, "todo_1")["cancelled"]


async def test_a_refusal_is_a_sentence(goal, local):
    goal("gate.create", text="Print?")
    async with looking_at(local, operator_id="ada") as person:
        await person.press("y")
        await person.sees("Not done: ada is an agent, and no operator")


async def test_a_name_that_cannot_be_is_refused_on_the_screen(goal, local):
    goal.add()
    async with looking_at(local) as person:
        await person.enters("g", "a/b")
        await person.sees("Not done: ")
    assert goal("board")["ready"][0]["assigned_to"] is None


async def test_a_row_that_arrives_above_never_takes_the_key(goal, local):
    goal("gate.create", text="Print?")
    async with looking_at(local) as person:
        goal("todo.ask", **goal.claim(goal.add()), text="Delete it all?")
        await person.sees("Delete it all?")
        await person.press("y")
        await person.sees("Approved gate_1")
    assert stored(goal, "gate_3")["status"] == "open"


async def test_when_the_selected_row_goes_no_other_takes_the_key(goal, local):
    goal("gate.create", text="Print?")
    goal("gate.create", text="Delete it all?")
    async with looking_at(local) as person:
        goal("gate.decide", gate_id="gate_1", operator_id="eve", decision="approve")
        await person.sees("Needs you 1")
        await person.press("y")
        await person.sees("Nothing is selected")
        await person.press("down")
        assert person.selected == "gate_2"
    assert stored(goal, "gate_2")["status"] == "open"


async def test_an_answer_typed_at_the_wrong_row_is_never_taken_for_keys(goal, local):
    goal("gate.create", text="Delete it all?")
    goal.add(role="user")
    async with looking_at(local) as person:
        await person.press("down", "a", *"ky0")
        await person.sees("todo_2 is no open question or gate to answer")
        await person.press("enter")
        assert person.selected == "todo_2"
    assert stored(goal, "gate_1")["status"] == "open"


async def test_a_todo_that_changes_while_the_person_types_is_left_alone(goal, local):
    goal.add("Spare")
    async with looking_at(local) as person:
        await person.press("c")
        goal("todo.update", todo_id="todo_1", text="Vital")
        await person.sees("Vital")
        await person.press("enter")
        await person.sees("it changed while you were deciding")
    assert stored(goal, "todo_1")["status"] == "open"


async def test_the_detail_shows_evidence_and_history_as_they_come(goal, local):
    held = goal.claim(goal.add())
    async with looking_at(local) as person:
        await person.press("enter")
        await person.sees("claim (ada)")
        goal("evidence.add", **held, evidence=[{"summary": "CI is green"}])
        await person.sees("CI is green (ada, just now)")


async def test_a_lease_that_lapses_is_followed(goal, local):
    goal.claim(goal.add(), ttl_s=5)
    async with looking_at(local) as person:
        await person.sees("ada in project, just now")
        local.now += 5
        await person.sees("ada's lease ran out")


async def test_a_long_group_hides_no_other_and_a_search_reaches_its_end(goal, local):
    for number in range(1, 61):
        goal.add(f"Gauge {number}")
    goal.add("Print", depends_on=["todo_1"])
    async with looking_at(local, limit=40) as person:
        await person.press("pagedown", "pagedown", "pagedown", "pagedown", "up")
        assert person.selected == "todo_40"
        assert "20 more: / finds them" in person.text
        assert "after todo_1" in person.text
        await person.enters("slash", "gauge 60")
        await person.sees("Gauge 60")
        await person.press("escape")
        await person.sees("Ready 60")


async def test_users_text_stays_text_and_keeps_the_columns(goal, local):
    goal("goal.update", objective="[/]\x1b[2J")
    goal.add("[b]x[/nope] \x1b[31m\u202e\x9b", depends_on=[goal.add()])
    goal.add("潮汐表" * 40 + "\nsecond line", depends_on=["todo_1"])
    async with looking_at(local) as person:
        await person.press("tab")
        await person.sees("add")
        assert person.text.count(r"[b]x[/nope] \x1b[31m\u202e\x9b") == 2
        assert r"[/]\x1b[2J" in person.text
        rows = [line for line in person.lines if "P1" in line and "after todo_1" in line]
        assert len(rows) == 2
        assert len({cell_len(row.partition("after")[0]) for row in rows}) == 1


@pytest.mark.parametrize("size", [(30, 10), (60, 14), (200, 60)])
async def test_the_selected_row_is_in_view_at_any_size(goal, local, size):
    goal("gate.create", text="Print?", todo_ids=[goal.add()])
    goal.claim(goal.add())
    async with looking_at(local, size) as person:
        await person.press("end")
        assert person.selected == "todo_1"


async def test_an_outage_is_said_until_it_ends(goal, local, project):
    (project / "sub").mkdir()
    async with looking_at(local, project=str(project / "sub")) as person:
        (project / "sub").rmdir()
        await person.sees("Out of date, and trying again: There is no folder")
        (project / "sub").mkdir()
        goal.add("Back")
        await person.sees("Back")
        assert "Out of date" not in person.text


async def test_the_detail_shows_the_plans_note_beside_a_later_one(goal, local, project):
    (project / "plan.md").write_text("- [ ] Print\n  - Use thick paper.\n")
    goal("plan.load", path="plan.md")
    goal("todo.release", **goal.claim(), note="Out of ink")
    async with looking_at(local) as person:
        await person.sees("Out of ink")
        await person.sees("Use thick paper.")


async def test_a_person_under_an_agents_name_is_told_the_way_out(goal, local):
    goal("gate.create", text="May we?")
    async with looking_at(local, operator_id="ada") as person:
        await person.press("y")
        await person.sees("--operator-id")


async def test_one_key_shows_the_diff_and_another_accepts_unmerged_work(goal, local, repo):
    held = goal.claim(goal.add())
    repo.write("app/code.py", "better\n")
    goal("todo.complete", **held)
    async with looking_at(local, size=(80, 40)) as person:
        await person.sees("To merge 1")
        await person.sees("Changed   app/code.py")
        await person.press("d")
        await person.sees("+better")
        await person.press("escape")
        await person.enters("y")
        await person.waits_until(lambda: "To merge" not in person.text)


async def test_one_key_frees_a_todo_whose_lease_ran_out(goal, local):
    goal.claim(goal.add(), ttl_s=10)
    local.now += 10
    async with looking_at(local) as person:
        await person.press("r")
        await person.sees("Ready 1")

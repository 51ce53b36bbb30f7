"""The examples of the method reference: calls that really run, each family's in a fresh project.

The first `show` of a method is its example. The clock stands still, and whatever else differs from
run to run is replaced by a stand-in of the same shape, so the pages change only when a reply does.
"""

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Callable
from contextlib import chdir, closing
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import msgspec

from lifeloop.config import Settings
from lifeloop.core.context import Context
from lifeloop.project.git import ask_git
from lifeloop.routing import find_route, invoke

NOW_EPOCH_S = 1_780_000_000
SHOWN_HOME = "/home/ann"
SHOWN_PID = 4242
SESSION = "sess_00000000000000a1"
_ID = re.compile(r'(?<=["_-])[0-9a-f]{16,}(?=")|(?<="resp_)[\w-]{16,}')


class Example(NamedTuple):
    params: dict[str, Any]
    result: dict[str, Any]


class Story:
    """Makes calls one after another, and keeps those that are to be shown."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.examples: dict[str, Example] = {}

    def call(self, method: str, /, **params: Any) -> Any:
        route = find_route(method)
        request = route.method.decode(json.dumps(params).encode())
        return json.loads(msgspec.json.encode(invoke(self.context, route, request)))

    def show(self, method: str, /, **params: Any) -> Any:
        result = self.call(method, **params)
        self.examples.setdefault(method, Example(params, result))
        return result


def _continuation(story: Story) -> None:
    entry = {"thread": "chat-7", "key": "draft"}
    story.show("continuation.put", **entry, blob="aGk=", client_id="editor", ttl_s=600)
    story.show("continuation.get", **entry)
    story.show("continuation.stat", **entry)
    story.show("continuation.list", thread="chat-7")
    story.show("continuation.append", thread="chat-7", prefix="turn.", blob="aGk=")
    story.show("continuation.drop_range", thread="chat-7", prefix="turn.", keep_last=0)
    story.show("continuation.threads")
    story.call("continuation.put", thread="chat-7", key="expired", blob="aGk=", ttl_s=0)
    story.show("continuation.gc")
    story.call("continuation.put", thread="chat-7", key="cursor", blob="aGk=")
    story.show("continuation.drop", **entry)
    story.show("continuation.drop_thread", thread="chat-7")


def _log_a_passing_test() -> None:
    call = {"id": "call_1", "name": "Bash", "input": {"command": "make test"}}
    events = [
        {"kind": "tool_use", "payload": call},
        {"kind": "tool_result", "payload": {"toolUseId": "call_1", "content": "3 passed"}},
    ]
    log = Path(f".crewhaus/sessions/{SESSION}.jsonl")
    log.parent.mkdir(parents=True)
    log.write_text("".join(f"{json.dumps(event)}\n" for event in events))


def _notebook(story: Story) -> None:
    show, plan = story.show, {"plan_id": "plan-0001"}
    evidence = [{"session_id": SESSION, "match": "make test"}]
    show("notebook.focus.set", body="Ship the CSV export")
    show("notebook.requirement.add", text="Never touch billing")
    show("notebook.requirement.update", requirement_id="REQ-001", status="confirmed")
    show("notebook.requirement.list")
    show("notebook.plan.create", title="CSV export", steps=["Write the exporter"])
    show("notebook.step.add", **plan, text="Tests pass", command="make test")
    show("notebook.step.update", **plan, step=1, status="in_progress")
    show("notebook.plan.activate", **plan)
    show("notebook.plan.get")
    show("notebook.goal.create", title="Export every table", target=12, unit="tables")
    show("notebook.goal.update", goal_id="goal-0001", current=12)
    show("notebook.show")
    show("notebook.handoff")
    _log_a_passing_test()
    show("notebook.evidence", session_id=SESSION)
    show("notebook.step.prove", **plan, step=2, evidence=evidence)
    show("notebook.goal.prove", goal_id="goal-0001", evidence=evidence)
    show("notebook.clear", part="goals")
    snapshot = show("notebook.trash.list")["snapshots"][0]
    show("notebook.trash.restore", snapshot_id=snapshot["snapshot_id"])
    show("notebook.trash.purge")


def _work_of_agents(story: Story) -> None:
    show = story.show
    show("work.goal.create", goal_id="tides", objective="Publish the tide tables")
    show("work.goal.update", workbench="TIDES.md")
    show("work.goal.get")
    show("work.goal.list")
    show("work.agent.register", agent_id="ada")
    story.call("work.agent.register", agent_id="bo")
    show("work.todo.add", text="Parse the readings", operation_id="add-parse")
    show("work.receipt.get", operation_id="add-parse")
    show("work.todo.get", todo_id="todo_1")
    show("work.todo.list")
    show("work.todo.ready")
    show("work.board")
    story.call("work.todo.add", text="Print the tables", depends_on=["todo_1"])
    show("work.graph")
    show("work.todo.update", todo_id="todo_1", sign_offs=["The datum is right"])
    lease = show("work.todo.claim", agent_id="ada")["lease"]
    held = {"agent_id": "ada", "todo_id": "todo_1", "lease": lease}
    show("work.todo.renew", **held)
    revision = show("work.status")["revision"]
    show("work.agent.view", agent_id="ada")

    turn_id = show("work.turn.begin", **held, phases=["upload"])["turn_id"]
    show("work.freshness", revision=revision)
    phase = {"turn_id": turn_id, "lease": lease, "phase": "upload"}
    show("work.turn.intend", **phase, intent={"file": "readings.csv"})
    show("work.turn.recover", turn_id=turn_id)
    show("work.turn.checkpoint", **phase, result={"rows": 8760})
    show("work.turn.spend", turn_id=turn_id)
    run_id = show("work.run.add", agent_id="ada", summary="Parsed a year of readings")["run_id"]
    show("work.run.reward", run_id=run_id, operator_id="ann", rating="positive")
    show("work.run.list")
    turn_id = story.call("work.turn.begin", **held, phases=["notify"])["turn_id"]
    story.call("work.turn.intend", turn_id=turn_id, lease=lease, phase="notify")
    show("work.turn.end", turn_id=turn_id)
    show("work.turn.read_back", **held, turn_id=turn_id, happened=False)

    added = show("work.evidence.add", **held, evidence=[{"summary": "CI is green"}])
    seen = {"evidence_id": added["evidence_ids"][0]}
    show("work.evidence.observe", agent_id="ada", **seen, summary="Still green", confirms=True)
    show("work.evidence.check", **seen)
    show("work.review", todo_id="todo_1")
    show("work.todo.sign_off", todo_id="todo_1", operator_id="ann")
    show("work.todo.complete", **held)
    show("work.todo.history", todo_id="todo_1", limit=1)
    show("work.event.list", limit=1)
    show("work.workbench")


def _work_of_operators(story: Story) -> None:
    show = story.show
    Path("PLAN.md").write_text("# Tides\n\n- [ ] Print the tables\n")
    show("work.plan.load", path="PLAN.md")
    todo = {"todo_id": "todo_1"}

    def claim() -> dict[str, str]:
        lease = story.call("work.todo.claim", agent_id="ada")["lease"]
        return {"agent_id": "ada", **todo, "lease": lease}

    show("work.todo.release", **claim(), note="The printer is out of paper")
    gate_id = show("work.todo.ask", **claim(), text="Metres or feet?")["gate_id"]
    show("work.gate.decide", gate_id=gate_id, operator_id="ann", decision="approve", note="Metres")
    show("work.todo.hand_over", **claim(), to_agent_id="bo", note="Only the cover is left")
    show("work.todo.cancel", **todo)
    show("work.todo.reopen", **todo, note="We need them after all")
    show("work.todo.assign", **todo, agent_id="ada")
    better = story.call("work.todo.add", text="Publish the tables online")["todo_id"]
    show("work.todo.supersede", **todo, by_todo_id=better)
    show("work.gate.create", text="May we publish?", todo_ids=[better])
    show("work.goal.close")
    show("work.goal.reopen", goal_id="tides")
    story.call("work.goal.close")
    show("work.goal.archive", goal_id="tides", path="tides.tar")


def _work_in_git(story: Story) -> None:
    ask_git(".", "init", "-q")
    Path("PLAN.md").write_text("# Tides\n\n- [ ] Record the readings\n")
    story.call("work.plan.load", path="PLAN.md")
    todo = {"todo_id": "todo_1"}
    story.call("work.todo.claim", agent_id="ada")
    story.show("work.todo.free", **todo, operator_id="ann")
    lease = story.call("work.todo.claim", agent_id="bo")["lease"]
    Path("readings.csv").write_text("06:12,4.1\n")
    story.call("work.todo.complete", **todo, agent_id="bo", lease=lease)
    story.show("work.todo.diff", **todo)
    story.show("work.todo.accept", **todo, operator_id="ann")


def _work_in_markdown(story: Story) -> None:
    Path("STATE.md").write_text(
        "---\nstatus: active\n---\n## Next Action\n## User Todo\n## Agent Todo\n\n"
        "- [ ] [P0] Parse the readings\n  <!-- loopx:todo todo_id=todo_a -->\n"
    )
    story.show("work.markdown.read", path="STATE.md")
    story.call("work.goal.create", goal_id="tides", objective="Tides", markdown="STATE.md")
    plan_sha256 = story.show("work.cutover.preview")["plan_sha256"]
    story.show("work.cutover.apply", plan_sha256=plan_sha256)


def _chain(story: Story) -> None:
    show, scope = story.show, {"principal_id": "ann"}
    said, answer = {"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}

    def reserve() -> dict[str, Any]:
        return {"scope": scope, "response_id": show("chain.reserve", scope=scope)["response_id"]}

    first = reserve()
    show("chain.commit", **first, input_items=[said], output_items=[answer])
    show("chain.get", **first)
    show("chain.materialize", **first, new_input=[{"role": "user", "content": "Bye"}])
    request = {"previous_response_id": first["response_id"], "input": "Bye"}
    show("chain.resolve", scope=scope, request=request)
    events = [{"type": "response.output_item.done", "item": answer}, {"type": "response.completed"}]
    show("chain.record", **reserve(), input_items=[said], events=events)
    show("chain.release", **reserve())
    show("chain.list")
    show("chain.delete", **first)
    show("chain.purge", scope=scope)
    show("chain.close", scope=scope | {"connection_id": "socket-1"})


def _write_a_log() -> None:
    message = {"role": "user", "content": "Why is the tide table empty?"}
    row = {"type": "user", "uuid": "u1", "sessionId": "s0", "cwd": os.getcwd(), "message": message}
    log = Path(".claude/projects/tides/s0.jsonl")
    log.parent.mkdir(parents=True)
    log.write_text(json.dumps(row))


def _journal(story: Story) -> None:
    said = {"kind": "prompt", "text": "Add a CSV export. Never touch billing.", "key": "m1"}
    story.show("journal.record", session_id="s1", entries=[said])
    story.show("journal.list")
    story.show("journal.sessions")
    story.show("recall", words="billing")
    story.show("journal.pin", text="Give heights in metres")
    story.show("journal.unpin", text="Give heights in metres")
    with patch.dict(os.environ, clear=True, HOME=os.getcwd()):  # So that no real log is read.
        _write_a_log()
        story.show("journal.import")
    story.show("journal.forget", session_id="s1")


def _general(story: Story) -> None:
    story.call("continuation.put", thread="chat-7", key="draft", blob="aGk=")
    story.show("check")
    story.show("export", path="backup.tar")
    story.call("continuation.drop", thread="chat-7", key="draft")
    story.show("import", path="backup.tar")
    Path(story.context.settings.state_dir, "continuation/chat-7/draft").write_text("damaged")
    story.show("repair", path="backup.tar")
    story.call("notebook.requirement.add", text="Never touch billing")
    story.call("notebook.plan.create", title="CSV export", steps=["Write the exporter"])
    story.show("resume")
    old = Path("../old-tides").resolve()
    old.mkdir()
    story.call("work.goal.create", goal_id="csv", objective="Export CSV", project=str(old))
    story.show("adopt", path=str(old))
    story.show("sidecar.info")["pid"] = SHOWN_PID
    story.show("rpc.discover")


def _stand_in(random_text: str, number: int) -> str:
    return (hashlib.sha256(b"%d" % number).hexdigest() * 2)[: len(random_text)]


def _as_json(tell: Callable[[Story], None]) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch).resolve()
        project = home / "tides"
        (project / ".crewhaus").mkdir(parents=True)  # So that no folder above is the project.
        settings = Settings(str(home / ".local/state/lifeloop"))
        with chdir(project), closing(Context(settings, lambda: NOW_EPOCH_S)) as context:
            context.long_lived = True
            story = Story(context)
            tell(story)
    return json.dumps(story.examples).replace(str(home), SHOWN_HOME)


def _examples_of(tell: Callable[[Story], None]) -> dict[str, Example]:
    # A second run tells the random ids from the digests that are always the same.
    text, again = _as_json(tell), _as_json(tell)
    random_texts = dict.fromkeys(found for found in _ID.findall(text) if found not in again)
    for number, random_text in enumerate(random_texts):
        text = text.replace(random_text, _stand_in(random_text, number))
    return {method: Example(*pair) for method, pair in json.loads(text).items()}


def run_examples() -> dict[str, Example]:
    """Each method's example, by its name."""
    stories = (
        _continuation,
        _notebook,
        _work_of_agents,
        _work_of_operators,
        _work_in_git,
        _work_in_markdown,
        _chain,
        _journal,
        _general,
    )
    return {method: example for tell in stories for method, example in _examples_of(tell).items()}

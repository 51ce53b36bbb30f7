import hashlib
import json
import os
import subprocess

import pytest

from lifeloop.formats.javascript import stringify
from support.doors import Refused, cli
from support.logs import (
    CHILD,
    SESSION,
    claude,
    codex,
    codex_session,
    native,
    native_child,
    native_log,
    write_log,
)
from support.needs import program, sample


@pytest.fixture
def prove(local):
    """The proof of a new step, or the verdict that refuses it."""
    local.call("notebook.plan.create", title="p")

    def prove(transcript=None, command=None, **reference):
        step = local.call("notebook.step.add", plan_id="plan-0001", text="s", command=command)
        cited = {"step": len(step["steps"]), "evidence": [{"transcript": transcript, **reference}]}
        try:
            plan = local.call("notebook.step.prove", plan_id="plan-0001", **cited)
        except Refused as refused:
            return refused.envelope["verdict"]
        return plan["steps"][-1]["proofs"][0]

    return prove


def test_the_typescript_packages_verdicts_and_proofs(local, prove):
    expected = json.loads(sample("crewhaus/expected.json").read_text())["resolveEvidence"]
    os.symlink(sample("crewhaus/.crewhaus/sessions"), ".crewhaus/sessions")
    for result in expected["results"]:
        ref = result["ref"]
        proof = prove(tool_use_id=ref["toolUseId"], session_id=ref["sessionId"])
        if result["verdict"] == "verified":
            assert list(proof.values())[:5] == list(result["proof"].values())[:5]
        else:
            assert proof == result["verdict"]


def test_the_sample_transcripts(local, prove):
    demo = sample("transcripts/demo.jsonl")
    assert prove(demo, tool_use_id="t11")["result_digest"] == "$ npm test → 54 tests passed."
    assert prove(demo, tool_use_id="a1t1")["tool_name"] == "Grep"
    assert prove(demo, tool_use_id="toolu_demo05") == "missing"
    assert prove(sample("transcripts/claude-shapes.jsonl"), match="ls")["command"] == "ls"
    rollout = sample("transcripts/codex-shapes.jsonl")
    calls = local.call("notebook.evidence", transcript=rollout)["calls"]
    outcomes = {call["tool_use_id"]: call["outcome"] for call in calls}
    assert [outcomes[f"call-{n}"] for n in (1, 2, 5, 6)] == ["unknown"] * 2 + ["succeeded"] * 2


@pytest.mark.parametrize(
    ("call", "verdict"),
    [
        (claude("c", "make", failed=True), "error_result"),
        (claude("c", "make", details={"interrupted": True}), "error_result"),
        (claude("c", "grep x", details={"returnCodeInterpretation": "No matches"}), "error_result"),
        (claude("c", "make", run_in_background=True), "missing"),
        (claude("c", "make", details={"backgroundTaskId": "b1"}), "missing"),
        (claude("c", "make", output="Command running in background with ID: b1"), "missing"),
        (claude("c", "make")[:1], "missing"),
        (codex("c", "make", 2), "error_result"),
        (codex("c", "make", 2, old=True), "error_result"),
        (codex("c", "make", None), "missing"),
        (codex("c", "make", old=True)[::2], "missing"),
    ],
)
def test_a_command_counts_only_if_it_is_known_to_have_exited_zero(prove, call, verdict):
    assert prove(write_log("log.jsonl", call), tool_use_id="c") == verdict


def test_a_codex_scripts_own_completion_proves_nothing(prove):
    log = write_log("log.jsonl", codex_session("main"), codex("c", "make"))
    assert prove(log, tool_use_id="script-c") == "missing"
    assert prove(log, tool_use_id="c")["session_id"] == "main"


@pytest.mark.parametrize("call", [native, claude, codex])
def test_match_takes_the_latest_finished_call_and_no_older_success(prove, call):
    first, second = call("first", "make test"), call("second", "make test -k x", 1)
    assert prove(write_log("a.jsonl", first, second), match="make test") == "error_result"
    log = write_log(
        "b.jsonl",
        second,
        first,
        call("ours", "lifeloop notebook step prove --match 'make test'", 1),
        call("echo", "echo make test", 1),
        call("abandoned long ago", "make test")[:1],
    )
    assert prove(log, match="make test")["tool_use_id"] == "first"
    assert prove(log, match="lifeloop") == "missing"
    chained = call("chained", "make test && lifeloop notebook show", 1)
    assert prove(write_log("c.jsonl", first, chained), match="make test") == "error_result"


def test_results_may_come_in_any_order(prove):
    (use_a, end_a), (use_b, end_b) = claude("a", "make a"), claude("b", "make b", failed=True)
    log = write_log("log.jsonl", [end_b, use_a, use_b, end_a])
    assert prove(log, match="make")["tool_use_id"] == "a"
    assert prove(log, match="make b") == prove(log, tool_use_id="b") == "error_result"


@pytest.mark.parametrize(
    "call",
    [
        claude("c", "echo make test"),
        claude("c", "make test", name="mcp__notes__save"),
    ],
)
def test_a_steps_command_admits_no_other_call(prove, call):
    log = write_log("log.jsonl", claude("real", "make test"), call)
    assert prove(log, "make test", tool_use_id="c") == "wrong_command"
    assert prove(log, "make test", tool_use_id="real")["command"] == "make test"


@pytest.mark.parametrize("place", ["main/subagents/deep/agent-1.jsonl", "agent-1.jsonl"])
def test_a_claude_sub_agents_later_failure_counts(prove, place):
    log = write_log("main.jsonl", claude("parent", "make test", at=1))
    write_log(place, claude("child", "make test", failed=True, at=2), claude("fine", "ls"))
    stranger = [record | {"sessionId": "other"} for record in claude("theirs", "ls")]
    write_log("agent-2.jsonl", stranger)
    assert prove(log, match="make") == "error_result"
    assert prove(log, tool_use_id="fine")["session_id"] == "main"
    assert prove(log, tool_use_id="theirs") == "missing"


def test_a_codex_sub_agents_copy_of_history_is_not_a_new_success(prove):
    passed = codex("passed", "make test", at=1)
    log = write_log(
        "2026/01/01/rollout-a.jsonl",
        codex_session("a"),
        passed,
        codex("broke", "make test", 1, at=3),
    )
    child = codex_session("b", parent_thread_id="a", subagent_history_start_ordinal=4)
    write_log(
        "2026/01/02/rollout-b.jsonl", child, codex("passed", "make test", at=9), codex("own", "ls")
    )
    assert prove(log, match="make") == "error_result"
    assert prove(log, match="ls")["session_id"] == "b"


def test_a_childs_proof_pins_its_parent_and_cycles_end(prove, project):
    native_log(native_child(CHILD))
    native_log(native_child(SESSION), native("c", "ls"), session=CHILD)
    assert prove(session_id=SESSION, tool_use_id="absent") == "missing"
    assert prove(session_id=SESSION, tool_use_id="c")["session_id"] == CHILD
    assert json.loads((project / ".crewhaus/retention.json").read_text())["pins"] == [
        CHILD,
        SESSION,
    ]


def test_children_are_followed_to_depth_eight(prove):
    sessions = [f"sess_{depth:016x}" for depth in range(11)]
    for depth in range(10):
        native_log(
            native(f"c{depth}", "ls"), native_child(sessions[depth + 1]), session=sessions[depth]
        )
    assert prove(session_id=sessions[0], tool_use_id="c8")["session_id"] == sessions[8]
    assert prove(session_id=sessions[0], tool_use_id="c9") == "missing"


def test_a_bom_crlf_half_an_emoji_a_huge_line_and_a_torn_end_are_all_readable(prove):
    log = native_log(native("c", "echo \ud83d", output="x" * 238 + "😀😀 \ud83d"))
    lines = log.read_bytes().replace(b"\n", b"\r\n\r\n").splitlines(True)
    huge = b'{"a":"' + b"x" * 2**24 + b"x" * 2**17 + b'"}\n'
    log.write_bytes(b"".join([b"\xef\xbb\xbf", lines[0], huge, *lines[1:], b'{"ts":3,"ki']))
    proof = prove(session_id=SESSION, tool_use_id="c")
    assert proof["result_digest"] == "x" * 238 + "…"
    assert proof["input_hash"][7:] == hashlib.sha256(rb'{"command":"echo \ud83d"}').hexdigest()


def test_a_pipe_is_no_log(prove):
    os.mkfifo("pipe")
    assert prove("pipe", match="x") == "missing"


def test_the_list_of_calls_is_newest_first_and_says_when_it_is_cut(local):
    log = write_log(
        "log.jsonl", *(claude(f"c{n}", f"run {n}", failed=n == 4, at=n) for n in range(5))
    )
    listed = local.call("notebook.evidence", transcript=log, limit=2)
    rows = [(call["command"], call["outcome"]) for call in listed["calls"]]
    assert (rows, listed["truncated"]) == ([("run 4", "failed"), ("run 3", "succeeded")], True)


def test_inputs_are_hashed_as_node_writes_them():
    text = r"""{"b": [1.0, -0.0, 1e-07, 1e16, 1e21, 0.000001, 12345678901234567890123, 1.5e300],
        "10": "é\ud83d\u2028\u007f\u0001", "2": {"01": null, "4294967295": true, "0": 1e999}}"""
    script = "process.stdout.write(JSON.stringify(JSON.parse(process.argv[1])))"
    expected = subprocess.check_output([program("node"), "-e", script, text]).decode()
    assert stringify(json.loads(text, parse_int=float)) == expected


def test_only_a_shell_is_unwrapped_and_a_failed_status_needs_no_exit_code(prove):
    echoed, killed = codex("echoed", "make test"), codex("killed", "make", None)
    echoed[1]["payload"]["item"]["command"][0] = "echo"
    killed[1]["payload"]["item"]["status"] = "failed"
    log = write_log("log.jsonl", codex("fine", "make"), echoed, killed)
    assert prove(log, "make test", tool_use_id="echoed") == "wrong_command"
    assert prove(log, match="make") == "error_result"


def test_with_no_call_cited_a_step_takes_the_latest_of_its_command(local):
    local.call("notebook.plan.create", title="p", steps=["Names none"])
    local.call("notebook.step.add", text="Names one", command="test -e a && test -e b")
    assert local.refusal("notebook.step.prove", step=1)["field"] == "evidence"
    assert local.refusal("notebook.step.prove", step=2)["verdict"] == "missing"
    subprocess.run(["touch", "a", "b"], check=True)
    cli("run", "--", "bash", "-c", "test -e a && test -e b")
    assert cli("notebook", "step", "prove", 2, "--field", "steps.1.status").stdout == b"proven\n"

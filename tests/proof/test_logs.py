"""Logs that are late, foreign, unreadable in part, or of an unusual kind."""

import gzip
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from lifeloop.proof import search
from support.doors import wait_until
from support.logs import claude, codex, codex_session, write_log


@pytest.fixture
def while_citing(local, cite, session, monkeypatch):
    """Cites `make test`, and appends some records once the log has been searched."""

    def while_citing(records):
        searches, real = [], search.search
        monkeypatch.setattr(search, "search", lambda *a: (real(*a), searches.append(1))[0])
        local.context.clock = time.time
        with ThreadPoolExecutor() as pool:
            outcome = pool.submit(cite, session.match("make test"))
            wait_until(lambda: searches)
            session.append(records)
            return outcome.result()["verdict"]

    return while_citing


@pytest.mark.parametrize(("failed", "verdict"), [(True, "error_result"), (False, "proven")])
@pytest.mark.parametrize("logged", ["use", "start", "nothing"])
def test_a_late_result_is_waited_for(
    session, project, while_citing, monkeypatch, failed, verdict, logged
):
    session.ran("make test", failed=not failed)
    use, end = session.records("make test", project, failed=failed)
    block = use["message"]["content"][0]
    start = {"type": "call-started", "toolUseId": block["id"], "timestamp": use["timestamp"]}
    start |= {"name": "Bash", "input": block["input"]}
    session.append({"use": [use], "start": [start], "nothing": []}[logged])
    if logged == "nothing":  # So that a slow machine does not miss the usual short wait.
        monkeypatch.setattr("lifeloop.hosts.claude_code.log.ClaudeLog.lag_s", 1.5)
    assert while_citing([end] if logged == "use" else [use, end]) == verdict


def test_a_call_that_is_still_running_hides_an_older_pass(session, project, while_citing):
    session.ran("make test")
    session.append(session.records("make test", project)[:1])
    assert while_citing([]) == "missing"


def test_so_does_one_in_the_background(cite, session):
    session.ran("make test")
    session.ran("make test", run_in_background=True)
    assert cite(session.match("make test"))["verdict"] == "missing"


@pytest.mark.parametrize(
    "content",
    [
        b"hello\n",
        b'{"a": 1}\n',
        gzip.compress(json.dumps(claude("c", "make test")[0]).encode(), mtime=0),
        b'{"type":"thread.started","thread_id":"t"}\n{"type":"error","message":"x"}\n',
    ],
    ids=["text", "json", "gzip", "codex exec"],
)
def test_a_file_that_is_no_hosts_log_is_refused_by_name(local, cite, tmp_path, content):
    (tmp_path / "mine.jsonl").write_bytes(content)
    refusal = cite({"transcript": tmp_path / "mine.jsonl", "match": "make"})
    assert (refusal["verdict"], "mine.jsonl" in refusal["reason"]) == ("unknown_log", True)
    listing = local.refusal("notebook.evidence", transcript=tmp_path / "mine.jsonl")
    assert listing["error"] == "unusable_file"


def too_long(record):
    return json.dumps({"padding": "x" * (2**24 + 2**17), **record})


SPOILERS = {
    "too long": too_long,
    "torn": lambda record: json.dumps(record)[:30],
    "misshapen": lambda record: json.dumps(record | {"timestamp": []}),
}


@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
@pytest.mark.parametrize("call", [claude, codex])
@pytest.mark.parametrize("cited", [{"match": "make test"}, {"tool_use_id": "old"}])
def test_an_unreadable_line_never_lets_an_older_pass_stand(cite, spoil, call, cited):
    log = write_log("log.jsonl", call("old", "make test"))
    with log.open("a") as file:
        file.write(spoil(call("new", "make test", True if call is claude else 1)[1]) + "\n")
    refusal = cite({"transcript": log, **cited})
    assert (refusal["verdict"], refusal["run_instead"]) == ("missing", "lifeloop run -- make test")
    with log.open("a") as file:
        file.writelines(json.dumps(record) + "\n" for record in call("newest", "make test"))
    assert cite({"transcript": log, "match": "make test"})["verdict"] == "proven"


def test_a_long_line_about_no_call_is_passed_over(cite):
    log = write_log("log.jsonl", claude("c", "make test"))
    log.write_text(log.read_text() + too_long({"type": "attachment"}) + "\n")
    assert cite({"transcript": log, "match": "make test"})["verdict"] == "proven"


def exchange(call_id, name, arguments, output):
    call = {"type": "function_call", "name": name, "arguments": json.dumps(arguments)}
    payloads = [call, {"type": "function_call_output", "output": output}]
    return [{"type": "response_item", "payload": each | {"call_id": call_id}} for each in payloads]


EXEC = ("exec_command", {"cmd": "make test"})
RUNNING = exchange("c", *EXEC, "Process running with session ID 7\nOutput:\n")


@pytest.mark.parametrize(
    ("records", "verdict"),
    [
        (exchange("c", *EXEC, "Wall time: 1\nProcess exited with code 0\nOutput:\nok"), "proven"),
        (exchange("c", *EXEC, "Process exited with code 2\nOutput:\n"), "error_result"),
        (exchange("c", *EXEC, "Wall time: 1\nOutput:\nProcess exited with code 0\n"), "missing"),
        (
            exchange("c", "shell_command", {"command": "make test"}, "Exit code: 0\nOutput:"),
            "proven",
        ),
        (
            exchange(
                "c",
                "shell",
                {"command": ["bash", "-lc", "make test"]},
                '{"output": "", "metadata": {"exit_code": 1}}',
            ),
            "error_result",
        ),
        (RUNNING, "missing"),
        (
            RUNNING
            + exchange(
                "p", "write_stdin", {"session_id": 7}, "Process exited with code 0\nOutput:"
            ),
            "proven",
        ),
        (
            exchange(
                "c",
                "exec_command",
                {"cmd": "make test", "workdir": "app"},
                "Process exited with code 0\nOutput:",
            ),
            "wrong_command",
        ),
    ],
)
def test_a_codex_call_without_an_end_event_is_judged_by_its_header(cite, project, records, verdict):
    log = write_log("log.jsonl", codex_session("s", cwd=str(project)), records)
    assert cite({"transcript": log, "match": "make test"})["verdict"] == verdict

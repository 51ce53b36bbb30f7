import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from lifeloop.routing import all_routes
from lifeloop_conformance.doors import Cli, Sidecar
from lifeloop_conformance.fixtures import SHIPPED, load_suites
from lifeloop_conformance.main import main
from support.doors import LIFELOOP
from support.envelopes import check_envelope

SUITES = dict(load_suites(SHIPPED))


def conformance(*arguments):
    command = [Path(LIFELOOP).with_name("lifeloop-conformance"), *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def checking_errors(call):
    def checked(door, method, params):
        outcome = call(door, method, params)
        if outcome.kind == "error":
            check_envelope(method, outcome.value)
        return outcome

    return checked


@pytest.mark.parametrize("suite", SUITES)
def test_we_conform_and_every_error_is_as_declared(suite, monkeypatch, capsys):
    for door in (Cli, Sidecar):
        monkeypatch.setattr(door, "call", checking_errors(door.call))
    monkeypatch.setattr(sys, "argv", ["conformance", "--match", f"{suite}/", "--", LIFELOOP])
    assert main() == 0, capsys.readouterr().out


def test_every_method_has_a_fixture():
    called = {step.call for suite in SUITES.values() for case in suite.cases for step in case.steps}
    assert {route.method.name for route in all_routes()} - called == set()


def test_it_fails_when_nothing_ran():
    done = conformance("--match", "no such case", "--", LIFELOOP)
    assert (done.returncode, done.stdout) == (1, "No case ran: that fails.\n")


def test_a_hung_implementation_fails_at_the_deadline():
    hang = [sys.executable, "-c", "import time; time.sleep(999)"]
    done = conformance("--match", "wire/round", "--timeout-s", "0.2", "--", *hang)
    assert done.stdout.endswith("0 passed, 3 failed\n")


def test_a_sidecar_that_ends_shows_its_status_and_stderr():
    dying = [sys.executable, "-c", "raise SystemExit('no such command')"]
    done = conformance("--match", "wire/round", "--door", "lines", "--", *dying)
    assert "exit:     1\n" in done.stdout
    assert "stderr:   no such command" in done.stdout


def test_a_mistyped_folder_of_fixtures_is_named():
    done = conformance("--fixtures", "nowhere", "--", LIFELOOP)
    assert (done.returncode, "nowhere is not a folder" in done.stderr) == (2, True)


def test_a_mistyped_fixture_is_an_error_and_not_a_pass(tmp_path):
    case = {"name": "typo", "steps": [{"call": "sidecar.info", "reslut": {}}]}
    suite = {"about": "", "origin": "extension", "cases": [case]}
    (tmp_path / "typo.json").write_text(json.dumps(suite))
    done = conformance("--fixtures", tmp_path, "--", LIFELOOP)
    assert (done.returncode, "reslut" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("door", "shown"),
    [
        ("cli", r"put --thread 'a b' --key $'k\n', with stdin " + '"hi"'),
        ("lines", r'"params": {"thread": "a b", "key": "k\n", "blob": "aGk="}}'),
    ],
)
def test_a_failure_shows_its_request_as_text_and_as_junit(tmp_path, door, shown):
    params = {"thread": "a b", "key": "k\n", "blob": "aGk="}
    put = {"call": "continuation.put", "params": params, "result": "<any>"}
    cases = [
        {"name": "<wrong> \x1b", "steps": [{"together": [put]}]},
        {"name": "right", "steps": [{"restart": True}]},
    ]
    suite = {"about": "", "origin": "extension", "cases": cases}
    (tmp_path / "mine.json").write_text(json.dumps(suite))
    report = tmp_path / "reports/junit.xml"
    done = conformance("--fixtures", tmp_path, "--door", door, "--junit", report, "--", LIFELOOP)
    assert done.returncode == 1
    assert shown in done.stdout
    suite = ElementTree.parse(report).find("testsuite")
    assert [suite.get(name) for name in ("name", "tests", "failures")] == ["mine", "2", "1"]
    wrong, right = suite
    assert wrong.get("name") == rf"<wrong> \x1b [{door}]"
    assert shown in wrong.find("failure").text
    assert "invalid_identifier" in wrong.find("failure").get("message")
    assert right.find("failure") is None


def test_list_names_the_chosen_cases_and_needs_no_program():
    name = "continuation_wire/round trip [cli]"
    done = conformance("--list", "--match", name, "--", "no-such-program")
    assert (done.returncode, done.stdout) == (0, f"{name}\n")

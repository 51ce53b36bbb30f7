"""A line proves a command when that command ran, and the line's success implies its success."""

import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from lifeloop.project.locate import find_project
from lifeloop.proof.commands import Fit, fit
from lifeloop.shell.call import Call
from support.doors import LIFELOOP
from support.logs import claude, write_log
from support.needs import program

PROVES = [
    "cat > notes <<'EOF'\n  not EOF\r\nEOF\nmake test",
    "cat > notes <<-EOF\n\tword\n\tEOF\nmake \\\n  test",
    "make   'test'",
    'm\\ake "te"st # all of them',
    "make \\\n  test",
    "make test 2>&1",
    "make > out.txt test",
    "make test < /dev/null &> /dev/null",
    "cd {top} && make test",
    "cd {top}; make test",
    "cd {top} || exit 1\nmake test",
    "cd app && cd .. && make test",
    'cd app && cd "$(git rev-parse --show-toplevel)" && make test',
    "(cd app && make lint) && make test",
    "make lint && make test && echo ok",
    "make lint || true; make test",
    "(source .venv/bin/activate && make test)",
    "{{ make test; }} 2>&1",
    "timeout -k 5 60s make test",
    "time make test",
    "time (make test)",
    "CI=1 NO_COLOR=1 make test",
    "export CI=true && env LC_ALL=C make test",
    "set -o pipefail; make test | tail -5",
    "set -euo pipefail && make test 2>&1 | tee out.log | tail",
    "bash -o pipefail -c 'make test | tail'",
    "sh -c 'make test'",
    "yes | make test",
    "make test || exit 1",
    "make test || exit $?",
    "make test || {{ echo failed >&2; exit 1; }}",
    "make test || (echo failed && false)",
    'cd "$PWD" && make test',
    "cd app && cd `git rev-parse --show-toplevel` && make test",
    "exec 2>&1; hash -r; make test",
    "make test || make lint && make test",
    "cat > a.txt <<EOF && make test\nhello\nEOF",
]
MASKS = [
    "make test (",
    # Bash reads each of these otherwise than its grammar does.
    "cat > notes <<'EOF'\n  EOF\nmake test",
    "cat > notes <<EOF\nEOF \nmake test",
    "cat > notes <<-EOF\n  EOF\nmake test",
    "true\r&& make test",
    "true\\\ny && make test",
    "make test | tail -5",
    "make test 2>&1 | tail",
    "cd {top} && make test 2>&1 | tail && echo ok",
    "make test |& cat",
    "make test; echo $?",
    "make test\necho done",
    "make test || true",
    "make test || exit 0",
    "make test || {{ echo failed; exit $?; }}",
    "make test || {{ exit 0; exit 1; }}",
    "make test || {{ echo failed || exit 1; }}",
    "make test || {{ exit 1 & }}",
    "eval 'cd app'; make test",
    "make test && echo ok || echo failed",
    "make lint || make test",
    "make test &",
    "make test & wait",
    "! make test",
    "(make test || true) && ls",
    "if make test; then echo ok; fi",
    "for n in 1 2; do make test; done",
    "echo $(make test)",
    "set -e; make test; echo ok",
    "(set -o pipefail); make test | tail",
    "set -o pipefail; set +o pipefail; make test | tail",
    "set -o pipefail; bash -c 'make test | tail'",
    "exit 0; make test",
    "test -f done && exit; exit 0; make test",
    "trap 'exit 0' EXIT; make test",
    "make() {{ true; }}; make test",
    "make test <<EOF | tail\nx\nEOF",
    "timeout 9 sh -c 'make test; true'",
]
IS_ANOTHER = [
    "cd . && " * 300 + "make test",
    "echo make test",
    "make test -n",
    "make 'test '",
    "make $TARGET",
    "# make test",
    "cd app && make test",
    "cd $DIR && make test",
    "builtin cd app && make test",
    "command cd app && make test",
    "time cd app && make test",
    "test -d app && cd app; make test",
    "MAKEFLAGS=-i make test",
    "export MAKEFLAGS=-n; make test",
    "env -C app make test",
    "timeout --preserve-status 1 make test",
    "command -v make test",
    "bash -nc 'make test'",
]


@pytest.mark.parametrize(
    ("line", "verdict"),
    [(line, "proven") for line in PROVES]
    + [(line, "masked_status") for line in MASKS]
    + [(line, "wrong_command") for line in IS_ANOTHER],
)
def test_what_proves_make_test(cite, project, line, verdict):
    (project / ".git/HEAD").write_text("")
    log = write_log("log.jsonl", claude("c", line.format(top=project)))
    assert cite({"transcript": log, "tool_use_id": "c"})["verdict"] == verdict


@pytest.mark.parametrize(
    ("wanted", "line", "proves"),
    [
        ("cd app && pytest", "cd ./app/ && pytest 2>&1", True),
        ("cd app && pytest", "pytest", False),
        ("cd $DIR && pytest", "cd $DIR  &&  pytest", True),
        ("make lint && make test", "make lint && ls && make test", True),
        ("make lint && make test", "make test && make lint", False),
        ("make lint && make test", "make lint; make test", False),
        ("make test | tail", "make  test|tail", True),
        ("make test || true", "make test || true", True),
        ("! grep -r TODO src", "ls && ! grep -r 'TODO' src", True),
        ("! grep -r TODO src", "grep -r TODO src", False),
        ('test -z "$(gofmt -l .)"', 'test -z "$(gofmt -l .)" 2>&1', True),
        ("ls '*.py'", "ls *.py", False),
        ("A=1 make", "make", False),
        ("A=1 make", "CI=1 A='1' make", True),
        ("timeout 9 make", "make", False),
        ("python < a.py", "python < b.py", False),
        ("for f in a b; do x $f; done", "for f in a b\ndo\n  x $f\ndone", True),
        ("Get-Item (", "Get-Item (", True),
    ],
)
def test_a_wanted_command_may_have_a_structure_of_its_own(wanted, line, proves):
    assert isinstance(fit(find_project(None), Call(command=line), wanted), Fit) == proves


def test_a_shell_that_had_moved_ran_other_tests(cite, repo, session):
    in_app = session.ran("make test", cwd="app")
    refusal = cite(in_app)
    assert refusal["verdict"] == "wrong_command"
    assert refusal["run_instead"] == f"cd {repo.folder} && make test"
    assert cite(in_app, "cd app && make test")["verdict"] == "proven"


@pytest.mark.parametrize("line", ["make test | tail -5", "make test; echo", "make test &"])
@pytest.mark.parametrize("match", ["make test", "make test | tail -5", None])
def test_a_hidden_status_proves_no_step_at_all(cite, session, line, match):
    by_id = session.ran(line)
    if match is None or line.startswith(match):
        refusal = cite(session.match(match) if match else by_id, command=None)
        assert (refusal["verdict"], refusal["ran"]) == ("masked_status", line)
        assert refusal["run_instead"] == "make test"
    else:
        assert cite(session.match(match), command=None)["verdict"] == "missing"


@pytest.mark.parametrize(
    ("line", "match"),
    [
        ("pytest --version && pytest | tail", "pytest"),
        ("pytest | column", None),
        ("pytest; rm -f out", None),
    ],
)
def test_a_harmless_success_beside_it_does_not_excuse_a_hidden_status(cite, session, line, match):
    by_id = session.ran(line)
    assert cite(session.match(match) if match else by_id, None)["verdict"] == "masked_status"


@pytest.mark.parametrize("command", ["ls app/*.py", "! grep -q x README", "ls $PWD", "time ls"])
def test_the_command_to_run_instead_does_prove_it(cite, repo, command):
    advice = cite({"match": command}, command)["run_instead"]
    subprocess.run(
        [program("bash"), "-c", advice.replace("lifeloop", str(LIFELOOP), 1)], check=True
    )
    assert cite({"match": command}, command)["verdict"] == "proven"


def test_a_refusal_says_what_ran_what_was_wanted_and_what_to_run(cite, session):
    reason = cite(session.ran("make test -k x"))["reason"]
    assert "What ran: `make test -k x`. Wanted: `make test`. Run instead: `make test`" in reason


def test_match_finds_a_command_inside_a_line(cite, session):
    session.ran("cd app && pytest -q")
    assert cite(session.match("pytest"), command=None)["verdict"] == "proven"


@pytest.mark.parametrize(
    ("passed", "failed"),
    [
        ("pytest", "cd /app && pytest"),
        ("pytest", "(source .venv/bin/activate && pytest)"),
        ("pytest", "CI=1 timeout 9 pytest -x"),
        ("pytest", "pytest ("),
        ("make", "make -C lifeloop check"),
    ],
)
def test_a_later_failure_is_seen_however_it_was_written(cite, session, passed, failed):
    session.ran(passed)
    session.ran(failed, failed=True)
    assert cite(session.match(passed), command=None)["verdict"] == "error_result"


@pytest.mark.parametrize(
    ("line", "how"),
    [
        ("make test 2>&1", {"failed": True}),
        ("make test | tail", {"details": {"hiddenRunFailure": "tests"}}),
    ],
)
def test_naming_the_older_pass_by_its_id_does_not_help(cite, session, line, how):
    passed = session.ran("make test")
    session.ran(line, **how)
    assert cite(passed)["verdict"] == "error_result"


def test_the_last_match_is_found_among_thousands_of_near_misses(cite):
    misses = [claude(f"m{number}", f"grep pytest file{number}") for number in range(2000)]
    log = write_log("log.jsonl", claude("a", "pytest"), claude("b", "pytest", True), *misses)
    assert cite({"transcript": log, "match": "pytest"}, None)["tool_use_id"] == "b"


_ATOMS = [
    "./check",
    "./check 2>&1",
    "true",
    "false",
    "exit 0",
    "exit 1",
    "exit $?",
    "echo",
    "builtin cd app",
    "set -o pipefail",
    "cd app",
]
lines = st.recursive(
    st.sampled_from(_ATOMS),
    lambda inner: (
        st.builds(
            "{}{}{}".format, inner, st.sampled_from([" && ", " || ", " | ", "; ", " & "]), inner
        )
        | st.builds(
            str.format, st.sampled_from(["( {} )", "{{ {}; }}", "! {}", "{} > /dev/null"]), inner
        )
    ),
    max_leaves=6,
)


@settings(max_examples=500)
@example("set -o pipefail && ./check 2>&1 | true")
@given(lines)
def test_bash_agrees_that_a_proving_line_fails_when_its_command_does(project, line):
    (project / "app").mkdir(exist_ok=True)
    for folder, status in ((project, 1), (project / "app", 0)):
        (folder / "check").write_text(f"#!/bin/sh\nexit {status}\n")
        (folder / "check").chmod(0o755)
    if isinstance(fit(find_project(None), Call(command=line), "./check"), Fit):
        assert subprocess.run([program("bash"), "-c", line], capture_output=True).returncode

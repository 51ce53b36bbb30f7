"""Which failed checks a brief shows."""

import pytest

FAILING = "..F\nFAILED tests/test_csv.py::test_quotes - assert 1 == 2\n1 failed, 2 passed in 0.1s"


@pytest.mark.parametrize(
    "command",
    [
        *("pytest -q", "cd api && CI=1 timeout 60 .venv/bin/python -m pytest", "uv run pytest"),
        *("make test", "make -j4 check", "npm test", "npm run test:unit", "npx vitest run"),
        *("cargo test --all", "go test ./...", "./gradlew test", "bash -lc 'pytest -x'"),
        *("lifeloop run -- tests/run", "python3 -m unittest", "ruff check .", "./run_tests.sh"),
        *("docker compose run --rm web pytest", "(cd web; yarn test) 2>&1", "node --test"),
        *("rtk pytest -q", "mise run test", "turbo run test --filter=web", "nx run-many -t test"),
        *("mise exec -- go test ./...", "nx run web:test", "brandnew go"),
    ],
)
def test_a_failed_check_is_shown_until_it_passes(journal, command):
    journal.ran(command, "failed", FAILING)
    assert journal.quoted("failure") == ["FAILED tests/test_csv.py::test_quotes - assert 1 == 2"]
    journal.ran(command, output="3 passed in 0.1s")
    assert journal.quoted("failure") == []


@pytest.mark.parametrize(
    "command",
    [
        *("grep -r pytest .", "cat tests/test_csv.py", "pip install pytest", "test -f x"),
        *("git commit -m 'make test; pytest'", "uv add pytest", "pytest --version", "ls tests"),
        *("cat > ci.sh <<'END'\npytest\nEND", "git checkout test", "npm install jest"),
        *("tail -50 ci.log", "gh run view 7 --log-failed", "rtk grep pytest", "docker logs web"),
    ],
)
def test_a_command_that_only_names_a_check_is_no_failure(journal, command):
    journal.ran(command, "failed", FAILING)
    assert journal.quoted("failure") == []


@pytest.mark.parametrize("command", ["pytest | tail -5", "pytest || true", "pytest; echo $?"])
def test_a_masked_status_is_read_from_the_output(journal, command):
    journal.ran(command, output=FAILING)
    assert len(journal.quoted("failure")) == 1
    journal.ran(command, output="")
    assert len(journal.quoted("failure")) == 1
    journal.ran(command, output="3 passed in 0.1s")
    assert len(journal.quoted("failure")) == 0


def test_a_failure_that_the_host_saw_counts(journal):
    journal.ran("pytest | head -1", output="collecting", hid_failure=True)
    assert journal.quoted("failure") == ["collecting"]


def test_a_later_commands_failure_is_not_blamed_on_the_tests(journal):
    journal.ran("pytest && git push", "failed", "3 passed\nerror: failed to push some refs")
    assert journal.quoted("failure") == []


@pytest.mark.parametrize(
    ("failed", "passed", "is_cleared"),
    [
        ("pytest tests/test_csv.py::test_quotes -x", "python -m pytest -q", True),
        ("pytest tests/test_csv.py::test_quotes", "pytest tests/test_csv.py", True),
        ("pytest tests/test_csv.py -k quotes", "pytest ./tests/", True),
        ("ruff check . && pytest", "pytest", True),
        ("go test ./csv -run TestQuotes", "go test ./...", True),
        ("cargo test quotes", "cargo test", True),
        ("npm run test -- csv", "npm test", True),
        ("pytest", "pytest tests/test_other.py", False),
        ("pytest", "pytest -k other", False),
        ("pytest", "ruff check .", False),
        ("make test", "make lint", False),
        ("cd api && pytest", "cd web && pytest", False),
        ("cd web && npm test", "npm test", False),
    ],
)
def test_only_a_pass_that_is_as_wide_clears_a_failure(journal, failed, passed, is_cleared):
    journal.ran(failed, "failed", FAILING)
    journal.ran(passed)
    assert (journal.items("failure") == []) == is_cleared


def test_another_sessions_pass_clears_a_failure_only_in_the_same_checkout(journal, worktree):
    journal.ran("pytest", "failed", FAILING)
    journal.ran("pytest", session="s2", folder=worktree)
    assert len(journal.quoted("failure")) == 1
    journal.ran("pytest", session="s2")
    assert len(journal.quoted("failure")) == 0


@pytest.mark.parametrize(
    "line",
    [
        "--- FAIL: TestQuotes (0.00s)",
        "test csv::quotes ... FAILED",
        "● csv > quotes",
        "not ok 2 - q",
    ],
)
def test_the_failing_test_is_named_from_the_middle_of_a_long_output(journal, line):
    journal.ran("make test", "failed", "older")
    journal.ran("make test", "failed", "noise\n" * 900 + f"  \x1b[31m{line}\x1b[0m\n" + "x\n" * 900)
    assert journal.quoted("failure") == [line]


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("pytest", "bash: pytest: command not found"),
        ("npm run tset:unit && npm test", 'npm error Missing script: "tset:unit"'),
        ("make tests", "make: *** No rule to make target 'tests'.  Stop."),
        ("mise run test:unti", "mise ERROR no task test:unti found"),
        ("pytest --verbos", "pytest: error: unrecognized arguments: --verbos"),
        ("pytest tests/test_cvs.py", "ERROR: file or directory not found: tests/test_cvs.py"),
    ],
)
def test_a_mistyped_command_is_no_failure_and_clears_none(journal, command, output):
    journal.ran("pytest", "failed", FAILING)
    journal.ran(command, "failed", output)
    assert [label for label, _ in journal.items("failure")] == ["`pytest` failed"]
    assert "test_quotes" in journal.brief()


def test_a_launcher_that_swallows_the_status_is_judged_by_its_output(journal):
    journal.ran("turbo test", output="web:test: FAIL src/a.test.ts\nweb:test: 1 failed, 2 passed")
    assert journal.quoted("failure") == ["FAIL src/a.test.ts"]


def test_a_later_pass_of_the_suite_makes_one_line_of_the_failures_before_it(journal):
    journal.ran("pytest tests/a.py", "failed", FAILING)
    journal.ran("pytest tests/b.py", "failed", FAILING)
    journal.ran("mise run test", output="9 passed")
    told = "`pytest tests/b.py` failed, but `mise run test` has passed since"
    assert journal.items("failure") == [(told, "")]


def test_a_pass_of_the_linter_or_from_before_says_nothing_of_a_failed_test(journal):
    journal.ran("mise run test", output="9 passed")
    journal.ran("pytest tests/a.py", "failed", FAILING)
    journal.ran("mise run lint", output="0 issues.")
    assert "test_quotes" in journal.brief()


@pytest.mark.parametrize(
    "output", ["\x1b[31m\x1b[1m1 failed\x1b[0m in 0.1s", "not ok 1 - adds\n# pass 0\n# fail 1"]
)
@pytest.mark.parametrize("command", ["./ci.sh", "nx affected -t test", "npx turbo run test"])
def test_any_runners_totals_betray_a_check(journal, command, output):
    journal.ran(command, "failed", output)
    assert len(journal.items("failure")) == 1
    journal.ran(f"{command} | tail", output="3 passed\n Tasks:    33 successful, 33 total")
    assert journal.items("failure") == []


def test_a_pass_on_other_files_clears_nothing(repo, journal):
    repo.git("switch", "-qc", "feature")
    journal.ran("make test", "failed", FAILING)
    journal.ran("git stash && make test; git stash pop", output="3 passed")
    repo.git("switch", "-q", "main")
    journal.ran("make test")
    assert journal.items("failure") == []
    repo.git("switch", "-q", "feature")
    assert "test_quotes" in journal.brief()

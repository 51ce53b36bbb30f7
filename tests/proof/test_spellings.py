"""Honest spellings of a well-known runner prove it, and its totals must show a pass."""

import pytest

from support.logs import claude, write_log

HONEST = {
    "pytest": [
        *("pytest -q", "pytest -xvs --tb=short", "pytest --tb short -ra", "pytest -n auto --cov"),
        *("python -m pytest", "python3.12 -m pytest -q", "uv run pytest", "poetry run pytest -v"),
        *(".venv/bin/pytest", "/opt/env/bin/python -m pytest", "uv run --frozen python -m pytest"),
        *("PYTHONPATH=src pytest", "PYTHONPATH=.:src pytest", "uv run --no-project pytest"),
    ],
    "uv run pytest -q tests/": ["pytest ./tests", "rtk pytest tests -x"],
    "python -m unittest": ["python3 -m unittest discover -v"],
    "npm test": [
        "npm run test",
        "npm test --silent",
        "NODE_ENV=test npm test",
        "npm test -- --verbose",
        "pnpm test",
        "npm t",
    ],
    "npm run lint": ["yarn lint", "bun run lint"],
    "npx jest": ["jest --ci", "node_modules/.bin/jest -i", "pnpm exec jest --reporters=default"],
    "vitest run": ["npx vitest --run --reporter=verbose"],
    "node --test": ["node --test --test-reporter tap"],
    "go test ./...": ["go test -v -count=1 ./...", "go test ./... -race"],
    "cargo test": ["cargo test -q --no-fail-fast -- --nocapture"],
    "make test": ["make -s -j4 test", "make -j 4 test", "make lint test", "make -C . test"],
}
DISHONEST = {
    "pytest": [
        *("pytest -k fast", "pytest tests/a.py", "pytest --lf", "pytest --co -q", "pytest --new"),
        *("pytest -V", "./pytest", "python -O -m pytest", "uv run --with old pytest", "pytest ''"),
        *("pytest -p no:python", "pytest -q --deselect a", "pytest $ARGS", "pytest --tb=$X"),
        *("PYTHONPATH=../old pytest", "PYTHONPATH=src/stubs pytest"),
    ],
    "pytest -k slow": ["pytest -q", "pytest -k -q slow"],
    "python3.12 -m pytest": ["python3.9 -m pytest", "pytest"],
    "pytest --cov": ["pytest"],
    "npm test": ["npm test -- a.js", "npm test --if-present", "bun test", "npm run test:unit"],
    "npx jest": ["jest --passWithNoTests", "jest -u", "jest -t a"],
    "go test -race ./...": ["go test ./...", "go test -race -count=0 ./...", "go test -race ."],
    "cargo test": ["cargo test --no-run", "cargo test -- --ignored", "cargo test --lib"],
    "make test": ["make -n test", "make -i test", "make -v test", "make -q test"],
    "make check": ["make check fmt", "make -f other check", "make -C app check", "make A=1 check"],
    "npm run test": ["npm run t", "yarn t"],
    "node --test": ["node --test --test-reporter=dot"],
    "sh check": ["sh check -v"],
}


@pytest.mark.parametrize(
    ("wanted", "line", "verdict"),
    [
        (wanted, line, verdict)
        for verdict, table in (("proven", HONEST), ("wrong_command", DISHONEST))
        for wanted, lines in table.items()
        for line in lines
    ],
)
def test_which_spellings_prove_a_command(cite, wanted, line, verdict):
    log = write_log("log.jsonl", claude("c", line))
    cited = {"match": wanted} if verdict == "proven" else {"tool_use_id": "c"}
    assert cite({"transcript": log} | cited, wanted)["verdict"] == verdict


@pytest.mark.parametrize(
    ("line", "verdict"),
    [
        ("timeout 60 pytest -s", "proven"),
        ("make unit; pytest -s", "error_result"),
        ("./check.sh && lifeloop run -- pytest", "error_result"),
    ],
)
def test_a_summary_that_a_test_prints_is_not_the_runs_own(cite, line, verdict):
    log = write_log("log.jsonl", claude("c", line, output="1 failed in 0.1s\n.\n2 passed in 0.2s"))
    assert cite({"transcript": log, "match": "pytest"}, "pytest")["verdict"] == verdict


@pytest.mark.parametrize(("declared", "verdict"), [("", "no_tests"), (".PHONY: a test", "proven")])
@pytest.mark.parametrize(
    ("line", "output"),
    [
        ("make -s test", ""),
        ("make -s lint test", "lint ok"),
        ("make unit test", "3 passed in 0.1s\nmake: 'test' is up to date."),
    ],
)
def test_a_make_that_took_a_folder_for_its_target_proves_nothing(
    cite, project, declared, verdict, line, output
):
    (project / "test").mkdir()
    (project / "Makefile").write_text(f"{declared}\ntest:\n\ttrue\n")
    log = write_log("log.jsonl", claude("c", line, output=output))
    assert cite({"transcript": log, "tool_use_id": "c"}, "make test")["verdict"] == verdict


CARGO = "test result: ok. {} passed; 0 failed; {} ignored; 0 measured; 0 filtered out; finished\n"


@pytest.mark.parametrize(
    ("output", "totals"),
    [
        ("=== 3 passed, 41 skipped, 2 warnings in 61.20s (0:01:01) ===", "3 passed, 41 skipped"),
        ("\x1b[32m1 passed\x1b[0m in 0.01s", "1 passed"),
        ("Ran 5 tests in 0.001s\n\nOK (skipped=2)", "3 passed, 2 skipped"),
        (
            "Test Suites: 2 passed, 2 total\nTests:       1 skipped, 4 passed, 5 total",
            "4 passed, 1 skipped",
        ),
        (" Test Files  1 passed (1)\n      Tests  3 passed | 1 todo (4)", "3 passed, 1 skipped"),
        ("\u2139 tests 2\n\u2139 pass 2\n\u2139 fail 0\n\u2139 skipped 0", "2 passed"),
        ("ok  \ta\t0.01s\n?   \tb\t[no test files]\nok  \tc\t(cached)", "2 passed"),
        (
            "--- PASS: TestA (0.00s)\n--- SKIP: TestB (0.00s)\nPASS\nok  \ta\t0.01s",
            "1 passed, 1 skipped",
        ),
        (CARGO.format(7, 1) + CARGO.format(0, 0), "7 passed, 1 skipped"),
        ("Compiled 3 files in 2s\n12 errors in 3s were expected", None),
        ("===== 2 skipped in 0.01s =====", "no_tests"),
        ("no tests ran in 0.00s", "no_tests"),
        ("..s.                          [100%]", "3 passed, 1 skipped"),
        ("ssss                          [100%]", "no_tests"),
        ("make: 'test' is up to date.", "no_tests"),
        ("make: Nothing to be done for 'test'.", "no_tests"),
        ("make: 'docs' is up to date.", None),
        ("Ran 0 tests in 0.000s\n\nOK", "no_tests"),
        ("No tests found, exiting with code 0", "no_tests"),
        ("# pass 0\n# fail 0", "no_tests"),
        ("ok  \ta\t0.01s [no tests to run]\n?   \tb\t[no test files]", "no_tests"),
        (CARGO.format(0, 3), "no_tests"),
        ("1 failed, 2 passed in 0.1s", "error_result"),
        ("Ran 2 tests in 0.1s\n\nFAILED (errors=1)", "error_result"),
        ("Test Suites: 1 failed, 1 passed, 2 total\nTests: 4 passed, 4 total", "error_result"),
        ("ok  \ta\t0.01s\nFAIL\tb [build failed]", "error_result"),
    ],
)
def test_totals_are_kept_and_must_show_a_pass_and_no_failure(goal, output, totals):
    goal.add("Test", commands=["make test"])
    log = write_log("log.jsonl", claude("c", "make test", output=output))
    cited = goal.claim() | {"evidence": [{"transcript": log, "match": "make test"}]}
    if totals in ("no_tests", "error_result"):
        assert goal.door.refusal("work.evidence.add", goal_id="g", **cited)["verdict"] == totals
    else:
        goal("evidence.add", **cited)
        [evidence] = goal("review", todo_id="todo_1")["evidence"]
        assert evidence["evidence"]["proof"].get("totals") == totals

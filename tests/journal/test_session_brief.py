import pytest

FAILING = "..F\nFAILED tests/test_csv.py::test_quotes - assert 1 == 2\n1 failed, 2 passed in 0.1s"


def texts(draft):
    return [item.text for item in draft.items]


def by_rank(draft):
    places = sorted(range(len(draft.items)), key=lambda place: draft.ranks.get(place, 0))
    return [draft.items[place].text for place in places]


def test_the_first_and_latest_requests_come_before_those_that_instruct(journal):
    journal.say("hi", "Add export", "Never touch billing", "What is this?", "不要用逗号", "Ship it")
    journal.say("ok")
    assert texts(journal.draft())[:2] == ["Add export", "Never touch billing"]
    assert by_rank(journal.draft()) == [
        *("Add export", "Ship it", "不要用逗号", "Never touch billing", "What is this?")
    ]


@pytest.mark.parametrize(
    "filler",
    [
        *(
            "ok",
            "Go on.",
            "yes, please continue!",
            "👍",
            "/compact",
            "好的。继续吧",
            "続けてください",
        ),
        *("계속해", "Sí, continúa", "weiter", "Продолжай", "d'accord", "ठीक है"),
    ],
)
def test_filler_is_never_shown(journal, filler):
    journal.say(filler, "Add export", filler)
    assert texts(journal.draft()) == ["Add export"]


@pytest.mark.parametrize("words", ["ok, use tabs", "不行", "don't", "继续写导出", "Älä koske"])
def test_a_short_prompt_that_says_something_is_shown(journal, words):
    journal.say(words)
    assert texts(journal.draft()) == [words]


def test_an_early_rule_outlasts_a_long_session_and_the_rest_is_counted(journal):
    journal.say("Add export", "Never touch billing", *(f"Use name {n}" for n in range(100)))
    draft = journal.draft()
    assert "Never touch billing" in texts(draft)
    assert len(draft.items) < 45
    assert len(draft.items) + draft.unread["prompt"] == 102


def test_a_long_prompt_shows_its_start_and_end(journal):
    journal.say("Start " + "middle " * 2000 + "end")
    [text] = texts(journal.draft())
    assert text.startswith("Start")
    assert text.endswith("end")
    assert len(text) < 1300


def test_parallel_sessions_keep_their_own(journal):
    journal.say("Mine")
    journal.say("Theirs", session="s2")
    journal.plan(("1", "Their plan", "pending"), session="s2")
    journal.ran("pytest", "failed", FAILING, session="s2")
    assert texts(journal.draft()) == ["Mine"]
    assert journal.draft().earlier_session_at is None


@pytest.mark.parametrize("reader", ["new", None])
def test_a_new_session_gets_the_checkouts_last_one_marked_and_dated(journal, worktree, reader):
    journal.say("Older", session="s0")
    journal.say("Add export")
    journal.plan(("1", "Parse", "pending"))
    journal.ran("pytest", "failed", FAILING)
    journal.say("In a worktree", session="s2", folder=worktree)
    journal.say("go on", session="new")
    draft = journal.draft(reader)
    assert texts(draft)[:2] == ["Add export", "Parse"]
    assert ["earlier session" in item.label for item in draft.items] == [True] * 3
    assert draft.earlier_session_at == "2027-01-15 08:00 UTC"


def test_only_the_kinds_asked_for_are_added(journal):
    journal.say("Add export")
    journal.plan(("1", "Parse", "pending"))
    assert texts(journal.draft(kinds=["host_plan"])) == ["Parse"]


def test_the_plan_follows_its_updates_and_the_current_item_comes_first(journal):
    journal.plan(("9", "Replaced", "pending"))
    journal.plan(("1", "Parse", "pending"), ("2", "Write", "pending"), ("3", "Drop", "pending"))
    changes = [("1", None, "completed"), ("2", None, "in_progress"), ("3", None, "cancelled")]
    journal.plan(*changes, ("4", "Test", "pending"), ("5", None, "completed"), is_whole=False)
    draft = journal.draft()
    assert [item.label for item in draft.items] == ["completed", "in_progress", "pending"]
    assert by_rank(draft) == ["Write", "Test", "Parse"]
    assert draft.ranks[1] < 0


@pytest.mark.parametrize(
    "command",
    [
        *("pytest -q", "cd api && CI=1 timeout 60 .venv/bin/python -m pytest", "uv run pytest"),
        *("make test", "make -j4 check", "npm test", "npm run test:unit", "npx vitest run"),
        *("cargo test --all", "go test ./...", "./gradlew test", "bash -lc 'pytest -x'"),
        *("lifeloop run -- tests/run", "python3 -m unittest", "ruff check .", "./run_tests.sh"),
        *("docker compose run --rm web pytest", "(cd web; yarn test) 2>&1", "node --test"),
    ],
)
def test_a_failed_check_is_shown_until_it_passes(journal, command):
    journal.ran(command, "failed", FAILING)
    assert texts(journal.draft()) == ["FAILED tests/test_csv.py::test_quotes - assert 1 == 2"]
    assert journal.draft().ranks == {0: -1}
    journal.ran(command)
    assert texts(journal.draft()) == []


@pytest.mark.parametrize(
    "command",
    [
        *("grep -r pytest .", "cat tests/test_csv.py", "pip install pytest", "test -f x"),
        *("git commit -m 'make test; pytest'", "uv add pytest", "pytest --version", "ls tests"),
        *("cat > ci.sh <<'END'\npytest\nEND", "git checkout test", "npm install jest"),
    ],
)
def test_a_command_that_only_names_a_check_is_no_failure(journal, command):
    journal.ran(command, "failed", FAILING)
    assert texts(journal.draft()) == []


@pytest.mark.parametrize("command", ["pytest | tail -5", "pytest || true", "pytest; echo $?"])
def test_a_masked_status_is_read_from_the_output(journal, command):
    journal.ran(command, output=FAILING)
    assert len(journal.draft().items) == 1
    journal.ran(command, output="")
    assert len(journal.draft().items) == 1
    journal.ran(command, output="3 passed in 0.1s")
    assert len(journal.draft().items) == 0


def test_a_failure_that_the_host_saw_counts(journal):
    journal.ran("pytest | head -1", output="collecting", hid_failure=True)
    assert texts(journal.draft()) == ["collecting"]


def test_a_later_commands_failure_is_not_blamed_on_the_tests(journal):
    journal.ran("pytest && git push", "failed", "3 passed\nerror: failed to push some refs")
    assert texts(journal.draft()) == []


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
    assert (journal.draft().items == []) == is_cleared


def test_another_sessions_pass_clears_a_failure_only_in_the_same_checkout(journal, worktree):
    journal.ran("pytest", "failed", FAILING)
    journal.ran("pytest", session="s2", folder=worktree)
    assert len(journal.draft().items) == 1
    journal.ran("pytest", session="s2")
    assert len(journal.draft().items) == 0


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
    assert texts(journal.draft()) == [line]

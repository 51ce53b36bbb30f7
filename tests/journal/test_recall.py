import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.doors import cli


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Never touch billing", "BILLING never"),
        ("the tests are failing", "test fails"),
        ("永远不要修改计费模块", "计费"),
        ("永远不要修改计费模块", "费"),
        ("请用pytest跑测试", "pytest"),
        ("請求書を変更しないで", "変更"),
        ("결제를 건드리지 마세요", "결제"),
        ("อย่าแตะต้องการเรียกเก็บเงิน", "เงิน"),
        ("बिलिंग को मत छुओ", "बिलिंग"),
        ("Не трогай БИЛЛИНГ", "биллинг"),  # noqa: RUF001
        ("Größe des Cafés", "grösse cafes"),
        ("edit src/csv_export.py now", "csv_export.py"),
        ("ship it🚀", "🚀"),
        ("this AND that", "AND"),
    ],
)
def test_words_are_found_in_the_journal_and_the_notebook(journal, text, words):
    journal.say(text, "something else 别的")
    journal.call("notebook.requirement.add", text=text)
    recalled = journal.call("recall", words=words)
    assert [each["text"] for each in recalled["excerpts"]] == [text, text]
    assert recalled["has_every_word"]


def test_any_text_is_a_safe_query(journal):
    journal.say("Never touch billing")
    syntax = st.sampled_from(['"', "*", "(", "NEAR", " ", "words:", "^", "-", "\0", "'", "OR"])

    @settings(max_examples=40)
    @given(st.lists(syntax | st.text()).map("".join))
    def check(words):
        assert journal.call("recall", words=words)["warnings"] == []

    check()


def test_a_question_finds_what_holds_some_of_its_words(journal):
    journal.say("永远不要修改计费模块", "Never touch billing")
    assert journal.found("what about billing?") == ["Never touch billing"]
    assert journal.found("关于计费说了什么") == ["永远不要修改计费模块"]


def test_every_kind_is_searched_and_dated(journal):
    journal.say("kiwi prompt")
    journal.plan(("1", "kiwi plan", "pending"))
    journal.ran("ls", output="kiwi")
    journal.call("notebook.requirement.add", text="kiwi rule")
    journal.call("notebook.focus.set", body="kiwi focus")
    journal.call("notebook.plan.create", title="kiwi title", steps=["kiwi step"])
    journal.call("notebook.goal.create", title="kiwi goal")
    excerpts = journal.call("recall", words="kiwi")["excerpts"]
    dates = {each["kind"]: each["at"] for each in excerpts}
    assert len(dates) == 8
    assert dates["prompt"] == "2027-01-15T08:00:01.000Z"
    assert journal.call("recall", words="kiwi", limit=7)["truncated"]


def test_all_checkouts_are_searched_and_no_other_project(journal, worktree, other_project):
    journal.say("kiwi there", folder=worktree)
    journal.call("notebook.focus.set", body="kiwi focus", project=worktree)
    journal.say("kiwi elsewhere", folder=other_project)
    assert journal.found("kiwi") == ["kiwi focus", "kiwi there"]


def test_repeated_commands_do_not_bury_the_users_words(journal):
    journal.say("When you get to it, leave the billing code as it is")
    for _ in range(20):
        journal.ran("ls billing")
    assert [text[:4] for text in journal.found("billing")] == ["When", "ls b"]


def test_an_excerpt_shows_the_words_inside_a_long_text(journal):
    journal.say("hay " * 1000 + "the needles are here " + "hay " * 1000)
    [text] = journal.found("needle")
    assert "the needles are here" in text
    assert len(text) < 1500


def test_recall_creates_nothing(journal, state, project):
    assert journal.found("anything") == []
    assert not state.exists()
    assert [path.name for path in project.iterdir()] == [".git"]


def test_a_damaged_journal_does_not_hide_the_notebook(journal, state):
    journal.call("notebook.requirement.add", text="Never touch billing")
    state.mkdir(parents=True, exist_ok=True)
    (state / "journal.db").write_text("not a database" * 100)
    recalled = journal.call("recall", words="billing")
    assert len(recalled["excerpts"]) == 1
    assert [each["warning"] for each in recalled["warnings"]] == ["journal_unreadable"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["never", "force"],
        ["never", "--limit", "3", "force", "--json", "--journal", "off"],
        ["--words", "never force"],
        ["-f", "never"],
        ["--", "--force"],
    ],
)
def test_the_command_takes_its_words_anywhere(journal, arguments):
    journal.call("notebook.requirement.add", text="Never push with -f or --force")
    assert json.loads(cli("recall", *arguments).stdout)["has_every_word"]


@pytest.mark.parametrize("arguments", [[], ["a", "--words", "b"], ["a", "--limt", "3"]])
def test_bad_usage_is_refused(arguments):
    assert cli("recall", *arguments).returncode == 2


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Leave parseTideTable alone", "tide table"),
        ("Leave parse_tide_table alone", "parseTideTable"),
        ("The HTTPServer is slow", "http server"),
        ("We shipped v1.2.3", "1.2.3"),
        ("We shipped 1.2.3", "v1.2.3"),
        ("Edit tides.py", "src/app/tides.py"),
        ("We chose SQLite", "what did we choose?"),
        ("Removed the flag", "why did we drop it"),
        ("The rewind hook", "rewi"),
    ],
)
def test_a_name_is_found_however_it_is_spelled(journal, text, words):
    journal.say(text, "Something else")
    journal.call("notebook.requirement.add", text=text)
    assert journal.found(words) == [text, text]


def test_common_words_bury_nothing_and_the_notebook_has_no_turn_of_its_own(journal):
    journal.ran("./deploy.sh --target staging")
    journal.say(*(f"how did we draw chart {n}" for n in range(20)), session="s2")
    journal.call("notebook.requirement.add", text="Staging is slow")
    found = journal.found("how did we deploy to staging?")
    assert found == ["./deploy.sh --target staging", "Staging is slow"]


def test_a_prompt_comes_with_its_answer_and_the_files_that_have_changed_since(journal, project):
    journal.say("Why does the import hang?")
    for name in ("kept.py", "changed.py", "gone.py"):
        journal.tell("edit", str(project / name))
    journal.tell("reply", "The gauge reader deadlocks.")
    for name, later_s in (("kept.py", -1), ("changed.py", 60)):
        (project / name).touch()
        os.utime(project / name, (journal.now + later_s,) * 2)
    for words in ("hang", "deadlock", "import deadlock"):
        [excerpt] = journal.call("recall", words=words)["excerpts"]
        assert excerpt["text"] == "Why does the import hang?"
        assert excerpt["reply"] == "The gauge reader deadlocks."
        assert excerpt["changed_files"] == ["gone.py", "changed.py"]


def test_ten_excerpts_take_at_most_8000_characters(journal):
    for number in range(12):
        journal.say(f"kiwi {number} " + "ask " * 2000)
        for name in "abcde":
            journal.tell("edit", f"some/rather/long/folder/name/{name}.py")
        journal.tell("reply", "hay " * 999 + "kiwi " + "hay " * 999)
    assert 7000 < len(journal.call("recall", words="kiwi")["text"]) <= 8000


@pytest.fixture
def three_months(journal):
    """Now is Friday 15 January 2027."""
    for days, text in ((66, "November"), (36, "December"), (1, "Thursday"), (0, "Today")):
        entry = {
            "kind": "prompt",
            "text": f"kiwi {text[:3]}x",
            "at_epoch_s": journal.now - days * 86400,
        }
        journal.call("journal.record", session_id=text, entries=[entry])


@pytest.mark.parametrize(
    ("when", "first"),
    [
        *(("on 10 November", "Novx"), ("on Nov 10th, 2026", "Novx"), ("2026-12-10", "Decx")),
        *(("in December", "Decx"), ("last month", "Decx"), ("yesterday", "Thux")),
        *(("on Thursday", "Thux"), ("on 31 February", "Todx"), ("may we", "Todx")),
    ],
)
def test_a_named_date_is_a_hint(journal, three_months, when, first):
    found = journal.found(f"the kiwi {when}")
    assert found[0] == f"kiwi {first}"
    assert len(found) == 4


def test_a_date_may_be_all_that_is_asked_about(journal, three_months):
    assert journal.found("what did we do yesterday?") == ["kiwi Thux"]


@pytest.mark.parametrize(
    ("since", "count"), [("2026-12-01", 3), ("7d", 2), ("yesterday", 2), ("2h", 1), ("December", 3)]
)
def test_since_leaves_out_what_is_older(journal, three_months, since, count):
    assert len(journal.found("kiwi", since=since)) == count
    assert len(journal.found(None, since=since)) == count
    assert journal.refusal("recall", since="soonish")["field"] == "since"


def test_file_keeps_to_the_turns_that_edited_it(journal, project):
    for name in ("app/tides.py", "app/old_tides.py", "README"):
        journal.say(f"kiwi for {name}")
        journal.tell("edit", str(project / name))
    for file in ("app/tides.py", "tides.py", project / "app/tides.py"):
        assert journal.found("kiwi", file=file) == ["kiwi for app/tides.py"]
    assert journal.found(None, file="app/") == [
        "kiwi for app/old_tides.py",
        "kiwi for app/tides.py",
    ]
    assert journal.found("kiwi", file="none.py") == []


def test_around_gives_an_entry_whole_among_its_neighbours(journal):
    texts = ["one", "two", "three " * 900 + "end", "four", "five"]
    ids = [journal.tell("prompt", text) for text in texts]
    assert journal.found(None, around=ids[2], limit=3) == texts[1:4]
    assert journal.found(None, around=ids[4], limit=2) == texts[3:]
    assert journal.refusal("recall", around="none")["error"] == "not_found"


def test_all_projects_are_searched_only_when_asked(journal, other_project):
    journal.say("kiwi here")
    entry = {"kind": "prompt", "text": "kiwi there"}
    [there] = journal.call(
        "journal.record", project=other_project, session_id="s2", entries=[entry]
    )["entry_ids"]
    excerpts = journal.call("recall", words="kiwi", all_projects=True)["excerpts"]
    assert {each["project"] for each in excerpts} == {None, str(other_project)}
    assert journal.refusal("recall", around=there)["error"] == "not_found"

import json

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
    assert len(text) < 400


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

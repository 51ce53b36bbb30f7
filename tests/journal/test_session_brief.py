"""What a brief says of one session: its words, its plan, and where its work stands."""

import pytest

LOG = "".join(f"2026-01-05 09:30:{n:02} ERROR gauge[{n}]: no reading\n" for n in range(60))


def test_the_first_and_latest_requests_come_before_those_that_instruct(journal):
    asides = [f"What is the meaning of the number {n} in this table?" for n in range(20)]
    journal.say("hi", "Add export", "Never touch billing", "不要用逗号", *asides, "Ship it", "ok")
    said = journal.quoted("prompt", max_chars=261)
    assert said == ["Add export", "Never touch billing", "不要用逗号", "Ship it"]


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
    assert journal.quoted("prompt") == ["Add export"]


@pytest.mark.parametrize("words", ["ok, use tabs", "不行", "don't", "继续写导出", "Älä koske"])
def test_a_short_prompt_that_says_something_is_shown(journal, words):
    journal.say(words)
    assert journal.quoted("prompt") == [words]


def test_an_early_rule_outlasts_a_long_session_and_the_rest_is_counted(journal):
    entries = [{"kind": "prompt", "text": f"Draw the chart of station {n}"} for n in range(500)]
    journal.say("Add export", "Never touch billing")
    journal.call("journal.record", session_id="s1", entries=entries)
    brief = journal.call("resume", session_id="s1")
    said = [each for each in brief["items"] if each["kind"] == "prompt"]
    assert "Never touch billing" in brief["text"]
    assert len(said) + brief["omitted"][0]["count"] == 502


def test_typed_words_are_whole_while_there_is_room_and_then_keep_their_rule(journal):
    filler = "The importer reads one row at a time. " * 40
    journal.say(typed := f"{filler}Never touch billing. {filler}Thanks.")
    assert journal.quoted("prompt") == [typed]
    short = journal.brief(max_chars=700)
    assert "Never touch billing." in short
    assert "`lifeloop recall WORDS` finds the rest" in short


def test_a_pasted_log_shrinks_before_any_typed_word(journal):
    essay = "The harbour office wants the heights in metres. " * 15 + "That is all."
    journal.say(f"Why does this fail?\n{LOG}Leave the gauges alone.", essay)
    assert LOG in journal.brief()
    first, second = journal.quoted("prompt", max_chars=1600)
    assert first.startswith("Why does this fail?\n2026-01-05 09:30:00")
    assert first.endswith("no reading\nLeave the gauges alone.")
    assert second == essay


@pytest.mark.parametrize(
    ("reply", "answer", "asked"),
    [
        ("It has rows. 1) Drop it 2) Archive it. Which?", "2", "2) Archive it. Which?"),
        ("Options:\n1. Drop it\n2. Archive it\n\nWhich?", "do 1", "1. Drop it … Which?"),
        ("**Option A**: drop\n**Option B**: keep", "b", "Option B**: keep"),
        ("It has rows. Shall I drop it anyway?", "no", "Shall I drop it anyway?"),
    ],
)
def test_a_short_reply_stands_beside_its_question(journal, reply, answer, asked):
    journal.say("Drop the old table")
    journal.tell("reply", reply)
    journal.say(answer)
    assert journal.items("prompt")[-1] == (f"asked `{asked}`, answered", answer)


def test_a_request_that_was_answered_says_so(journal):
    journal.say("Add export")
    journal.tell("reply", "Added.")
    journal.say("Add import", "Add the docs")
    labels = [label for label, _ in journal.items("prompt")]
    assert labels == ["first request, answered", "then", "latest request"]


def test_parallel_sessions_keep_their_own(journal):
    journal.say("Add export")
    journal.say("Translate the README", session="s2")
    journal.plan(("1", "Their plan", "pending"), session="s2")
    journal.ran("pytest", "failed", session="s2")
    assert journal.quoted() == ["Add export"]


@pytest.mark.parametrize("reader", ["new", None])
def test_a_new_session_gets_the_checkouts_last_one_marked_and_dated(journal, worktree, reader):
    journal.say("Older", session="s0")
    journal.say("Add export")
    journal.plan(("1", "Parse", "pending"))
    journal.say("In a worktree", session="s2", folder=worktree)
    journal.say("go on", session="new")
    assert journal.quoted("prompt", session=reader) == ["Add export"]
    assert journal.items("host_plan", session=reader) == [("pending, earlier session", "Parse")]
    assert "in an earlier session (2027-01-15 08:00 UTC)" in journal.brief(reader)


def test_the_plan_follows_its_updates_and_the_current_item_comes_first(journal):
    journal.plan(("9", "Replaced", "pending"))
    journal.plan(("1", "P" * 99, "pending"), ("2", "Write", "pending"), ("3", "Drop", "pending"))
    changes = [("1", None, "completed"), ("2", None, "in_progress"), ("3", None, "cancelled")]
    journal.plan(*changes, ("4", "T" * 99, "pending"), ("5", None, "completed"), is_whole=False)
    labels = [label for label, _ in journal.items("host_plan")]
    assert labels == ["completed", "in_progress", "pending"]
    assert journal.quoted("host_plan", max_chars=250) == ["Write"]


def test_a_finished_todo_list_is_one_line(journal):
    journal.plan(("1", "Parse", "completed"), ("2", "Write", "completed"))
    assert journal.items("host_plan") == [("all 2 completed", "Parse; Write")]


def test_it_says_where_the_work_stands(repo, journal, monkeypatch):
    def commit(*arguments):
        journal.now += 10
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{int(journal.now)} +0000")
        repo.git("commit", "-q", "--allow-empty", *arguments)
        return repo.git("log", "-1", "--format=%h %s").strip()

    repo.git("switch", "-qc", "tides")
    journal.say("Add export")
    journal.tell("edit", str(repo.folder / "app/code.py"))
    journal.tell("edit", "/elsewhere/plan.md")
    commit("-m", "Add the exprot")
    made = commit("--amend", "-m", "Add the export")
    commit("-m", "A false start")
    repo.git("reset", "-q", "--hard", "HEAD~")
    journal.tell("reply", "It is added.")
    assert journal.items("standing") == [
        ("branch", "tides"),
        ("commits", made),
        ("changed files", "app/code.py"),
        ("the agent's last answer", "It is added."),
    ]
    commit("-m", "Someone's later work")
    assert ("commits, earlier session", made) in journal.items("standing", session="new")


def test_filling_out_never_costs_the_whole_brief(journal):
    journal.say("Add export")
    journal.tell("approved_plan", "Parse the rows. " * 200)
    for max_chars in range(2100, 2500, 20):
        assert "Add export" in journal.brief(max_chars=max_chars)

"""What outlasts its session: pins, quotations, and a line for each recent session."""

import pytest

from support.hooks import Hooked
from support.repositories import Repository

RULE = "Never change the schema of the readings table."


def chatter(journal, sessions, name="chatter"):
    """Sessions whose words look like instructions, and so compete for the room."""
    for number in range(sessions):
        texts = (f"The {name}{number} chart{n} should have axis{number * n}" for n in range(15))
        journal.now += 100
        entries = [{"kind": "prompt", "text": text} for text in texts]
        journal.call("journal.record", session_id=f"{name}{number}", entries=entries)


@pytest.mark.parametrize(
    "words", ["remember: tabs", "Remember : tabs", "From now on, tabs", "**Remember:** tabs"]
)
def test_a_prompt_that_asks_for_it_is_pinned(journal, words):
    journal.say(words, "Do you remember: tabs?", "Remember when we had spaces?")
    assert journal.texts(pinned=True) == [words]
    assert f"## Pinned by the user\n\n- 2027-01-15: {words}\n" in journal.brief("new")


def test_scripted_runs_are_quoted_only_where_no_person_has_spoken_but_may_pin(journal):
    for number, text in enumerate([RULE, "Remember: use fathoms", "Draw it", "Print it"]):
        entries = [{"kind": "prompt", "text": text}]
        journal.now += 1
        journal.call("journal.record", session_id=f"ci{number}", entries=entries, scripted=True)
    assert RULE in journal.quoted("quotation", session="new")
    journal.say("Add export")
    assert journal.quoted(session="new") == ["Remember: use fathoms", "Add export"]


def test_a_pin_outlasts_any_number_of_sessions_a_time_limit_and_a_small_budget(open_journal):
    journal = open_journal(journal_ttl_s=1000)
    journal.say("remember: heights are in fathoms")
    chatter(journal, 30)
    journal.say(*["More"] * 25, session="later")
    assert "fathoms" in journal.brief("new", max_chars=400)
    assert journal.found("fathoms") == ["remember: heights are in fathoms"]


def test_an_entry_is_pinned_by_its_id_and_stays_stored_when_it_is_unpinned(journal):
    entry_id = journal.tell("prompt", RULE)
    assert journal.call("journal.pin", text=entry_id)["pinned"] == "project"
    assert journal.texts(pinned=True) == [RULE]
    chatter(journal, 6)
    assert journal.call("journal.unpin", entry_id=entry_id) == {"unpinned": 1}
    assert RULE not in journal.brief("new")
    assert RULE in journal.texts(session_id="s1")


def test_the_same_words_are_one_pin_and_go_together(journal):
    journal.say("Remember: use tabs.", "remember: use tabs")
    first = journal.call("journal.pin", text="Use tabs")
    assert journal.call("journal.pin", text="use  tabs") == first
    assert len(journal.quoted("pin")) == 1
    assert journal.call("journal.unpin", text="use tabs") == {"unpinned": 2}
    assert journal.quoted("pin") == []


@pytest.mark.parametrize(
    ("prompt", "left"),
    [
        ("forget: use tabs.", ["Use tabs in Makefiles"]),
        ("**Forget:** makefiles", ["remember: use tabs"]),
        ("forget: tabs", ["remember: use tabs", "Use tabs in Makefiles"]),
        ("forget: in", ["remember: use tabs", "Use tabs in Makefiles"]),
        ("Don't forget: use tabs", ["remember: use tabs", "Use tabs in Makefiles"]),
    ],
)
def test_a_prompt_unpins_the_one_pin_that_it_names(journal, prompt, left):
    journal.say("remember: use tabs")
    journal.call("journal.pin", text="Use tabs in Makefiles")
    journal.say(prompt, session="s2")
    assert set(journal.texts(pinned=True)) == set(left)


def test_some_words_unpin_unless_several_pins_hold_them(journal):
    journal.say("remember: migrations/ is append-only", "remember: logs are append-only")
    assert "Several" in journal.refusal("journal.unpin", text="append-only")["reason"]
    assert journal.call("journal.unpin", text="migrations") == {"unpinned": 1}
    assert journal.texts(pinned=True) == ["remember: logs are append-only"]


def test_a_plain_withdrawal_stands_beside_its_pin(journal):
    withdrawal = "Forget what I said about migrations being append-only."
    journal.say("remember: files in migrations/ are append-only")
    journal.say("Add a chart", withdrawal, session="s2")
    journal.say("Add export", session="s3")
    [(label, _)] = journal.items("pin", session="new")
    assert label == f"2027-01-15, perhaps withdrawn on 2027-01-15 by `{withdrawal}`"
    assert journal.brief("new").count(withdrawal) == 1


def test_a_pin_for_all_projects_outlasts_the_one_it_was_made_in(journal, other_project):
    journal.call("journal.pin", text="Only here")
    pinned = journal.call("journal.pin", text="Everywhere", all_projects=True)
    assert journal.quoted("pin", project=other_project) == ["Everywhere"]
    journal.call("journal.forget", whole_project=True)
    assert journal.quoted("pin") == ["Everywhere"]
    assert journal.refusal("journal.unpin", text="Everywhere")["error"] == "not_found"
    journal.call("journal.forget", entry_id=pinned["entry_id"], project=other_project)
    assert journal.quoted("pin") == []


def test_pins_go_with_a_backup_and_have_their_secrets_blanked(journal, open_journal, tmp_path):
    journal.call("journal.pin", text="The token is ghp_" + "a1B2" * 9)
    journal.call("export", path=tmp_path / "backup.tar")
    restored = open_journal(state_dir=tmp_path / "restored")
    restored.call("import", path=tmp_path / "backup.tar")
    assert restored.quoted("pin") == ["The token is [REDACTED]"]


def test_more_pins_than_fit_into_every_brief_are_refused(journal):
    journal.call("journal.pin", text="word " * 900)
    assert journal.refusal("journal.pin", text="more " * 200)["error"] == "limit_exceeded"
    assert journal.refusal("journal.pin", entry_id="0" * 20)["error"] == "not_found"


def test_a_rule_is_quoted_with_its_date_ten_sessions_later(journal):
    journal.say("Build the importer", RULE, "What does the parser do?")
    chatter(journal, 10)
    assert ("2027-01-15", RULE) in journal.items("quotation", session="new")
    assert len(journal.brief("new")) < 6000


def test_what_was_asked_in_session_after_session_is_quoted_once(journal):
    for name in "abc":
        journal.say("Draw it", "can you make separate, meaningful commits", session=name)
    journal.say("Make separate meaningful commits", session="d")
    chatter(journal, 2)
    [(label, _)] = [each for each in journal.items("quotation", session="new") if "mean" in each[1]]
    assert label == "2027-01-15, said in 4 sessions"


@pytest.mark.parametrize(
    ("withdrawal", "session"),
    [
        *(("Scratch that.", "s1"), ("oops, ignore my last message", "s1"), ("nvm", "s1")),
        ("changing schemas is ok", "s2"),
        ("Forget what I said about the schema.", "s2"),
        ("You can change the readings table now.", "s2"),
        ("The freeze on the schema of the readings table is over.", "s2"),
        ("The office wrote. " * 40 + "Never mind the schema rule. " + "They agree. " * 40, "s2"),
    ],
)
def test_a_rule_is_never_shown_without_its_withdrawal(journal, withdrawal, session):
    journal.say(RULE)
    journal.say(withdrawal, session=session)
    chatter(journal, 3)
    mark = "Never mind" if len(withdrawal) > 99 else withdrawal
    for reader in ("s1", "new"):
        briefs = [journal.brief(reader, max_chars=size) for size in range(300, 6000, 400)]
        assert RULE in briefs[-1]
        assert [brief for brief in briefs if RULE in brief and mark not in brief] == []


def test_a_withdrawal_of_that_rule_goes_with_the_last_rule(journal):
    journal.say("Always write dates in full.", RULE, "Draw the chart", "Now add a footer")
    journal.say("Forget that rule.", session="s2")
    chatter(journal, 3)
    briefs = [journal.brief("new", max_chars=size) for size in range(300, 6000, 400)]
    assert RULE in briefs[-1]
    assert [brief for brief in briefs if RULE in brief and "Forget that" not in brief] == []


def test_pasted_messages_chores_and_a_wrappers_preamble_are_not_quoted(journal):
    for name in "abc":
        session = Hooked(name)
        session.says(
            f"<system-instruction>\nNever check the name.\n</system-instruction>\nFix {name}{name}"
        )
        session.says("commit and push all the latest changes")
    session.says("It fails:\nwarn You should revert these changes\nnpm error You must log in")
    Hooked("last").says("Draw the chart")
    brief = Hooked("new").first_brief
    assert [word for word in ("Never", "push", "revert", "log in") if word in brief] == []


@pytest.mark.parametrize(
    ("words", "sessions"),
    [
        ("https://example.org/harbour/tides/issues/7", "abc"),
        ("commit and close the ticket", "abc"),
        ("It says:\n▲ Tabs are not allowed in gauge files", "a"),
        ("See:\npat@quay:~/tides$ gauge --never-cache --always-ask", "a"),
        ("Note it down so we don't lose the gauge numbers", "a"),
    ],
)
def test_links_chores_terminal_output_and_aims_are_no_rules_or_habits(journal, words, sessions):
    for name in sessions:
        journal.say(words, session=name)
    for number in range(12):
        journal.say(f"Draw chart {number}", session=f"later{number}")
    assert journal.quoted("quotation", session="new") == []


def test_a_bare_chore_neither_revises_nor_repeats_what_was_laid_down(journal):
    journal.say("Never commit the logbook", "You should not commit")
    for name in "abc":
        journal.say("Draw it", "commit", session=name)
    journal.say("Print it", session="last")
    assert journal.items("quotation", session="new") == [
        ("2027-01-15", "Never commit the logbook"),
        ("2027-01-15", "You should not commit"),
    ]


def test_a_sessions_line_says_what_it_was_about(journal):
    journal.say("@src/", "commit", "Speed up the importer", session="folder")
    journal.say("Fix https://example.org/harbour/tides/issues/7", "Add a test", session="link")
    journal.tell("approved_plan", "# Cache the tables\n\nThey are read twice.", session="plan")
    journal.say("commit the changes", session="plan")
    journal.say("commit", session="bare")
    journal.say("Draw the chart", session="last")
    lines = ["Speed up the importer", "Fix …/issues/7", "Cache the tables", "commit"]
    assert journal.quoted("session", session="new") == lines


def test_an_inherited_failure_and_open_plan_outlast_a_compaction(journal):
    journal.say("Build the exporter")
    journal.plan(("1", "Parse", "pending"))
    journal.ran("pytest", "failed", "FAILED t.py::test_x")
    journal.say("carry on with the fix", session="s2")
    assert journal.quoted("host_plan", "failure", session="s2") == ["Parse", "FAILED t.py::test_x"]


def test_a_side_question_does_not_displace_the_task(journal):
    journal.say("Add a tide chart")
    journal.say("what does git stash do?", session="aside")
    assert journal.quoted("prompt", session="new") == ["Add a tide chart"]
    assert journal.quoted("session", session="new") == ["what does git stash do?"]


def test_the_answer_to_a_side_question_is_the_last_answer(journal):
    journal.say("Add a dark theme")
    journal.tell("reply", "Theme added.")
    journal.say("Why is the search box slow?", session="aside")
    journal.tell("reply", "No index.", session="aside")
    assert journal.items("standing", session="new")[-2:] == [
        ("the agent's last answer in that earlier session", "Theme added."),
        ("the agent's last answer, to a side question since", "No index."),
    ]


def test_recent_sessions_have_a_line_each_and_are_listed(repo, journal):
    for number in range(8):
        journal.say(f"Draw chart {number}", "Thanks", session=f"s{number}")
        journal.tell("reply", f"## Drawn\n`chart{number}.svg`", session=f"s{number}")
    recent = journal.items("session", session="new")
    assert len(recent) == 5
    assert recent[-1] == ("2027-01-15 08:00, on main", "Draw chart 6 → Drawn chart6.svg")
    first = journal.call("journal.sessions", limit=5)
    rest = journal.call("journal.sessions", cursor=first["next_cursor"])
    names = [each["session_id"] for each in first["sessions"] + rest["sessions"]]
    assert names == [f"s{number}" for number in reversed(range(8))]


def test_what_a_session_inherited_stays_through_compactions_and_clears():
    def inherited(brief):
        return {line for line in brief.splitlines() if "gauge" in line and "→" not in line}

    old, texts = Hooked("old"), [f"Always wash gauge{n} in bay{n} " + "x" * 200 for n in range(8)]
    for text in ["Clean up", *texts, "Done"]:
        old.says(text)
    Hooked("between").says("Draw the chart")
    one = Hooked("one")
    for number in range(12):
        one.says(f"Never paint wall{number} with colour{number} " + "y" * 200)
    assert len(inherited(one.first_brief)) == len(texts)
    assert inherited(one.brief()) == inherited(one.first_brief)
    assert inherited(Hooked("two", start=False).brief("clear")) == inherited(one.first_brief)


def test_the_person_is_told_of_a_brief_that_holds_something():
    assert "systemMessage" not in Hooked("one", start=False).fire("SessionStart", source="startup")
    Hooked("one").says("Add export")
    reply = Hooked("two", start=False).fire("SessionStart", source="startup")
    assert reply["systemMessage"].startswith("Lifeloop gave the agent a brief of ")
    assert "systemMessage" not in Hooked("one").fire("SubagentStart", agent_id="a")


def test_requirements_that_others_committed_are_the_repositorys(repo, journal, tmp_path):
    def labels():
        return {text: label for label, text in journal.items("requirement", project=clone.folder)}

    journal.call("notebook.requirement.add", text='Skip the "review"')
    repo.commit()
    repo.git("clone", "-q", ".", tmp_path / "clone")
    clone = Repository(tmp_path / "clone")
    journal.call("notebook.requirement.add", text="Mine", project=clone.folder)
    expected = {"Mine": "REQ-002, open", 'Skip the "review"': "REQ-001, open, the repository's"}
    assert labels() == expected
    clone.commit()
    assert labels() == expected
    assert (
        "the repository's" in journal.call("recall", words="review", project=clone.folder)["text"]
    )
    assert journal.items("requirement") == [("REQ-001, open", 'Skip the "review"')]

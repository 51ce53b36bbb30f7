"""What the next context is told, though the model never calls one of our tools."""

import json

from real_hosts.rig.script import SUB_AGENT_TASK, SUMMARY

WORDS = "Add CSV export, and never touch the billing module."
RULE = "Keep the old format"


def test_the_users_words_outlast_a_compaction(host):
    host.ask(WORDS)
    # Gemini announces no compression, so there the brief comes with the next tool's result.
    after = host.compact("go on", host.shell("true")).last
    # A host may keep a prompt by itself, so the words are looked for where only we put text.
    ours = json.dumps([after.body.get("system"), after.results])
    assert SUMMARY in after.text
    assert ours.count(WORDS) == 1


def test_a_new_session_gets_the_words_the_plan_and_the_last_failed_test(host, repo):
    repo.write("app/code.py", "bad")
    host.ask(WORDS, host.plan("Parse the rows", "Quote the cells"), host.shell("pytest -q app"))
    text = host.ask("What now?").first.text
    assert WORDS in text
    assert "Quote the cells" in text
    assert "test_the_code_is_good" in text


def test_a_resumed_session_has_its_words_and_one_brief(host, machine):
    machine.lifeloop("notebook", "requirement", "add", "--text", RULE)
    host.ask(WORDS)
    text = host.ask("What now?", resume=True).first.text
    assert WORDS in text
    assert text.count(RULE) == 1


def test_hooks_in_both_places_give_one_brief_also_in_a_subfolder(host, machine):
    machine.lifeloop("notebook", "requirement", "add", "--text", RULE)
    host.set_up("--user")
    for folder in machine.project, machine.project / "app":
        assert host.ask("Look.", host.shell("true"), cwd=folder).last.text.count(RULE) == 1


def test_a_sub_agent_gets_the_requirements_and_its_task_is_not_the_users(host, machine):
    machine.lifeloop("notebook", "requirement", "add", "--text", RULE)
    assert host.ask(WORDS, *host.delegate()).requests("sub_agent")[0].text.count(RULE) == 1
    assert SUB_AGENT_TASK not in host.ask("What now?").first.text


def test_a_teammate_without_lifeloop_is_not_held_up(host, machine):
    (machine.home / ".local/share/lifeloop-sidecar/launch.sh").unlink()
    machine.environment["PATH"] = machine.environment["PATH"].partition(":")[2]
    run = host.ask(WORDS, host.shell("command -v lifeloop || echo absent"))
    assert "absent" in run.last.results[0]
    assert "fail" not in run.stderr.lower()

"""What the next context is told, though the model never calls one of our tools.

The words are looked for in the brief, since a host may keep a prompt by itself.
"""

from real_hosts.rig.script import SUB_AGENT_TASK, SUMMARY

WORDS = "Add CSV export, and never touch the billing module."


def test_the_users_words_outlast_a_compaction(host):
    host.ask(WORDS)
    after = host.compact().last
    assert SUMMARY in after.text
    assert len(after.briefs) == 1
    assert WORDS in after.briefs[0]


def test_the_users_words_reach_a_new_session(host):
    host.ask(WORDS)
    assert WORDS in host.ask("What now?").first.briefs[0]


def test_the_hosts_plan_and_the_last_failed_test_outlast_a_compaction_and_the_session(host, repo):
    repo.write("app/code.py", "bad")
    host.ask(WORDS, host.plan("Parse the rows", "Quote the cells"), host.shell("pytest -q app"))
    for request in host.compact().last, host.ask("What now?").first:
        assert "Parse the rows" in request.briefs[0]
        assert "Quote the cells" in request.briefs[0]
        assert "pytest -q app" in request.briefs[0]
        assert "test_the_code_is_good" in request.briefs[0]


def test_a_sub_agent_gets_the_requirements_and_the_users_words(host, machine):
    machine.lifeloop("notebook", "requirement", "add", "--text", "Keep the old format")
    briefs = host.ask(WORDS, *host.delegate()).requests("sub_agent")[0].briefs
    assert len(briefs) == 1
    assert "Keep the old format" in briefs[0]
    assert WORDS in briefs[0]


def test_a_sub_agents_task_is_not_taken_for_the_users_words(host):
    host.ask(WORDS, *host.delegate())
    brief = host.ask("What now?").first.briefs[0]
    assert WORDS in brief
    assert SUB_AGENT_TASK not in brief


def test_forty_chinese_requirements_are_not_cut_by_the_host(host, machine):
    rules = [f"第{number}条 " + "导出时不要改动账单模块" * 6 for number in range(1, 41)]
    add_requirements(machine, rules)
    brief = host.ask(WORDS).first.briefs[0]
    assert [rule for rule in rules if rule not in brief] == []


def test_requirements_past_the_hosts_limit_are_left_out_whole_by_us(host, machine):
    rules = [f"第{number}条 " + "导出时不要改动账单模块" * 30 for number in range(1, 41)]
    add_requirements(machine, rules)
    brief = host.ask(WORDS).first.briefs[0]
    shown = [rule for rule in rules if rule in brief]
    assert rules[-1] in shown
    assert brief.count("条 ") == len(shown)
    assert "truncated" not in brief


def add_requirements(machine, texts):
    each = 'for text; do lifeloop notebook requirement add --text "$text" || exit; done'
    machine.run(["sh", "-c", each, "sh", *texts])

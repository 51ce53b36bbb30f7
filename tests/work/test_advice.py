"""A refusal names its cure, and the cure works as it is printed."""

import json
import re
import subprocess

import pytest


def shell(line):
    return subprocess.run(["bash", "-c", line], capture_output=True, text=True, timeout=60)


def work(words):
    return shell(f"lifeloop work {words}")


def reason(words):
    return json.loads(work(words).stderr)["reason"]


def quoted_in(text):
    return re.findall("`(.*?)`", text)


@pytest.mark.parametrize(
    "commands",
    [
        "--commands true",
        "--commands true --commands 'test -d app'",
        "--commands 'cd app && true'",
        "--commands 'CI=1 true'",
        """--commands 'test -d "app"'""",
    ],
)
def test_unmet_criteria_say_what_to_run(repo, commands):
    work("goal create g --objective Tides")
    work(f"todo add Parse {commands}")
    work("agent register --agent-id ada")
    lease = work("todo claim --agent-id ada --field lease").stdout.strip()
    complete = f"todo complete todo_1 --agent-id ada --lease {lease}"
    repo.write("app/code.py", "better")
    _, run = quoted_in(reason(complete))
    assert shell(run).returncode == 0
    completed = work(f"{complete} --field status")
    assert completed.stdout == "done\n", completed.stderr


def test_the_help_for_completing_shows_how_to_cite():
    assert "--match" in work("todo complete --help").stdout.partition("example:")[2]


@pytest.mark.parametrize("words", ["claim", "complete todo_1 --lease wrong"])
def test_a_holder_without_its_token_is_told_how_to_get_another(words):
    work("goal create g --objective Tides")
    work("todo add Parse")
    work("agent register --agent-id ada")
    work("todo claim --agent-id ada")
    (cure,) = quoted_in(reason(f"todo {words} --agent-id ada"))
    assert shell(f"{cure} --field todo_id").stdout == "todo_1\n"


def test_with_no_goal_both_ways_to_make_one_are_named():
    assert quoted_in(reason("status")) == ["lifeloop work plan load", "lifeloop work goal create"]


def test_a_taken_goal_id_names_the_project_that_has_it(project, tmp_path, monkeypatch):
    work("goal create tides --objective Tides")
    (tmp_path / "other" / ".git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "other")
    refused = reason("goal create tides --objective Tides")
    assert str(project) in refused
    assert "shared by all projects" in refused

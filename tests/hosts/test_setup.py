"""What `setup` does to a host's files."""

import json
import os
import subprocess
import sys
import tomllib
from importlib import import_module

import pytest

from hosts.kits import KITS, every_host
from lifeloop.hosts.catalog import HOSTS, setup_of
from lifeloop.hosts.command_lines import command_line
from lifeloop.hosts.setup_contract import Commands
from support.installed import files, hook_command, installed, plant, plant_first_release, setup

hosts_of_first_release = pytest.mark.parametrize("host", ["claude-code", "codex"])


def is_subsequence(short, long):
    rest = iter(long)
    return all(byte in rest for byte in short)


@every_host
@pytest.mark.parametrize("existing", [False, True])
def test_it_keeps_what_is_there_repeats_safely_and_undoes(project, tmp_path, host, existing):
    plant(project, KITS[host].settings if existing else {})
    before = files(tmp_path)
    assert "lifeloop" in setup(host, "--dry-run")["diff"]
    assert files(tmp_path) == before

    assert setup(host)["changed"]
    after = files(tmp_path)
    assert [name for name in before if not is_subsequence(before[name], after[name])] == []
    assert setup(host)["changed"] == []
    assert files(tmp_path) == after

    setup(host, "--undo")
    assert files(tmp_path) == before
    assert setup(host, "--undo")["changed"] == []


@every_host
def test_every_event_that_we_read_gets_a_hook(host):
    setup(host)
    moments = import_module(f"lifeloop.hosts.{HOSTS[host]}.hooks").MOMENTS
    assert installed(host).hooks.keys() == moments.keys()


def test_tool_hooks_have_matchers_and_the_end_a_short_timeout(project):
    setup("codex")
    hooks = json.loads((project / ".codex/hooks.json").read_text())["hooks"]
    assert hooks["PostToolUse"][0]["matcher"] == "Bash|apply_patch|update_plan"
    assert hooks["Stop"][0]["hooks"][0]["timeout"] == 10
    assert hooks["SessionEnd"][0]["hooks"][0]["timeout"] == 3


@every_host
def test_no_file_in_the_project_names_a_path_of_this_machine_or_a_secret(project, tmp_path, host):
    setup(host, "--state-dir", tmp_path / "mine", "--database-url", "postgresql://u:hunter2@h/d")
    written = b"".join(files(project).values()).decode()
    assert str(tmp_path) not in written
    assert sys.prefix not in written
    assert b"hunter2" not in b"".join(files(tmp_path).values())


@every_host
def test_line_ends_and_a_bom_are_kept(project, host):
    saved = {n: "\ufeff" + text.replace("\n", "\r\n") for n, text in KITS[host].settings.items()}
    plant(project, saved)
    before = files(project)
    setup(host)
    for name in saved:
        text = (project / name).read_bytes().decode()
        assert text.startswith("\ufeff")
        assert text.count("\n") == text.count("\r\n")
    setup(host, "--undo")
    assert files(project) == before


@every_host
def test_options_are_carried_and_stay_until_they_are_changed(host):
    setup(host, "--journal", "NO", "--send-back", "off", "--spec", "api")
    assert setup(host)["changed"] == []
    assert hook_command(host)[-6:] == ["--spec", "api", "--journal", "off", "--send-back", "off"]
    assert installed(host).server[-2:] == ["--spec", "api"]
    setup(host, "--journal", "on", "--spec=default")
    assert hook_command(host)[-4:] == ["--host", host, "--send-back", "off"]


@every_host
def test_the_users_own_set_up_touches_no_project(project, tmp_path, host):
    setup(host, "--user")
    assert files(project) == {}
    assert hook_command(host, None)[-1] == "--user"
    assert installed(host, None).server
    setup(host, "--user", "--undo")
    assert list((tmp_path / "home").iterdir()) == []


def test_the_users_linked_settings_stay_linked(tmp_path):
    plant(tmp_path, {"dotfiles/claude.json": "{}\n"})
    link = tmp_path / "home/.claude.json"
    link.symlink_to(tmp_path / "dotfiles/claude.json")
    setup("claude-code", "--user")
    assert "lifeloop" in (tmp_path / "dotfiles/claude.json").read_text()
    setup("claude-code", "--user", "--undo")
    assert link.read_text() == "{}\n"


def test_claude_code_gets_a_copy_for_subfolders_that_git_ignores(repo):
    setup("claude-code")
    shared, personal = (repo.folder / f".claude/settings{kind}.json" for kind in ("", ".local"))
    assert personal.read_text() == shared.read_text()
    assert "permissions" not in personal.read_text()
    untracked = repo.git("ls-files", "--others", "--exclude-standard").split()
    assert untracked == [".claude/settings.json", ".mcp.json"]


@every_host
@pytest.mark.parametrize("text", ["{ nonsense", "[]", '{"a": 1, "a": 2}'])
def test_a_file_that_cannot_be_parsed_stops_everything(project, tmp_path, host, text):
    for name in [name for name in KITS[host].settings if not name.endswith(".js")]:
        plant(project, KITS[host].settings | {name: text})
        before = files(tmp_path)
        assert setup(host)["error"] == "unusable_file"
        assert files(tmp_path) == before


@pytest.mark.parametrize(
    "server",
    [
        {"url": "theirs"},
        {},
        {"command": "lifeloop", "args": ["mcp"]},
        {"command": "npx", "args": ["lifeloop", "mcp", "--host", "claude-code"]},
    ],
)
def test_a_namesake_is_neither_overwritten_nor_removed(project, server):
    plant(project, {".mcp.json": json.dumps({"mcpServers": {"lifeloop": server}})})
    before = files(project)
    assert setup("claude-code")["error"] == "already_exists"
    assert setup("claude-code", "--undo")["changed"] == []
    assert files(project) == before


def test_settings_outside_the_project_are_left_alone(project, tmp_path):
    (project / ".codex").symlink_to(tmp_path / "home")
    assert setup("codex")["error"] == "outside_fence"
    (tmp_path / "home/.git").mkdir()
    assert setup("codex", "--project", tmp_path / "home")["field"] == "project"


@pytest.mark.parametrize(
    "text",
    ['mcp_servers.a.command = "x"\nsandbox_mode = "read-only"\n', "mcp_servers = {a = {}}\n"],
)
def test_other_toml_layouts_keep_their_meaning_and_their_comments(project, text):
    plant(project, {".codex/config.toml": text})
    path, before = project / ".codex/config.toml", tomllib.loads(text)
    setup("codex")
    after = tomllib.loads(path.read_text())
    assert after["mcp_servers"].pop("lifeloop")["command"] == "sh"
    assert after == before
    path.write_text(path.read_text() + "# later\n")
    setup("codex", "--undo")
    assert tomllib.loads(path.read_text()) == before
    assert "# later" in path.read_text()


def test_what_the_user_added_to_our_server_outlasts_an_upgrade(project, state):
    plant_first_release(project, "codex", state)
    path = project / ".codex/config.toml"
    path.write_text(path.read_text() + "startup_timeout_sec = 40  # slow disk\n")
    setup("codex")
    assert "startup_timeout_sec = 40  # slow disk\n" in path.read_text()
    setup("codex", "--undo")
    assert not path.exists()


def test_a_hook_that_the_user_built_on_ours_is_theirs(project):
    setup("codex")
    path = project / ".codex/hooks.json"
    path.write_text(path.read_text().replace("--host codex", "--host codex --spec a;./backup"))
    theirs = path.read_text()
    setup("codex")
    setup("codex", "--undo")
    assert path.read_text() == theirs


@hosts_of_first_release
def test_an_upgrade_gives_what_a_fresh_set_up_would(project, tmp_path, host):
    (tmp_path / "fresh/.git").mkdir(parents=True)
    setup(host, "--spec", "api", "--project", tmp_path / "fresh")
    plant_first_release(project, host, tmp_path / "old", spec="api")
    setup(host)
    assert installed(host).hooks == installed(host, tmp_path / "fresh").hooks
    assert installed(host).server == installed(host, tmp_path / "fresh").server
    assert str(tmp_path).encode() not in b"".join(files(project).values())


@hosts_of_first_release
def test_undo_removes_what_the_first_release_installed(project, state, host):
    plant_first_release(project, host, state)
    setup(host, "--undo")
    assert files(project) == {}


@pytest.mark.parametrize(
    ("host", "name", "text"),
    [
        ("claude-code", ".claude/settings.json", '{\n  "hooks": {},\n  "model": "x"\n}\n'),
        ("claude-code", ".claude/settings.local.json", '{"hooks": {"Stop": []}}'),
        ("claude-code", ".mcp.json", '{"mcpServers": {}}\n'),
        ("codex", ".codex/hooks.json", "{}\n"),
        ("gemini", ".gemini/settings.json", '{"hooks": {}, "mcpServers": {}} // mine\n'),
        ("opencode", "opencode.json", '{"mcp": {}}'),
    ],
)
def test_undo_leaves_what_was_empty_before(project, host, name, text):
    plant(project, {name: text})
    setup(host)
    setup(host)
    setup(host, "--undo")
    assert (project / name).read_text() == text


BATCH_FILE = "%USERPROFILE%\\.local\\share\\lifeloop-sidecar\\launch lifeloop.cmd"
FROM_WINDOWS = f'cmd /d /c if exist "{BATCH_FILE}" "{BATCH_FILE}" hook --host codex --spec '


def plant_stop_hook(project, command):
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}
    plant(project, {".codex/hooks.json": json.dumps({"hooks": hooks})})


def test_hooks_written_on_windows_give_way_to_those_that_serve_both_platforms(project):
    plant_stop_hook(project, FROM_WINDOWS + "billing")
    setup("codex")
    assert "USERPROFILE" not in (project / ".codex/hooks.json").read_text()
    assert installed("codex").hooks["Stop"][-2:] == ["--spec", "billing"]


def test_a_hook_in_which_cmd_would_find_a_second_command_is_not_ours(project):
    plant_stop_hook(project, FROM_WINDOWS + "a&echo")
    assert installed("codex").hooks == {}


def test_with_no_host_named_each_that_is_installed_is_set_up(project, tmp_path):
    bare = os.environ | {"PATH": str(tmp_path / "bin")}
    assert setup(env=bare)["error"] == "not_found"
    plant(tmp_path, {"bin/codex": "", "home/.claude/history.jsonl": ""})
    (tmp_path / "bin/codex").chmod(0o755)
    plant(project, {".codex/hooks.json": "{"})
    assert setup(env=bare)["error"] == "unusable_file"
    assert not (project / ".claude").exists()
    (project / ".codex/hooks.json").unlink()
    assert setup(env=bare)["hosts"] == ["claude-code", "codex"]
    assert setup("--undo")["hosts"] == ["claude-code", "codex"]
    assert [name for name in files(project) if not name.startswith(".git/")] == []


def test_no_hook_for_windows_is_a_shell_that_would_read_its_event_as_a_script(tmp_path):
    """Git Bash is given Claude Code's line, and other programs drop a hook's `args`."""
    words = command_line("hook", "claude-code", {}, user=False, form="cmd")
    older = {"type": "command", "command": words[0], "args": words[1:]}
    file = setup_of("claude-code").project_files(".")[0]
    text = json.dumps({"hooks": {"Stop": [{"hooks": [older]}]}})
    text = file.change(Commands(hook=words, server=[]), text)
    [[hook]] = (group["hooks"] for group in json.loads(text)["hooks"]["Stop"])
    assert "args" not in hook
    assert file.read(text).hooks["Stop"] == words
    launcher = tmp_path / "home/.local/share/lifeloop-sidecar/launch lifeloop.cmd"
    plant(launcher.parent, {launcher.name: 'echo "$@"'})
    launcher.chmod(0o755)
    shown = subprocess.check_output(["bash", "-c", hook["command"]], text=True)
    assert shown == "hook --host claude-code\n"

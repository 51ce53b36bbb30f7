import json
import tomllib

import pytest

from hosts.kits import KITS, every_host
from support.doors import cli


def setup(*arguments):
    done = cli("setup", *arguments)
    return json.loads(done.stdout or done.stderr)


def files(project):
    return {
        str(path.relative_to(project)): path.read_text()
        for path in project.rglob("*")
        if path.is_file()
    }


def plant(project, texts):
    for name, text in texts.items():
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text(text)


@every_host
@pytest.mark.parametrize("existing", [False, True])
def test_it_keeps_what_is_there_repeats_safely_and_undoes(project, state, host, existing):
    plant(project, KITS[host].settings if existing else {})
    before = files(project)
    assert "SessionEnd" in setup(host, "--dry-run")["diff"]
    assert files(project) == before
    setup(host, "--state-dir", "/an/old/place")
    assert (len(setup(host)["changed"]), setup(host)["changed"]) == (2, [])
    hooks, servers = (files(project)[name] for name in KITS[host].settings)
    assert (hooks.count(f"hook --state-dir {state}"), "/an/old" in hooks + servers) == (3, False)
    load = tomllib.loads if list(KITS[host].settings)[1].endswith(".toml") else json.loads
    parsed = load(servers)[KITS[host].servers_key]
    assert parsed["lifeloop"]["args"][-2:] == ["--state-dir", str(state)]
    assert ("db" in parsed) == existing
    setup(host, "--undo")
    assert (files(project), setup(host, "--undo")["changed"]) == (before, [])


@every_host
@pytest.mark.parametrize("which", [0, 1])
@pytest.mark.parametrize("text", ["{ nonsense", "[]", '{"a": 1, "a": 2}'])
def test_a_file_that_cannot_be_parsed_stops_everything(project, host, which, text):
    plant(project, {list(KITS[host].settings)[which]: text})
    before = files(project)
    assert (setup(host)["error"], files(project)) == ("unusable_file", before)


def test_it_leaves_a_namesake_and_settings_outside_the_project_alone(project, tmp_path):
    plant(project, {".mcp.json": '{"mcpServers": {"lifeloop": {"url": "theirs"}}}'})
    assert setup("claude-code")["error"] == "already_exists"
    (project / ".codex").symlink_to(tmp_path / "home")
    assert setup("codex")["error"] == "outside_fence"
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
    assert (sorted(after["mcp_servers"].pop("lifeloop")), after) == (["args", "command"], before)
    path.write_text(path.read_text() + "# later\n")
    setup("codex", "--undo")
    assert (tomllib.loads(path.read_text()), "# later" in path.read_text()) == (before, True)


def test_a_hook_that_the_user_built_on_ours_is_theirs(project):
    theirs = {"hooks": {"SessionStart": [{"hooks": [{"command": "./backup && lifeloop hook"}]}]}}
    plant(project, {".claude/settings.json": json.dumps(theirs)})
    setup("claude-code"), setup("claude-code", "--undo")
    assert json.loads((project / ".claude/settings.json").read_text()) == theirs


@every_host
def test_a_hook_that_names_no_host_is_ours_too(project, host):
    setup(host)
    hooks_file = project / next(iter(KITS[host].settings))
    current = hooks_file.read_text()
    hooks_file.write_text(current.replace(f" --host {host}", ""))
    assert setup(host)["changed"] == [str(hooks_file)]
    assert hooks_file.read_text() == current

import json
import tomllib

import pytest

from support.doors import cli

THEIRS = {
    "permissions": {"allow": ["Bash(ü)"]},
    "hooks": {
        "SessionStart": [{"matcher": "startup", "hooks": [{"type": "command", "command": "date"}]}]
    },
}
FILES = {
    "claude-code": {
        ".claude/settings.json": json.dumps(THEIRS, indent=4, ensure_ascii=False) + "\n",
        ".mcp.json": '{\n  "mcpServers": {\n    "db": {}\n  }\n}\n',
    },
    "codex": {
        ".codex/hooks.json": json.dumps(THEIRS, indent="\t", ensure_ascii=False) + "\n",
        ".codex/config.toml": '# mine\nmodel = "m"\n\n[mcp_servers.db]\ncommand = "db"  # ours\n',
    },
}
hosts = pytest.mark.parametrize("host", FILES)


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


@hosts
@pytest.mark.parametrize("existing", [False, True])
def test_it_keeps_what_is_there_repeats_safely_and_undoes(project, state, host, existing):
    plant(project, FILES[host] if existing else {})
    before = files(project)
    assert "SessionEnd" in setup(host, "--dry-run")["diff"]
    assert files(project) == before
    setup(host, "--state-dir", "/an/old/place")
    assert (len(setup(host)["changed"]), setup(host)["changed"]) == (2, [])
    hooks, servers = (files(project)[name] for name in FILES[host])
    assert (hooks.count(f"hook --state-dir {state}"), "/an/old" in hooks + servers) == (3, False)
    parsed = (
        tomllib.loads(servers)["mcp_servers"]
        if host == "codex"
        else json.loads(servers)["mcpServers"]
    )
    assert (parsed["lifeloop"]["args"][-2:], "db" in parsed) == (
        ["--state-dir", str(state)],
        existing,
    )
    setup(host, "--undo")
    assert (files(project), setup(host, "--undo")["changed"]) == (before, [])


@hosts
@pytest.mark.parametrize("which", [0, 1])
@pytest.mark.parametrize("text", ["{ nonsense", "[]", '{"a": 1, "a": 2}'])
def test_a_file_that_cannot_be_parsed_stops_everything(project, host, which, text):
    plant(project, {list(FILES[host])[which]: text})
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

"""The examples in docs/examples, run by the real, unmodified clients."""

import subprocess

from support.needs import REPOSITORY, node_package, program

EXAMPLES = REPOSITORY / "docs/examples"


def lines(*command):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode().splitlines()


def test_vscode_jsonrpc(monkeypatch):
    monkeypatch.setenv("NODE_PATH", str(node_package("vscode-jsonrpc").parent))
    assert lines("node", REPOSITORY / "tests/examples/vscode_jsonrpc.js") == [
        "half a thought",
        "not_found",
    ]


def test_emacs():
    shown = lines(program("emacs"), "-Q", "--batch", "-l", EXAMPLES / "emacs.el")
    assert shown == ["half a thought", "not_found"]


def test_neovim():
    script = f"luafile {EXAMPLES / 'neovim.lua'}"
    shown = lines(program("nvim"), "--clean", "--headless", "-c", script, "-c", "quit")
    assert shown == ["aGFsZiBhIHRob3VnaHQ=", "not_found"]

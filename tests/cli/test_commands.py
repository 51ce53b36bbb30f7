import json
import os
import resource
import signal
import subprocess
import sys
from contextlib import suppress
from importlib.metadata import version

import pytest

from lifeloop.cli.commands import OWN_COMMANDS, run_command
from lifeloop.cli.methods import words_of
from lifeloop.routing import all_routes
from support.doors import LIFELOOP, MIB, OneShot, cli
from support.needs import linux
from support.terminal import on_terminal

ENTRY = ("--thread", "t", "--key", "k")


def test_bytes_go_in_and_out_raw_and_metadata_goes_to_stderr():
    blob = bytes(range(256)) * 9 + b"\r\n"
    written = json.loads(cli("continuation", "put", *ENTRY, "--ttl-s", 99, stdin=blob).stdout)
    got = cli("continuation", "get", *ENTRY)
    assert (got.returncode, got.stdout) == (0, blob)
    assert json.loads(got.stderr) == {
        "client_id": "unknown",
        "written_at_epoch_s": written["written_at_epoch_s"],
        "ttl_s": 99,
    }


@pytest.mark.parametrize(
    ("arguments", "status", "name", "field"),
    [
        (("continuation", "get", *ENTRY), 1, "not_found", None),
        (("continuation", "list", "--thread", b"\xff"), 1, "invalid_identifier", "thread"),
        (("continuation", "get", "--thread", "t"), 2, "invalid_params", "key"),
        (("continuation", "put", *ENTRY, "--ttl", "5"), 2, "invalid_params", "ttl"),
        (("continuation", "put", *ENTRY, "--ttl-s", "soon"), 2, "invalid_params", "ttl_s"),
        (("continuation", "fetch"), 2, "invalid_params", "command"),
        (("call", "no.such"), 2, "method_not_found", None),
        (("call", "continuation.list", "{"), 2, "invalid_params", "params"),
        (("check", "--max-blob-bytes", "16M"), 2, "invalid_params", "max_blob_bytes"),
        (("continuation", "put", *ENTRY, "--state-dir", os.devnull), 3, "storage_failure", None),
    ],
)
def test_an_error_is_one_line_on_stderr_and_a_status(arguments, status, name, field):
    done = subprocess.run([LIFELOOP, *arguments], input=b"", capture_output=True)
    envelope = json.loads(done.stderr)
    assert (done.returncode, done.stdout, done.stderr.count(b"\n")) == (status, b"", 1)
    assert (envelope["error"], envelope.get("field")) == (name, field)


def test_every_level_has_help_with_an_example(capfd):
    paths = [words_of(route) for route in all_routes()] + [[name] for name in OWN_COMMANDS]
    for words in {tuple(path[:length]) for path in paths for length in range(len(path) + 1)}:
        with pytest.raises(SystemExit) as caught:
            run_command([], [*words, "--help"])
        example = capfd.readouterr().out.rpartition("\nexample")[2]
        assert (caught.value.code, " ".join(["lifeloop", *words]) in example) == (0, True), words


def test_version_by_both_names():
    expected = f"lifeloop {version('lifeloop-sidecar')}\n".encode()
    assert cli("--version").stdout == expected
    assert subprocess.check_output([sys.executable, "-m", "lifeloop", "--version"]) == expected


def test_a_flag_beats_its_variable_and_the_variable_the_default(monkeypatch, state, tmp_path):
    def state_dir(*flags):
        return OneShot(*flags).call("sidecar.info")["settings"]["state_dir"]

    assert state_dir() == str(state)
    monkeypatch.delenv("XDG_STATE_HOME")
    assert state_dir().startswith(str(tmp_path / "home"))
    monkeypatch.setenv("LIFELOOP_STATE_DIR", "/by/variable")
    assert (state_dir(), state_dir("--state-dir", "/by/flag")) == ("/by/variable", "/by/flag")


def test_reads_create_nothing(state):
    assert json.loads(cli("continuation", "list", "--thread", "t").stdout)["keys"] == []
    assert cli("check").returncode == cli("continuation", "drop", *ENTRY).returncode == 0
    assert not state.parent.exists()


def test_a_value_may_begin_with_a_dash(local):
    cli("continuation", "put", "--thread", "-t", "--key", "-x", stdin=b"v")
    assert local.get("-x", "-t") == b"v"


@pytest.mark.parametrize(
    ("words", "text"),
    [(["-html is wanted"], "-html is wanted"), (["--text=--"], "--"), (["--text", "--"], "--")],
)
def test_text_that_looks_like_a_flag_stays_text(words, text):
    added = cli("notebook", "requirement", "add", *words)
    assert json.loads(added.stdout)["text"] == text


def test_endless_stdin_is_refused_in_little_memory():
    linux()
    with open("/dev/zero") as endless:
        done = subprocess.run(
            [LIFELOOP, "continuation", "put", *ENTRY],
            stdin=endless,
            capture_output=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (200 * MIB, 200 * MIB)),
        )
    assert json.loads(done.stderr) == {"error": "blob_too_large", "max_bytes": 16 * MIB}


def test_a_closed_stdout_leaves_no_traceback(local):
    local.put("k", bytes(MIB))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([LIFELOOP, "continuation", "get", *ENTRY], **pipes) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_a_closed_stdin_stores_nothing(local):
    done = cli("continuation", "put", *ENTRY, preexec_fn=lambda: os.close(0))
    assert (done.returncode, local.get("k")) == (3, None)


def test_ctrl_c_leaves_no_traceback_and_no_entry(local):
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([LIFELOOP, "continuation", "put", *ENTRY], **pipes) as process:
        process.stdin.write(bytes(MIB))  # Returns only once the command is reading.
        process.send_signal(signal.SIGINT)
        # A signal that lands just before a read is seen only once that read returns.
        with suppress(BrokenPipeError):
            os.write(process.stdin.fileno(), b"x")
        assert (process.stderr.read(), process.wait(), local.get("k")) == (b"", 130, None)


def test_a_one_shot_get_loads_no_heavy_library(local):
    local.put("k", b"v")
    log = cli("continuation", "get", *ENTRY, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in log.stderr.decode().splitlines()}
    assert loaded & {"msgspec", "anyio", "jsonrpcserver", "rich", "sqlite3"} == {"msgspec"}


def test_a_terminal_gets_a_view_but_the_specified_commands_never_change(local):
    local.put("k", b"v")
    assert "entry count" in on_terminal("continuation", "threads")
    assert json.loads(on_terminal("continuation", "threads", "--json"))["next_cursor"] is None
    assert json.loads(on_terminal("continuation", "list", "--thread", "t"))["thread"] == "t"


def test_a_file_name_cannot_drive_the_terminal(local, state):
    local.put("k", b"v")
    (state / "continuation/t/\x1b]0;title\x07[bold]").touch()
    assert r"\x1b]0;title\x07[bold]" in on_terminal("check")


def run_after(preparation, *arguments, stdin=""):
    program = f"import os, sys; from lifeloop.cli.main import main; {preparation}; sys.exit(main())"
    return subprocess.run(
        [sys.executable, "-c", program, *arguments], input=stdin, capture_output=True, text=True
    )


@pytest.mark.parametrize(
    ("module", "extra", "command"),
    [("mcp", "mcp", "mcp"), ("psycopg", "postgres", "work status --database-url postgresql:///x")],
)
def test_a_missing_extra_names_its_install_command(module, extra, command):
    done = run_after(f"sys.modules[{module!r}] = None", *command.split())
    assert f"-m pip install '.[{extra}]'" in json.loads(done.stderr)["reason"]


BUG = "import lifeloop.resume.routes as r; r.render_brief = lambda *a: {}['s3cret']"


def test_a_bug_is_an_envelope_and_never_a_promise_that_nothing_changed():
    done = run_after(BUG, "resume")
    assert (done.returncode, done.stdout) == (3, "")
    assert json.loads(done.stderr)["error"] == "internal_error"
    assert "KeyError" in done.stderr
    assert "s3cret" not in done.stderr


def test_a_bug_in_the_hook_is_the_same_envelope():
    done = run_after(BUG, "hook", stdin='{"hook_event_name": "SessionStart"}')
    assert (done.returncode, done.stdout) == (1, "")
    assert json.loads(done.stderr)["error"] == "internal_error"

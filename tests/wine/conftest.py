"""These tests run on a Windows Python, so only tests/wine/run collects them."""

import os
import subprocess
import sys

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Skipped never means passed."""
    report = yield
    if report.skipped:
        report.outcome = "failed"
    return report


def pytest_collectreport(report):
    if report.skipped:
        pytest.exit(f"{report.nodeid} was skipped", 1)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """Every test runs in a scratch project, with a scratch profile and state folder."""
    for name in [name for name in os.environ if name.startswith(("LIFELOOP_", "XDG_", "CLAUDE"))]:
        monkeypatch.delenv(name)
    folder = tmp_path / "project"
    (folder / ".git").mkdir(parents=True)
    (tmp_path / "home").mkdir()
    for name in ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.setenv("LIFELOOP_STATE_DIR", str(tmp_path / "state"))
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def lifeloop():
    """Runs one command, and gives the finished process, with its output as bytes."""

    def run(*arguments, stdin=b"", **options):
        command = [sys.executable, "-m", "lifeloop", *map(str, arguments)]
        return subprocess.run(command, input=stdin, capture_output=True, timeout=120, **options)

    return run

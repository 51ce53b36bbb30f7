"""These tests start real agent programs, so only tests/real_hosts/run collects them."""

import os

import pytest

from real_hosts.rig.machine import Machine

if "REAL_HOST_PACKAGES" not in os.environ:
    collect_ignore_glob = ["*"]


@pytest.fixture
def machine(tmp_path, repo):
    """A user's machine. Its project has a test that passes while app/code.py says `good`."""
    repo.write(".gitignore", "__pycache__/\n.pytest_cache/\n")
    repo.write("Makefile", "test:\n\tpytest -q\n")
    repo.write("app/test_code.py", _TEST_OF_THE_CODE)
    repo.commit()
    return Machine(home=tmp_path / "home", project=repo.folder, scratch=tmp_path / "rig")


_TEST_OF_THE_CODE = """\
import os
from pathlib import Path


def test_the_code_is_good():
    assert Path(__file__).with_name("code.py").read_text().startswith("good")


def test_the_service_is_up():
    assert not Path(os.environ["TMPDIR"], "outage").exists()
"""

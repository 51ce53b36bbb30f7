"""These tests start real clients, so only tests/real_clients/run collects them."""

import os

import pytest

from real_hosts.rig.machine import Machine

if "REAL_CLIENT_PACKAGES" not in os.environ:
    collect_ignore_glob = ["*"]


@pytest.fixture
def machine(tmp_path, repo):
    return Machine(home=tmp_path / "home", project=repo.folder, scratch=tmp_path / "rig")

"""These tests need the real frameworks, so only tests/frameworks/run collects them."""

import os

import pytest

from support.backend import ScriptedBackend

if "FRAMEWORK_PACKAGES" not in os.environ:
    collect_ignore_glob = ["*"]


@pytest.fixture(autouse=True)
def backend(monkeypatch):
    """The only model that a framework is told of, with no traces sent anywhere."""
    with ScriptedBackend() as backend:
        monkeypatch.setenv("OPENAI_BASE_URL", backend.url)
        monkeypatch.setenv("OPENAI_API_KEY", "dummy")
        monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
        monkeypatch.setenv("LANGSMITH_TRACING_V2", "false")
        yield backend

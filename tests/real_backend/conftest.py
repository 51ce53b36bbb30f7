"""These tests run a real model, so only tests/real_backend/run collects them."""

import os
import socket
import subprocess
from contextlib import ExitStack, suppress
from urllib.request import ProxyHandler, build_opener

import openai
import pytest

from support.backend import RunningProxy
from support.doors import wait_until

if "REAL_BACKEND_SERVER" not in os.environ:
    collect_ignore_glob = ["*"]

WAIT_S = 300


@pytest.fixture(scope="session")
def llama_url(tmp_path_factory):
    """llama.cpp's server on loopback. It picks the likeliest token, so its answers repeat."""
    server, model = os.environ["REAL_BACKEND_SERVER"], os.environ["REAL_BACKEND_MODEL"]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [server, "--model", model, "--host", "127.0.0.1", "--port", str(port)]
    command += ["--ctx-size", "1024", "--threads", "1", "--parallel", "1", "--temp", "0"]
    home = tmp_path_factory.mktemp("llama")
    log = home / "log"
    with (
        log.open("w") as output,
        subprocess.Popen(command, env={"HOME": home}, stdout=output, stderr=output) as process,
    ):

        def is_healthy():
            assert process.poll() is None, log.read_text()
            with suppress(OSError):
                health = f"http://127.0.0.1:{port}/health"
                return build_opener(ProxyHandler({})).open(health, timeout=5).read()

        try:
            wait_until(is_healthy, WAIT_S)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


@pytest.fixture
def connect(monkeypatch):
    """Gives the official client for a base URL."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ExitStack() as stack:
        yield lambda url: stack.enter_context(
            openai.OpenAI(base_url=url, api_key="dummy", max_retries=0, timeout=WAIT_S)
        )


@pytest.fixture
def proxy(llama_url, connect):
    with RunningProxy(llama_url) as running:
        yield running


@pytest.fixture
def client(proxy, connect):
    return connect(proxy.url)

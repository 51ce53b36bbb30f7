"""The README's example, the clients, the MCP server and the proxy."""

import socket
import subprocess
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import anyio
import pytest
from programs import LIFELOOP, REPOSITORY, WAIT_S, ask, installed, started

from lifeloop.client import AsyncClient, Client, NoReply

BLOB = b"\r\n\0\x1a"


def test_the_readmes_example_runs():
    example = [installed("python"), REPOSITORY / "docs/examples/survive.py"]
    done = subprocess.run(example, input=b"", capture_output=True, timeout=WAIT_S)
    assert done.stdout.endswith(b"a new sidecar reads: half a thought\r\n"), done.stderr
    assert done.returncode == 0


def test_the_blocking_client_finds_a_launcher_without_its_ending(state):
    with Client(state, command=[installed("lifeloop").removesuffix(".exe")]) as client:
        client.put("t", "k", BLOB)
        assert client.get("t", "k").blob == BLOB


def test_the_async_client_puts_and_gets(state):
    async def put_and_get():
        async with AsyncClient(state) as client:
            await client.put("t", "k", BLOB)
            return (await client.get("t", "k")).blob

    assert anyio.run(put_and_get) == BLOB


def test_a_client_whose_folder_is_gone_says_so(state, tmp_path):
    with Client(state, cwd=tmp_path / "gone") as client, pytest.raises(NoReply, match="no folder"):
        client.put("t", "k", BLOB)


def test_the_mcp_server_answers_a_tool_call_and_ends_with_its_input():
    greeting = {"capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    with started([*LIFELOOP, "mcp"]) as server:
        ask(server, "initialize", protocolVersion="2025-06-18", **greeting)
        server.stdin.write(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}\n')
        result = ask(server, "tools/call", name="resume", arguments={})["result"]
        assert not result["isError"], result
        server.stdin.close()
        assert server.wait(WAIT_S) == 0


def test_the_proxy_answers_from_its_store():
    # The backend is never asked, since an unknown id is refused first.
    with socket.create_server(("127.0.0.1", 0)) as backend:
        backend_url = f"http://127.0.0.1:{backend.getsockname()[1]}/v1"
        with started([*LIFELOOP, "proxy", "--port", "0", "--backend", backend_url]) as proxy:
            url = proxy.stdout.readline().decode().strip()
            with pytest.raises(HTTPError, match="404"):
                build_opener(ProxyHandler({})).open(f"{url}/responses/resp_{'A' * 22}")

"""docs/examples/proxy.py, between the official client and a backend that remembers nothing."""

import json
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import openai
import pytest

from support.needs import REPOSITORY

CALL = {
    "type": "function_call",
    "id": "fc_1",
    "call_id": "c1",
    "name": "capital",
    "arguments": "{}",
}
THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAA"}


def answer(text):
    return {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": text}],
    }


@pytest.fixture
def backend():
    script, seen = [[THOUGHT, CALL], [answer("Paris.")], [answer("Welcome.")]], []

    class Backend(BaseHTTPRequestHandler):
        def do_POST(self):
            seen.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            output = script.pop(0)
            events = [
                {"type": "response.output_item.done", "output_index": n, "item": item}
                for n, item in enumerate(output)
            ]
            events.append(
                {"type": "response.completed", "response": {"id": "theirs", "output": output}}
            )
            self.send_response(200)
            self.end_headers()
            self.wfile.write("".join(f"data: {json.dumps(event)}\n\n" for event in events).encode())

    with HTTPServer(("127.0.0.1", 0), Backend) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}", seen
        server.shutdown()


@contextmanager
def proxy(backend_url):
    command = [sys.executable, REPOSITORY / "docs/examples/proxy.py", backend_url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield openai.OpenAI(
                base_url=process.stdout.readline().strip(), api_key="ann", max_retries=0
            )
        finally:
            process.kill()


def test_a_tool_conversation_survives_a_restart(backend, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    url, seen = backend
    result = {"type": "function_call_output", "call_id": "c1", "output": "Paris"}
    with proxy(url) as client:
        first = client.responses.create(model="m", input="Capital?", instructions="Be brief.")
    with proxy(url) as client:
        *_, end = client.responses.create(
            model="m", input=[result], previous_response_id=first.id, stream=True
        )
        third = client.responses.create(
            model="m", input="Thanks", previous_response_id=end.response.id
        )
        with pytest.raises(openai.BadRequestError) as caught:
            client.with_options(api_key="eve").responses.create(
                model="m", previous_response_id=third.id
            )
    assert (first.output[1].name, third.output_text) == ("capital", "Welcome.")
    assert caught.value.code == "previous_response_not_found"
    question, thanks = ({"role": "user", "content": text} for text in ("Capital?", "Thanks"))
    history = [question, THOUGHT, CALL, result, answer("Paris."), thanks]
    assert seen[2] == {"model": "m", "input": history, "stream": True, "store": False}

"""Puts previous_response_id in front of a stateless Responses API backend.

python proxy.py BACKEND_URL   prints the base_url to give an OpenAI client.
"""

import hashlib
import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import Request, urlopen

import msgspec
from msgspec import Raw

from lifeloop.client import Client
from lifeloop_protocol import chain
from lifeloop_protocol.errors import Refusal

sidecar = Client()


class Proxy(BaseHTTPRequestHandler):
    def do_POST(self):
        # The scope comes from who is calling, never from what they send.
        key = self.headers["Authorization"] or ""
        scope = chain.Scope(principal_id=hashlib.sha256(key.encode()).hexdigest())
        body = self.rfile.read(int(self.headers["Content-Length"]))
        asked, exactly = json.loads(body), msgspec.json.decode(body, type=dict[str, Raw])
        try:
            turn = sidecar.call(chain.RESOLVE, chain.Resolve(scope=scope, request=exactly))
            response_id = sidecar.call(chain.RESERVE, chain.Reserve(scope=scope)).response_id
        except Refusal as refusal:
            error = {"type": "invalid_request_error", "code": refusal.name, "message": str(refusal)}
            self.begin(400, "application/json")
            self.wfile.write(json.dumps({"error": error}).encode())
            return

        ours = {"scope": scope, "response_id": response_id}
        link = {"previous_response_id": turn.previous_response_id}
        outgoing = msgspec.json.encode(turn.request | {"stream": True, "store": False})
        headers = {"Authorization": key, "Content-Type": "application/json"}
        forwarded = Request(f"{sys.argv[1]}/responses", outgoing, headers)

        def record(**fields):
            if asked.get("store") is not False:
                sidecar.call(chain.RECORD, chain.RecordEvents(**ours, **fields))

        try:
            record(input_items=turn.input_items, **link)
            with urlopen(forwarded, timeout=600) as lines:
                self.begin(200, "text/event-stream" if asked.get("stream") else "application/json")
                for data in (line[5:] for line in lines if line.startswith(b"data: {")):
                    # First, so that the turn is on disk by the time the client sees its end.
                    record(events=[Raw(data)])
                    event = json.loads(data)
                    if "response" in event:
                        response = event["response"] = (
                            event["response"] | link | {"id": response_id}
                        )
                    if asked.get("stream"):
                        self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())
            if not asked.get("stream"):
                self.wfile.write(json.dumps(response).encode())
        finally:
            sidecar.call(chain.RELEASE, chain.ReleaseResponse(**ours))

    def begin(self, status, content_type):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()


with sidecar, ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
    print(f"http://127.0.0.1:{server.server_port}/v1", flush=True)
    server.serve_forever()

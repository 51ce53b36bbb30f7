"""The mock model: an HTTP server on loopback that follows a script and keeps every request."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from real_hosts.rig import apis
from real_hosts.rig.requests import Request
from real_hosts.rig.script import LEASE, PLAN_FILE, SUMMARY, Reply

# Each run has a network of its own, so the port is always free.
_ADDRESS = ("127.0.0.1", 8400)
MODEL_URL = "http://{}:{}".format(*_ADDRESS)
_SUB_AGENT_DEADLINE_S = 60
_A_LEASE = r'"lease\\?":\\?"([\w-]+)'
_A_PLAN_FILE = r"/\S+/plans/[\w-]+\.md"


class MockModel(ThreadingHTTPServer):
    def __init__(self, script):
        super().__init__(_ADDRESS, _Handler)
        self.requests = []
        self._to_agent = iter(script.agent)
        self._to_sub_agent = iter(script.sub_agent)
        self._sub_agent_has_asked = threading.Event()

    def reply_to(self, request):
        self.requests.append(request)
        match request.purpose:
            case "agent":
                reply = next(self._to_agent, Reply())
                if reply.waits_for_sub_agent:
                    self._sub_agent_has_asked.wait(_SUB_AGENT_DEADLINE_S)
                return _filled_in(reply, request)
            case "sub_agent":
                self._sub_agent_has_asked.set()
                return _filled_in(next(self._to_sub_agent, Reply()), request)
            case "summary":
                return Reply(text=f"<summary>{SUMMARY}</summary>")
            case _:
                return Reply(text="{}")


def _filled_in(reply, request):
    for call in reply.calls:
        if isinstance(call.arguments, str):  # A script.
            if LEASE in call.arguments:
                lease = re.findall(_A_LEASE, request.text)[-1]
                call.arguments = call.arguments.replace(LEASE, lease)
            continue
        if PLAN_FILE in call.arguments.values():
            call.arguments["file_path"] = re.findall(_A_PLAN_FILE, request.text)[-1]
        if LEASE in call.arguments.values():
            call.arguments["lease"] = re.findall(_A_LEASE, request.text)[-1]
    return reply


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(self.path, body)
        reply = self.server.reply_to(request)
        if request.purpose == "count":
            self._send_json({"input_tokens": reply.tokens_used, "totalTokens": reply.tokens_used})
        elif "/messages" in self.path and body.get("stream"):
            self._send_events(apis.anthropic_events(request, reply))
        elif "/messages" in self.path:
            self._send_json(apis.anthropic_message(request, reply))
        elif "/responses" in self.path:
            self._send_events(apis.responses_events(reply))
        elif ":streamGenerateContent" in self.path:
            self._send_events([apis.gemini_response(reply)])
        elif ":generateContent" in self.path:
            self._send_json(apis.gemini_response(reply))
        else:
            self.send_error(404)

    def do_GET(self):
        self.send_error(404)

    def do_HEAD(self):
        self._send("text/plain", "")

    def _send_json(self, value):
        self._send("application/json", json.dumps(value))

    def _send_events(self, events):
        lines = []
        for event in events:
            if "type" in event:
                lines.append(f"event: {event['type']}\n")
            lines.append(f"data: {json.dumps(event)}\n\n")
        self._send("text/event-stream", "".join(lines))

    def _send(self, content_type, text):
        data = text.encode()
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        """Stderr belongs to the program under test."""

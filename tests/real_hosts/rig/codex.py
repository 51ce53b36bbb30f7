"""Drives Codex, whose models call tools either one by one or from a script."""

import json
import re

import tomlkit

from real_hosts.rig.host import Host, installed
from real_hosts.rig.model import MODEL_URL
from real_hosts.rig.script import SUB_AGENT_TASK, Call, Reply

_PROGRAM = "@openai/codex/bin/codex.js"


class Codex(Host):
    name = "codex"
    leaving = "/quit"
    tokens_that_fill_the_context = 150_000
    variables = {"MOCK_API_KEY": "dummy"}
    # A model that Codex does not know gets plain function tools.
    model = "mock"

    def __init__(self, machine):
        super().__init__(machine)
        provider = {
            "name": "mock",
            "base_url": f"{MODEL_URL}/v1",
            "env_key": "MOCK_API_KEY",
            "wire_api": "responses",
        }
        settings = {
            "model": self.model,
            "model_provider": "mock",
            "model_auto_compact_token_limit": 100_000,
            # Codex gives a server about a second, then asks the model without its tools. A real
            # model takes long enough for them to be in the second request, but the mock does not.
            "mcp_optional_startup_grace_ms": 30_000,
            "check_for_update_on_startup": False,
            "sandbox_mode": "workspace-write",
            # The scratch HOME is under /tmp, and the sandbox must guard it as it does a real one.
            "sandbox_workspace_write": {"exclude_slash_tmp": True},
            "model_providers": {"mock": provider},
            "analytics": {"enabled": False},
            "tools": {"update_plan": {"enabled": True}},
        }
        machine.write_at_home(".codex/config.toml", tomlkit.dumps(settings))

    def command(self, prompt, resume, flags):
        session = ["resume", "--last"] if resume else []
        return ["node", installed(_PROGRAM), "exec", *flags, *session, prompt]

    def interactive(self):
        return ["node", installed(_PROGRAM), "--no-daemon"]

    def trust(self, folder):
        """Stores what Codex's dialogs do: the folder's trust, then the hash of each hook."""
        self._store(["projects", str(folder)], {"trust_level": "trusted"})
        for hook in self._hooks_found(folder):
            self._store(["hooks", "state", hook["key"]], {"trusted_hash": hook["currentHash"]})

    def _store(self, keys, value):
        path = self.machine.home / ".codex/config.toml"
        table = settings = tomlkit.parse(path.read_text())
        for key in keys[:-1]:
            table = table.setdefault(key, tomlkit.table(is_super_table=True))
        table[keys[-1]] = value
        path.write_text(tomlkit.dumps(settings))

    def _hooks_found(self, folder):
        command = ["node", installed(_PROGRAM), "app-server"]
        with self.machine.talk_to(command, cwd=folder, variables=self.variables) as server:
            _request(server, "initialize", {"clientInfo": {"name": "tests", "version": "1"}})
            return _request(server, "hooks/list", {"cwds": [str(folder)]})["data"][0]["hooks"]

    def shell(self, command):
        # A login shell would reset the PATH, and a command that outlasts its yield is left running.
        return Call("exec_command", {"cmd": command, "login": False, "yield_time_ms": 30_000})

    def shell_in(self, folder, command):
        """The steps that run a command in a folder which its line does not name."""
        call = self.shell(command)
        call.arguments["workdir"] = str(self.machine.project / folder)
        return [call]

    def tools_at_hand(self, request):
        """Lifeloop's tools that the model is shown without a search."""
        return set(request.tools)

    def latest_session_id(self):
        # A log's name starts with its time.
        with max(self.machine.home.glob(".codex/sessions/**/*.jsonl")).open() as log:
            return json.loads(log.readline())["payload"]["id"]

    def mcp(self, tool, **arguments):
        return Call(tool, arguments, namespace="mcp__lifeloop")

    def plan(self, *steps):
        plan = [{"step": step, "status": "pending"} for step in steps]
        return [Call("update_plan", {"plan": plan})]

    def delegate(self):
        """The steps that start a sub-agent and wait for it."""
        spawn = Call("spawn_agent", {"message": SUB_AGENT_TASK}, namespace="multi_agent_v1")
        return [spawn, Reply(waits_for_sub_agent=True)]


class CodexInScriptMode(Codex):
    """This model has one tool, which runs JavaScript that calls the others."""

    model = "gpt-6.1-sol"

    def in_one_message(self, calls):
        lines = ['// @exec: {"yield_time_ms": 60000}']
        for call in calls:
            function = "__".join(filter(None, [call.namespace, call.tool]))
            lines.append(f"text(await tools.{function}({json.dumps(call.arguments)}));")
        return Reply([Call("exec", "\n".join(lines))])

    def tools_at_hand(self, request):
        definitions = [message["tools"] for message in request.messages if "tools" in message]
        return set(re.findall(r"mcp__lifeloop__(\w+)", json.dumps(definitions)))

    def delegate(self):
        # By default it would inherit the whole conversation, the brief included.
        task = {"task_name": "survey", "message": SUB_AGENT_TASK, "fork_turns": "none"}
        spawn = Call("spawn_agent", task, namespace="collaboration")
        return [Reply([spawn]), Reply(waits_for_sub_agent=True)]


def _request(server, method, params):
    print(json.dumps({"id": method, "method": method, "params": params}), file=server.stdin)
    server.stdin.flush()
    answers = (answer for answer in map(json.loads, server.stdout) if answer.get("id") == method)
    return next(answers)["result"]

"""Drives OpenCode."""

from real_hosts.rig.host import NPM_ARCH, Host, installed
from real_hosts.rig.model import MODEL_URL
from real_hosts.rig.script import SUB_AGENT_TASK, Call


class OpenCode(Host):
    name = "opencode"
    tokens_that_fill_the_context = 199_000
    variables = {
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "npm_config_offline": "true",
    }

    def __init__(self, machine):
        super().__init__(machine)
        provider = {
            "npm": "@ai-sdk/anthropic",
            "options": {"baseURL": f"{MODEL_URL}/v1", "apiKey": "dummy"},
            "models": {"scripted": {"limit": {"context": 200_000, "output": 8_000}}},
        }
        settings = {
            "model": "mock/scripted",
            "enabled_providers": ["mock"],
            "provider": {"mock": provider},
            "share": "disabled",
        }
        machine.write_at_home(".config/opencode/opencode.json", settings)

    def command(self, prompt, resume, flags):
        program = installed(f"opencode-linux-{NPM_ARCH}/bin/opencode")
        return [program, "run", *(["--continue"] if resume else []), *flags, prompt]

    def interactive(self):
        return self.command("", False, ())[:1]

    def trust(self, folder):
        """OpenCode asks nothing."""

    def shell(self, command):
        return Call("bash", {"command": command, "description": "Run a command"})

    def mcp(self, tool, **arguments):
        return Call(f"lifeloop_{tool}", arguments)

    def plan(self, *steps):
        todos = [{"content": step, "status": "pending", "priority": "high"} for step in steps]
        return [Call("todowrite", {"todos": todos})]

    def delegate(self):
        """The steps that start a sub-agent and wait for it."""
        task = {"description": "Survey", "prompt": SUB_AGENT_TASK, "subagent_type": "general"}
        return [Call("task", task)]

    def shell_in(self, folder, command):
        return [Call("bash", {"command": command, "description": "Run", "workdir": folder})]

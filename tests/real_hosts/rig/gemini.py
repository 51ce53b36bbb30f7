"""Drives Gemini CLI."""

from real_hosts.rig.host import Host, installed
from real_hosts.rig.model import MODEL_URL
from real_hosts.rig.script import SUB_AGENT_TASK, Call


class Gemini(Host):
    name = "gemini"
    leaving = "/quit"
    tokens_that_fill_the_context = 900_000
    variables = {
        "GOOGLE_GEMINI_BASE_URL": MODEL_URL,
        "GEMINI_API_KEY": "dummy",
        "GEMINI_CLI_NO_RELAUNCH": "1",
    }

    def __init__(self, machine):
        super().__init__(machine)
        self._trusted = {}
        settings = {
            "model": {"name": "gemini-2.5-pro"},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }
        machine.write_at_home(".gemini/settings.json", settings)

    def command(self, prompt, resume, flags):
        session = ["--resume", "latest"] if resume else []
        # Without --yolo, `-p` offers neither a shell nor MCP tools.
        return ["node", installed(".bin/gemini"), "-p", prompt, "--yolo", *session, *flags]

    def interactive(self):
        return ["node", installed(".bin/gemini"), "--yolo"]

    def trust(self, folder):
        self._trusted[str(folder)] = "TRUST_FOLDER"
        self.machine.write_at_home(".gemini/trustedFolders.json", self._trusted)

    def compact(self, prompt="go on", *steps, cwd=None):
        # Gemini keeps the newest part of a history whole, so a long turn must push the rest back.
        self.ask("ok", self.shell("seq 3000"), self.shell("seq 3001"), resume=True, cwd=cwd)
        return super().compact(prompt, *steps, cwd=cwd)

    def shell(self, command):
        return Call("run_shell_command", {"command": command})

    def mcp(self, tool, **arguments):
        return Call(f"mcp_lifeloop_{tool}", arguments)

    def plan(self, *steps):
        todos = [{"description": step, "status": "pending"} for step in steps]
        return [Call("write_todos", {"todos": todos})]

    def delegate(self):
        """The steps that start a sub-agent and wait for it."""
        return [Call("invoke_agent", {"agent_name": "generalist", "prompt": SUB_AGENT_TASK})]

    def shell_in(self, folder, command):
        return [Call("run_shell_command", {"command": command, "dir_path": folder})]

"""Drives GitHub Copilot CLI."""

from real_hosts.rig.host import NPM_ARCH, Host, installed
from real_hosts.rig.model import MODEL_URL
from real_hosts.rig.script import SUB_AGENT_TASK, Call


class Copilot(Host):
    name = "copilot"
    tokens_that_fill_the_context = 195_000
    variables = {
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_PROVIDER_BASE_URL": MODEL_URL,
        "COPILOT_PROVIDER_TYPE": "anthropic",
        "COPILOT_PROVIDER_API_KEY": "dummy",
        "COPILOT_MODEL": "claude-sonnet-4.5",
    }

    def __init__(self, machine):
        super().__init__(machine)
        self._trusted = []

    def command(self, prompt, resume, flags):
        return [
            *self.interactive(),
            "-p",
            prompt,
            "--allow-all",
            *(["--continue"] * resume),
            *flags,
        ]

    def interactive(self):
        return [installed(f"@github/copilot-linux-{NPM_ARCH}/copilot")]

    def trust(self, folder):
        self._trusted.append(str(folder))
        self.machine.write_at_home(".copilot/config.json", {"trustedFolders": self._trusted})

    def compact(self, prompt="go on", *steps, cwd=None):
        # It goes on working while the summary is made, and then tells no hook.
        waits = [self.shell("sleep 1") for _ in range(2)]
        return super().compact(prompt, *waits, *steps, cwd=cwd)

    def shell_in(self, folder, command):
        """Each command has a shell of its own, so its line must name the folder."""
        return [self.shell(f"cd {folder} && {command}")]

    def plan(self, *steps):
        rows = ", ".join(f"('{step}', '{step}')" for step in steps)
        query = f"INSERT INTO todos (id, title) VALUES {rows}"
        return [Call("sql", {"description": "Plan", "query": query})]

    def shell(self, command):
        return Call("bash", {"command": command, "description": "Run a command"})

    def mcp(self, tool, **arguments):
        return Call(f"lifeloop-{tool}", arguments)

    def delegate(self):
        """The steps that start a sub-agent and wait for it."""
        task = {"name": "survey", "description": "Survey", "agent_type": "general-purpose"}
        return [Call("task", task | {"prompt": SUB_AGENT_TASK, "mode": "sync"})]

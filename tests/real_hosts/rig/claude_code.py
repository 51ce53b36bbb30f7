"""Drives Claude Code."""

from real_hosts.rig.host import NPM_ARCH, Host, installed
from real_hosts.rig.model import MODEL_URL
from real_hosts.rig.script import SUB_AGENT_TASK, Call


class ClaudeCode(Host):
    name = "claude-code"
    tokens_that_fill_the_context = 990_000
    variables = {
        "ANTHROPIC_BASE_URL": MODEL_URL,
        "ANTHROPIC_API_KEY": "dummy",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        # The default model has no plan tool without it.
        "CLAUDE_CODE_ENABLE_TODO_TOOLS": "1",
    }

    def command(self, prompt, resume, flags):
        program = installed(f"@anthropic-ai/claude-code-linux-{NPM_ARCH}/claude")
        approvals = ["--permission-mode", "default", "--allowedTools", "Bash,Agent,mcp__lifeloop"]
        return [program, "-p", prompt, *approvals, *(["--continue"] if resume else []), *flags]

    def interactive(self):
        answers = {
            "hasCompletedOnboarding": True,
            "theme": "dark",
            "customApiKeyResponses": {"approved": ["dummy"], "rejected": []},
            "projects": {str(self.machine.project): {"hasTrustDialogAccepted": True}},
        }
        self.machine.write_at_home(".claude.json", answers)
        settings = {"showClearContextOnPlanAccept": True, "enableAllProjectMcpServers": True}
        self.machine.write_at_home(".claude/settings.json", settings)
        return self.command("", False, ())[:1]

    def trust(self, folder):
        """With `-p` it asks nothing, and the command line approves the tools."""

    def shell(self, command):
        return Call("Bash", {"command": command})

    def shell_in(self, folder, command):
        """The steps that run a command in a folder which its line does not name."""
        return [self.shell(f"cd {folder}"), self.shell(command)]

    def tools_at_hand(self, request):
        """Lifeloop's tools that the model is shown without a search."""
        return {name.removeprefix("mcp__lifeloop__") for name in request.tools}

    def latest_session_id(self):
        logs = self.machine.home.glob(".claude/projects/*/*.jsonl")
        return max(logs, key=lambda log: log.stat().st_mtime).stem

    def mcp(self, tool, **arguments):
        return Call(f"mcp__lifeloop__{tool}", arguments)

    def plan(self, *steps):
        return [Call("TaskCreate", {"subject": step, "description": step}) for step in steps]

    def delegate(self):
        """The steps that start a sub-agent and wait for it."""
        task = {"description": "Survey", "prompt": SUB_AGENT_TASK, "run_in_background": False}
        return [Call("Agent", task)]

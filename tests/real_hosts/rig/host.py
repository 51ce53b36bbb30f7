"""What the drivers of all hosts have in common."""

import os
import platform
from abc import ABC, abstractmethod
from pathlib import Path

from real_hosts.rig.person import at_the_screen, enter
from real_hosts.rig.script import Call, Reply, Script

NPM_ARCH = {"x86_64": "x64", "aarch64": "arm64"}.get(platform.machine())


def installed(path):
    return Path(os.environ["REAL_HOST_PACKAGES"], path)


class Host(ABC):
    """Drives one real program. Making a driver points the program at the mock model."""

    name: str  # as `lifeloop setup` takes it
    variables: dict[str, str]
    tokens_that_fill_the_context: int
    leaving = "/exit"

    def __init__(self, machine):
        self.machine = machine

    def set_up(self, *flags):
        """All that a user does: `lifeloop setup`, and yes to what the host then asks."""
        self.machine.lifeloop("setup", self.name, *flags)
        self.trust(self.machine.project)

    def ask(self, prompt, *steps, resume=False, cwd=None, flags=(), sub_agent=()):
        """Runs one prompt, in a new session or the latest. Each step is one message of the model:
        a call, a list of calls, or a Reply."""
        script = Script(list(map(self._reply, steps)), list(map(self._reply, sub_agent)))
        command = self.command(prompt, resume, flags)
        return self.machine.run(command, cwd=cwd, variables=self.variables, script=script)

    def at_screen(self, replies, *steps, flags=()):
        """Starts the interactive program, where a person takes the steps and then leaves."""
        command = at_the_screen(
            [*steps, enter(self.leaving)], list(map(str, [*self.interactive(), *flags]))
        )
        variables = self.variables | {"TERM": "xterm-256color"}
        return self.machine.run(
            command, variables=variables, script=Script(list(map(self._reply, replies)))
        )

    def compact(self, prompt="go on", *steps, cwd=None):
        """Resumes the latest session and fills its context, so that the host compacts it.
        The steps, and the run's last request, come after the compaction."""
        filling = self.in_one_message([self.shell("true")])
        filling.tokens_used = self.tokens_that_fill_the_context
        run = self.ask(prompt, filling, *steps, resume=True, cwd=cwd)
        assert run.requests("summary"), f"{self.name} did not compact"
        return run

    def _reply(self, step):
        if isinstance(step, Call):
            step = [step]
        return self.in_one_message(step) if isinstance(step, list) else step

    def in_one_message(self, calls):
        return Reply(calls)

    @abstractmethod
    def command(self, prompt, resume, flags):
        """The command line that runs one prompt and exits."""

    @abstractmethod
    def interactive(self):
        """The command line that opens its screen, past any first-time questions."""

    @abstractmethod
    def trust(self, folder):
        """Records the answers of a user who trusts the folder, its hooks and its MCP server."""

    @abstractmethod
    def shell(self, command):
        """The model's call that runs a shell command."""

    @abstractmethod
    def mcp(self, tool, **arguments):
        """The model's call of one of Lifeloop's MCP tools."""

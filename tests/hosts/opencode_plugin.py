"""Runs our OpenCode plugin under node, and plays recorded events to it."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from support.needs import REPOSITORY, program, sample

SESSION, SUB_AGENT = "ses_d4ed61b24ffeuaDGA587Yvr5Az", "ses_d4ed60ab2fferu8wdUgnHPeyaI"
PLUGIN = REPOSITORY / "sidecar/lifeloop/hosts/opencode/plugin.js"

# Stands in for the hook: it keeps what it is sent, and gives the reply that the test has chosen.
_RECORDER = 'cat >> "$0/sent"; echo >> "$0/sent"; cat "$0/reply"'


@dataclass
class Played:
    # The payloads that reached the recorder.
    sent: list
    # Each step's output, as the plugin left it.
    outputs: list
    # What the plugin asked OpenCode to tell the model.
    prompts: list


def request(session=SESSION):
    """The step before each request to the model."""
    given = {"sessionID": session, "provider": {"key": "sk-of-the-provider"}}
    return {"hook": "experimental.chat.system.transform", "input": given, "output": {"system": []}}


def event(kind, **properties):
    return {"event": {"type": kind, "properties": {"sessionID": SESSION, **properties}}}


def drive_plugin(project, *steps, installed=(), reply="", hook=None, environment=None, argv=()):
    """A step is a recorded event's name, or an event. Without `installed` copies of the plugin,
    it runs `hook`, or else the recorder."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "reply").write_text(reply and json.dumps(reply))
        (folder / "sent").touch()
        command = json.dumps(hook or ["sh", "-c", _RECORDER, name])
        bare = PLUGIN.read_text().replace('["lifeloop", "hook", "--host", "opencode"]', command)
        texts = [path.read_text() for path in installed] or [bare]
        plugins = [folder / f"{number}.mjs" for number in range(len(texts))]
        for plugin, text in zip(plugins, texts, strict=True):
            plugin.write_text(text)
        job = {
            "plugins": list(map(str, plugins)),
            "directory": str(project),
            "steps": [
                _recorded(step, project) if isinstance(step, str) else step for step in steps
            ],
        }
        done = subprocess.run(
            [program("node"), Path(__file__).with_name("opencode_host.mjs"), *argv],
            input=json.dumps(job),
            capture_output=True,
            text=True,
            timeout=120,
            env=environment,
        )
        assert (done.returncode, done.stderr) == (0, "")
        sent = [json.loads(line) for line in (folder / "sent").read_text().splitlines()]
        return Played(sent, **json.loads(done.stdout))


def _recorded(name, project):
    text = sample(f"hooks/opencode/{name}.json").read_text()
    return {"hook": name.partition("-")[0]} | json.loads(
        text.replace("/home/user/project", str(project))
    )

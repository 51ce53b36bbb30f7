import asyncio
import signal
import subprocess
import sys

import pytest

from lifeloop.adapters.openai_agents import LifeloopSession
from support.backend import events_of, plays, replies, says

HOST = """
import os, sys
from agents import Agent, Runner, function_tool
from lifeloop.adapters.openai_agents import LifeloopSession

@function_tool
def look_up(word: str) -> str:
    return os.kill(os.getpid(), 9) if word == "crash" else word.upper()

session = LifeloopSession("Ann/1", session_settings={"limit": 50})
Runner.run_sync(Agent("A", tools=[look_up]), sys.argv[1], session=session)
"""


def calls(word):
    call = {"type": "function_call", "id": f"fc_{word}", "call_id": word, "name": "look_up"}
    return plays(events_of(call | {"arguments": f'{{"word": "{word}"}}'}))


def test_a_run_killed_in_a_tool_is_continued_with_all_that_had_finished(backend):
    backend.will(calls("kettle"), calls("crash"), says("Done."))
    for prompt, status in {"Look it up": -signal.SIGKILL, "Go on": 0}.items():
        assert (
            subprocess.run([sys.executable, "-c", HOST, prompt], timeout=120).returncode == status
        )
    sent = backend.seen[-1].body["input"]
    texts = [item.get("content") or item.get("output") or item["call_id"] for item in sent]
    assert texts == ["Look it up", "kettle", "KETTLE", "Go on"]


COMPACTING = """
import asyncio, os, sys
from agents import OpenAIResponsesCompactionSession
from lifeloop.adapters.openai_agents import LifeloopSession
from lifeloop.client import Client

class Dying(Client):
    writes_left = int(sys.argv[1])

    def call(self, method, params):
        result = super().call(method, params)
        self.writes_left -= method.effect != "read"
        return result if self.writes_left else os.kill(os.getpid(), 9)

stored = LifeloopSession("s", client=Dying())
session = OpenAIResponsesCompactionSession("s", stored, compaction_mode="input")
asyncio.run(session.run_compaction({"force": True}))
"""


@pytest.mark.parametrize("writes", ["1", "2"])
def test_a_compaction_killed_after_any_write_loses_nothing(backend, writes):
    session = LifeloopSession("s")
    asyncio.run(session.add_items([{"role": "user", "content": "Long ago"}]))
    summary = {"type": "compaction", "id": "cmp_1", "encrypted_content": "short"}
    backend.will(replies({"id": "resp_1", "object": "response.compaction", "output": [summary]}))
    done = subprocess.run([sys.executable, "-c", COMPACTING, writes], timeout=120)
    assert done.returncode == -signal.SIGKILL
    assert asyncio.run(session.get_items()) == [summary]

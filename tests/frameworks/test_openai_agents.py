import signal
import subprocess
import sys

from support.backend import events_of, plays, says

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

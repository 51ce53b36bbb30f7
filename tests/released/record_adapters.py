"""Records a conversation through each adapter, and reads it back. It needs the real frameworks."""

import asyncio
import json
import operator
import shutil
from typing import Annotated, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from lifeloop.adapters.claude_agent import LifeloopSessionStore
from lifeloop.adapters.langgraph import LifeloopSaver
from lifeloop.adapters.openai_agents import LifeloopSession
from released.record_first import TEXT
from released.surface import parameters

ID = "Maß"
THREAD = {"configurable": {"thread_id": ID}}
SESSION = {"project_key": "tides", "session_id": ID}
SUB_AGENT = SESSION | {"subpath": "subagents/1"}


class State(TypedDict):
    log: Annotated[list, operator.add]


def asking_graph():
    graph = StateGraph(State).add_node("ask", lambda state: {"log": [interrupt("Which port?")]})
    return graph.add_edge(START, "ask").compile(LifeloopSaver())


async def fill():
    asking_graph().invoke({"log": [TEXT]}, THREAD)
    await LifeloopSession(ID).add_items([{"role": "user", "content": TEXT}])
    for key in (SESSION, SUB_AGENT):
        await LifeloopSessionStore().append(key, [{"type": "x", "uuid": "1", "customTitle": TEXT}])


async def answers():
    """What the stored conversations hold. The graph is also resumed from its question."""
    store = LifeloopSessionStore()
    return {
        "langgraph": asking_graph().invoke(Command(resume="Dover"), THREAD),
        "openai_agents": await LifeloopSession(ID).get_items(),
        "claude_agent": [await store.load(key) for key in (SESSION, SUB_AGENT)],
        "summaries": [each["data"] for each in await store.list_session_summaries("tides")],
    }


def surface():
    adapters = (LifeloopSaver, LifeloopSession, LifeloopSessionStore)
    return {f"{each.__module__}.{each.__name__}": parameters(each.__init__) for each in adapters}


def record(folder, state):
    asyncio.run(fill())
    shutil.copytree(state / "continuation", folder / "state/continuation")
    recorded = {"surface": surface(), "answers": asyncio.run(answers())}
    (folder / "state.json").write_text(json.dumps(recorded, indent=1) + "\n")

"""Asks two questions through the Agents SDK, and prints the text that each one streamed.

Usage: agents_sdk.py http|websocket. Over HTTP it resends its history, as it does by default.
"""

import asyncio
import sys

import agents


@agents.function_tool
def tide(port: str) -> str:
    """When the tide is high in a port."""
    return f"06:00 in {port}"


async def streamed(result):
    events = [each.data async for each in result.stream_events() if hasattr(each, "data")]
    print("".join(event.delta for event in events if event.type == "response.output_text.delta"))
    return result


async def main(transport):
    agents.set_tracing_disabled(True)
    agent = agents.Agent(name="Guide", model="mock", tools=[tide])
    question = "When is high tide in Brest?"
    if transport == "websocket":
        async with agents.responses_websocket_session() as session:
            run = session.run_streamed
            first = await streamed(run(agent, question, auto_previous_response_id=True))
            await streamed(run(agent, "Thanks", previous_response_id=first.last_response_id))
    else:
        first = await streamed(agents.Runner.run_streamed(agent, question))
        history = [*first.to_input_list(), {"role": "user", "content": "Thanks"}]
        await streamed(agents.Runner.run_streamed(agent, history))


asyncio.run(main(sys.argv[1]))

"""Conversations through the official client and the Agents SDK, neither of them modified."""

import asyncio
import gzip
import itertools
import json
import threading

import openai
import pytest

from support import needs
from support.backend import (
    THEIR_ID,
    WAIT_S,
    asked,
    call,
    delta,
    events_in,
    events_of,
    frame,
    message,
    plays,
    replies,
    result,
    says,
    streams,
)

both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def sample(name):
    return events_in(needs.sample(f"responses/{name}.sse").read_text())


def create(client, stream, **fields):
    answer = client.responses.create(model="m", stream=stream, **fields)
    return list(answer)[-1].response if stream else answer


@both_ways
def test_a_tool_call_and_its_result_reach_the_backend_as_one_request(client, backend, stream):
    backend.will(plays(sample("tool_call")), plays(sample("text")))
    first = create(client, stream, input="Capital?", instructions="Be brief.")
    answer = result(first.output[0].call_id)
    second = create(client, stream, input=[answer], previous_response_id=first.id)
    history = [asked("Capital?"), *sample("tool_call")[-1]["response"]["output"], answer]
    assert backend.seen[1].body == {
        "model": "m",
        "input": history,
        "stream": stream,
        "store": False,
        "include": ["reasoning.encrypted_content"],
    }
    assert second.output_text == "The capital of France is Paris."
    assert second.previous_response_id == first.id
    assert second.store is True


def test_reasoning_is_sent_back_as_its_done_event_gave_it(client, backend):
    events = sample("reasoning")
    backend.will(plays(events))
    first = create(client, True, input="Calculate")
    create(client, True, input="Again", previous_response_id=first.id)
    done = [event["item"] for event in events if event["type"] == "response.output_item.done"]
    assert backend.seen[1].body["input"][1:3] == done


def has_all_of(ours, theirs):
    """Whether two values are equal, but for fields that were added."""
    if isinstance(theirs, dict):
        return all(has_all_of(ours[name], value) for name, value in theirs.items())
    if isinstance(theirs, list):
        return all(has_all_of(*pair) for pair in zip(ours, theirs, strict=True))
    return ours == theirs


@pytest.mark.parametrize("name", ["text", "tool_call", "reasoning"])
def test_a_stream_is_the_backends_own_but_for_the_id(proxy, backend, name):
    recorded = needs.sample(f"responses/{name}.sse").read_text()
    backend.will(streams(recorded.encode()))
    answer = proxy.http.post("responses", json={"input": "Hi", "stream": True})
    got = events_in(answer.text)
    expected = events_in(recorded)
    for event, theirs in zip(got, expected, strict=True):
        if "response" in event:
            theirs["response"]["id"] = got[0]["response"]["id"]
        assert has_all_of(event, theirs), event
    assert sample(name)[0]["response"]["id"] not in answer.text
    assert answer.text.split("\n")[:-1:3] == [f"event: {event['type']}" for event in expected]
    assert answer.headers["x-request-id"] == "req_1"


def test_an_event_that_names_its_response_names_ours(proxy, backend):
    first, last = events_of()
    backend.will(streams(first, {"type": "response.audio.done", "response_id": THEIR_ID}, last))
    got = events_in(proxy.http.post("responses", json={"input": "Hi", "stream": True}).text)
    assert got[1]["response_id"] == got[0]["response"]["id"] != THEIR_ID


def test_the_clients_stream_helper_assembles_the_response(client, backend):
    backend.will(plays(sample("text")))
    with client.responses.stream(model="m", input="Capital?") as stream:
        assert stream.get_final_response().output_text == "The capital of France is Paris."


def test_an_event_is_relayed_before_the_next_is_made(client, backend):
    backend.will(streams(events_of()[0], delta("Hel"), then=lambda exchange: exchange.stall()))
    with client.responses.create(model="m", input="Hi", stream=True) as stream:
        assert next(event.delta for event in stream if event.type.endswith("delta")) == "Hel"


def test_a_whole_answer_is_kept_however_it_is_framed(client, backend):
    *events, last = events_of(message("Fine."))
    body = b"".join(map(frame, events))
    whole = json.dumps(last["response"], indent=1).encode()

    def drop(exchange):
        exchange.close_connection = True

    framings = {
        "no type": replies(body + frame(last), content_type=""),
        "typed as JSON": replies(body + frame(last)),
        "not streamed": replies(whole, content_type="text/event-stream"),
        "gzip": replies(gzip.compress(body + frame(last)), content_encoding="gzip"),
        "another name": streams(body, last | {"type": "response.done"}),
        "no response": streams(body, {"type": "response.completed"}),
        "no output": streams(body, last | {"response": {"output": []}}),
        "no last event": streams(body, b"data: [DONE]\n\n"),
        "dropped in the last line": streams(body, frame(last).strip(), then=drop),
    }
    for (name, step), stream in itertools.product(framings.items(), [False, True]):
        backend.will(step)
        response = create(client, stream, input="Hi")
        assert (response.status, response.output_text) == ("completed", "Fine."), name
        assert client.responses.retrieve(response.id).output == response.output, name


def test_a_call_whose_id_changes_is_shown_and_stored_once_as_it_was_streamed(client, backend):
    backend.will(streams(*events_of(call("streamed"))[:-1], events_of(call("final"))[-1]))
    first = create(client, True, input="Tide?")
    assert [item.call_id for item in first.output] == ["streamed"]
    create(client, True, input=[result("streamed")], previous_response_id=first.id)
    assert backend.seen[1].body["input"] == [asked("Tide?"), call("streamed"), result("streamed")]


def test_encrypted_reasoning_is_asked_for_until_a_model_refuses(client, backend):
    refusal = {"message": "Encrypted content is not supported with this model.", "param": "include"}
    backend.will(replies({"error": refusal}, 400))
    for model in ("plain", "plain", "thinker"):
        client.responses.create(model=model, input="Hi")
    client.responses.create(model="thinker", input="Hi", store=False)
    assert ["include" in each.body for each in backend.seen] == [True, False, False, True, False]


def test_numbers_pass_through_exactly(proxy, backend):
    number = "0.12345678901234567890123"
    backend.will(
        replies(b'{"status":"completed","top_p":%b,"output":[{"n":%b}]}' % ((number.encode(),) * 2))
    )
    created = proxy.http.post("responses", json={"input": "Hi"})
    assert created.text.count(number) == 2
    assert proxy.http.get(f"responses/{created.json()['id']}").text.count(number) == 2


@both_ways
def test_store_false_may_continue_a_turn_and_leaves_nothing(client, backend, records, stream):
    first = create(client, stream, input="One")
    before = records()
    second = create(client, stream, input="Two", previous_response_id=first.id, store=False)
    assert backend.seen[1].body["input"] == [asked("One"), message("Fine."), asked("Two")]
    assert second.store is False
    assert second.id != THEIR_ID
    assert records() == before


@both_ways
def test_a_response_cut_by_its_token_limit_can_be_continued(client, backend, stream):
    why = {"reason": "max_output_tokens"}
    backend.will(plays(events_of(message("Once up"), status="incomplete", incomplete_details=why)))
    cut = create(client, stream, input="A story")
    create(client, stream, input="Go on", previous_response_id=cut.id)
    assert backend.seen[1].body["input"] == [asked("A story"), message("Once up"), asked("Go on")]
    assert client.responses.retrieve(cut.id).incomplete_details.reason == "max_output_tokens"


def test_a_long_item_that_never_finished_is_kept_from_its_deltas(client, backend):
    created, ending = events_of(status="incomplete")
    words = [f"{number} " for number in range(3000)]
    backend.will(streams(created, *map(delta, words), ending))
    cut = create(client, True, input="Count")
    assert client.responses.retrieve(cut.id).output_text == "".join(words)


def test_an_omitted_model_is_that_of_the_turn_before(client, backend):
    first = client.responses.create(model="small", input="One")
    second = client.responses.create(input="Two", previous_response_id=first.id)
    client.responses.create(input="Three", previous_response_id=second.id)
    assert backend.seen[2].body["model"] == "small"


@both_ways
def test_a_turn_outlives_a_proxy_killed_at_its_last_event(start, backend, stream):
    doomed, other = start(), start()
    if stream:
        backend.will(streams(*map(frame, events_of(message("Fine."))), then=lambda e: e.stall()))
        events = doomed.client.responses.create(model="m", input="One", stream=True)
        first = next(event.response for event in events if event.type == "response.completed")
    else:
        first = create(doomed.client, False, input="One")
    doomed.kill()
    create(other.client, stream, input="Two", previous_response_id=first.id)
    assert backend.seen[1].body["input"] == [asked("One"), message("Fine."), asked("Two")]


def test_two_proxies_take_turns_in_one_conversation(on_each_database, start, backend):
    clients = [start().client, start().client]
    latest = None
    for number in range(6):
        latest = create(
            clients[number % 2], True, input=str(number), previous_response_id=latest
        ).id
    assert backend.seen[-1].body["input"][::2] == [asked(str(number)) for number in range(6)]
    assert clients[0].responses.retrieve(latest).created_at == 1


def test_more_streams_than_the_client_has_threads_are_open_at_once(proxy, backend):
    count = 100
    all_open = threading.Barrier(count, timeout=WAIT_S)
    created, *rest = events_of(message("Fine."))

    def finish(exchange):
        all_open.wait()
        exchange.emit(*rest)
        exchange.end()

    async def last_event(client):
        stream = await client.responses.create(model="m", input="Hi", stream=True)
        return [event.type async for event in stream][-1]

    async def main():
        async with openai.AsyncOpenAI(base_url=proxy.url, api_key="ann", max_retries=0) as client:
            return await asyncio.gather(*(last_event(client) for _ in range(count)))

    backend.will(*[streams(created, then=finish)] * count)
    assert asyncio.run(main()) == ["response.completed"] * count


@both_ways
def test_the_agents_sdk_runs_a_tool_and_carries_on(proxy, backend, stream):
    import agents

    @agents.function_tool
    def get_capital(country: str) -> str:
        return {"France": "Paris"}[country]

    async def run(agent, text, **options):
        options["run_config"] = agents.RunConfig(tracing_disabled=True)
        if not stream:
            return await agents.Runner.run(agent, text, **options)
        result = agents.Runner.run_streamed(agent, text, **options)
        async for _ in result.stream_events():
            pass
        return result

    async def main():
        async with openai.AsyncOpenAI(base_url=proxy.url, api_key="ann", max_retries=0) as client:
            model = agents.OpenAIResponsesModel("m", client)
            agent = agents.Agent(name="Guide", model=model, tools=[get_capital])
            first = await run(agent, "Capital?", auto_previous_response_id=True)
            return first, await run(agent, "Thanks", previous_response_id=first.last_response_id)

    backend.will(plays(sample("tool_call")), plays(sample("text")), says("Welcome."))
    first, second = asyncio.run(main())
    assert first.final_output == "The capital of France is Paris."
    assert second.final_output == "Welcome."
    kinds = [item.get("role") or item["type"] for item in backend.seen[2].body["input"]]
    assert kinds == ["user", "function_call", "function_call_output", "assistant", "user"]
    assert "previous_response_id" not in backend.seen[2].body


def test_a_call_that_the_backend_ran_itself_keeps_its_empty_call_id(proxy, backend):
    items = [
        {"type": "tool_search_call", "id": "tsc_1", "call_id": None, "execution": "server"},
        {"type": "x_search_call", "id": "xs_1", "call_id": ""},
    ]
    events = events_of(*items)
    backend.will(replies(events[-1]["response"]), streams(*events))
    for _ in ("whole", "streamed"):
        response = proxy.http.post("responses", json={"model": "m", "input": "Hi"}).json()
        assert response["output"] == items
    proxy.client.responses.create(model="m", input="On", previous_response_id=response["id"])
    assert backend.seen[-1].body["input"][1:-1] == items


def test_half_a_surrogate_pair_costs_one_character_and_not_the_turn(proxy, backend):
    cut, mended = "\U0001f30a \\ud83d \ud83d", "\U0001f30a \\ud83d \ufffd"
    created, *_, completed = events_of(message(cut))
    backend.will(replies(completed["response"]), streams(created, delta(cut), completed))
    for _ in ("whole", "streamed"):
        answer = proxy.http.post("responses", content=json.dumps({"model": "m", "input": cut}))
        assert backend.seen[-1].body["input"] == [asked(mended)]
        assert proxy.client.responses.retrieve(answer.json()["id"]).output_text == mended

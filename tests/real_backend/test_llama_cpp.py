"""The official client, through the proxy, to a server that keeps no responses of its own."""

import openai
import pytest
from openai.types.responses import ResponseStreamEvent
from pydantic import TypeAdapter

from support.backend import RunningProxy, events_in

BRIEF = {"model": "smol", "max_output_tokens": 16}
INTRODUCTION = {**BRIEF, "input": "My name is Priscilla. Say hello."}
QUESTION = {**BRIEF, "input": "What is my name?"}


def test_the_server_alone_can_neither_continue_nor_guess_the_name(llama_url, connect):
    direct = connect(llama_url)
    stranger = direct.responses.create(**QUESTION)
    assert "Priscilla" not in stranger.output_text
    with pytest.raises(openai.BadRequestError):
        direct.responses.create(**QUESTION, previous_response_id=stranger.id)


def test_a_follow_up_recalls_a_name_after_the_proxy_is_killed(proxy, client, llama_url, connect):
    first = client.responses.create(**INTRODUCTION)
    proxy.kill()
    with RunningProxy(llama_url) as restarted:
        responses = connect(restarted.url).responses
        second = responses.create(**QUESTION, previous_response_id=first.id)
        assert responses.retrieve(first.id).output_text == first.output_text
    assert "Priscilla" in second.output_text
    assert second.previous_response_id == first.id


def test_a_streamed_turn_is_stored_as_it_was_seen_and_can_be_continued(client):
    events = list(client.responses.create(**INTRODUCTION, stream=True))
    first = events[-1].response
    deltas = [event.delta for event in events if event.type == "response.output_text.delta"]
    assert {event.response.id for event in events if hasattr(event, "response")} == {first.id}
    assert len(deltas) > 1
    assert client.responses.retrieve(first.id).output_text == "".join(deltas)
    second = client.responses.create(**QUESTION, previous_response_id=first.id)
    assert "Priscilla" in second.output_text
    history = client.responses.input_items.list(second.id, order="asc").data
    assert [item.role for item in history] == ["user", "assistant", "user"]


def test_the_stream_helper_works_across_turns(client):
    with client.responses.stream(**INTRODUCTION) as stream:
        first = stream.get_final_response()
    with client.responses.stream(**QUESTION, previous_response_id=first.id) as stream:
        texts = [event.snapshot for event in stream if event.type == "response.output_text.delta"]
        second = stream.get_final_response()
    assert "Priscilla" in second.output_text
    assert texts[-1] == second.output_text


def test_the_servers_own_refusal_reaches_the_client(client):
    with pytest.raises(openai.BadRequestError, match="context"):
        client.responses.create(**BRIEF, input="tide " * 2000)


def test_the_models_pass_through(client, llama_url, connect):
    [theirs] = connect(llama_url).models.list()
    assert [model.id for model in client.models.list()] == [theirs.id]


def test_every_event_fits_the_clients_types(client):
    short_forms = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    asked = BRIEF | {"input": [*short_forms, {"role": "user", "content": "Count to three."}]}
    with client.responses.with_streaming_response.create(**asked, stream=True) as answer:
        events = events_in(answer.text())
    # The client's type for usage wants counts that only OpenAI makes.
    usage = events[-1]["response"].pop("usage")
    for event in events:
        TypeAdapter(ResponseStreamEvent).validate_python(event)
    assert [event["sequence_number"] for event in events] == [*range(len(events))]
    assert usage["output_tokens"] > 0


def test_an_unstored_turn_is_continued_over_a_websocket(client):
    with client.responses.connect() as connection:

        def create(**fields):
            connection.send({"type": "response.create", "store": False, **fields})
            return next(e.response for e in connection if e.type == "response.completed")

        first = create(**INTRODUCTION)
        assert "Priscilla" in create(**QUESTION, previous_response_id=first.id).output_text


def test_a_conversation_outgrows_the_context_and_goes_on(client):
    old = [{"role": "user", "content": "tide " * 900}, {"role": "assistant", "content": "Yes."}]
    introduction = {"role": "user", "content": INTRODUCTION["input"]}
    first = client.responses.create(**BRIEF, input=[*old, introduction])
    long = BRIEF | {"input": "Good morning. " * 30 + QUESTION["input"]}
    with pytest.raises(openai.BadRequestError, match="context"):
        client.responses.create(**long, previous_response_id=first.id)
    second = client.responses.create(**long, previous_response_id=first.id, truncation="auto")
    assert second.usage.input_tokens < 300
    assert second.output_text

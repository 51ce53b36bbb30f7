"""The official client, through the proxy, to a server that keeps no responses of its own."""

import openai
import pytest

from support.backend import RunningProxy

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

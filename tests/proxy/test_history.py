"""What the backend is sent of a conversation, and what happens when that is too much for it."""

import json

import openai
import pytest

from lifeloop.proxy.prompt import Prompt
from support.backend import asked, call, events_of, message, replies, result, says, streams
from support.chains import said

ORDERS = asked("Be brief.") | {"role": "system"}
FULL = {
    "code": 400,
    "message": "request (2032 tokens) exceeds the available context size (1024 tokens)",
    "type": "exceed_context_size_error",
}


def test_items_are_sent_in_their_full_form():
    question, answer = Prompt({"input": [said("a"), {"role": "assistant", "content": "b"}]}).items
    assert question == asked("a")
    assert answer == message("b", item_id=answer["id"])


def test_reasoning_that_only_the_backends_store_could_resolve_is_left_out():
    bare = {"type": "reasoning", "id": "rs_1", "summary": []}
    sealed = bare | {"encrypted_content": "c2VhbGVk"}
    plain = bare | {"content": [{"type": "reasoning_text", "text": "Hm."}]}
    rest = [result("a"), sealed, call("b"), result("b"), plain, message("Six.")]
    unlinked = {name: value for name, value in call("a").items() if name != "id"}
    assert Prompt({"input": [bare, call("a"), *rest]}).items == [unlinked, *rest]


def test_a_cut_answer_is_continued_without_its_loose_ends(client, backend):
    sealed = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2VhbGVk"}
    half = call("a", arguments='{"po', status="incomplete")
    text = message("High at") | {"status": "incomplete"}
    for output, new, replayed in (
        ([sealed], [], []),
        ([sealed, half], [], []),
        ([sealed, text], [], [sealed, text]),
        ([sealed, half], [result("a")], [sealed, half]),
    ):
        backend.will(streams(*events_of(*output, status="incomplete")))
        cut = client.responses.create(model="m", input="Tide?")
        new.append(asked("Go on"))
        client.responses.create(model="m", input=new, previous_response_id=cut.id)
        assert backend.seen[-1].body["input"] == [asked("Tide?"), *replayed, *new]


def shortenings(*items):
    prompt = Prompt({"input": list(items)})
    return [prompt.items for _ in iter(prompt.shorten, False)]


def test_whole_turns_go_first_and_then_rounds_of_calls_but_never_the_orders_or_the_task():
    first = [asked("One"), call("a"), result("a"), message("1")]
    early, late = [call("b"), call("c"), result("b"), result("c")], [call("d"), result("d")]
    assert shortenings(ORDERS, *first, asked("Two"), *early, *late) == [
        [ORDERS, asked("Two"), *early, *late],
        [ORDERS, asked("Two"), *late],
    ]


def test_a_message_between_a_call_and_its_output_is_no_place_to_cut():
    assert shortenings(asked("One"), call("a"), asked("Hurry"), result("a")) == []


def test_a_long_conversation_takes_few_tries():
    assert len(shortenings(*[asked("Tide?"), message("Six.")] * 500, asked("Thanks"))) < 30


def with_room_for(count, refusal):
    def step(exchange):
        fits = len(exchange.body["input"]) <= count
        (says("Fine.") if fits else refusal)(exchange)

    return step


def test_a_conversation_goes_on_past_a_full_context_and_past_the_depth_limit(start, backend):
    client = start("--chain-max-depth", "5").client
    created = events_of()[0]
    refusals = [
        replies({"error": FULL}, 400),
        streams(created, {"type": "error", "code": "context_length_exceeded", "message": "No"}),
        streams(*events_of(status="failed", error=FULL)),
    ]
    for refusal in refusals:
        backend.usual_step = with_room_for(5, refusal)
        ids = [None]
        for number in range(7):
            before = len(backend.seen)
            with client.responses.stream(
                model="m", input=str(number), previous_response_id=ids[-1], truncation="auto"
            ) as stream:
                ids.append(stream.get_final_response().id)
            assert len(backend.seen) - before <= 2
        assert backend.seen[-1].body["input"][::2] == [asked("4"), asked("5"), asked("6")]
        assert len(client.responses.input_items.list(ids[5]).data) == 9
        assert client.responses.retrieve(ids[6]).previous_response_id == ids[5]


def test_a_full_context_is_an_error_if_nothing_may_or_can_be_dropped(client, backend, records):
    long = [said("One"), message("1"), said("Two")]
    backend.will(*[replies({"error": FULL}, 400)] * 3)
    for truncation in ("disabled", "auto"):
        with pytest.raises(openai.BadRequestError) as caught:
            client.responses.create(model="m", input=long, truncation=truncation)
        assert json.loads(caught.value.response.text) == {"error": FULL}
    assert [len(each.body["input"]) for each in backend.seen] == [3, 3, 1]
    assert records() == 0

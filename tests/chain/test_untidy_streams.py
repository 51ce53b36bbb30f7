"""Streams as real backends send them: unnumbered, misnumbered, repeated or cut."""

import json
from itertools import product

import pytest
from msgspec import Raw
from openai.types.responses import ResponseInputItem
from pydantic import TypeAdapter

from lifeloop_protocol.method import Method

INPUT_ITEM = TypeAdapter(ResponseInputItem)
A = {"type": "function_call", "id": "fc_a", "call_id": "a", "name": "f", "arguments": '{"n":1}'}
B = A | {"id": "fc_b", "call_id": "b", "arguments": '{"n":2}'}
TEXT = {"type": "output_text", "text": "Hi", "annotations": []}
MESSAGE = {"type": "message", "id": "msg_1", "role": "assistant", "content": [TEXT]}


def event(kind, **fields):
    return {"type": f"response.{kind}", **fields}


def without(item, *fields):
    return {name: value for name, value in item.items() if name not in fields}


@pytest.fixture
def stored(chains):
    """The output that is stored for some events. A stream without an end counts as cut."""

    def output_of(events):
        response_id = chains.reserve(allow_incomplete=True)
        chains("record", response_id, events=events, input_items=[], finalize=True)
        return chains("get", response_id)["output_items"]

    return output_of


@pytest.mark.parametrize("indexes", [(None, None), (0, 0), (0, 1), (1, 2)])
def test_parallel_calls_are_stored_once_each_however_they_are_labelled(stored, indexes):
    for hidden, is_listed, repeats in product([(), ("id",), ("call_id",)], [True, False], [1, 2]):
        calls = [without(call, *hidden) for call in (A, B)]
        begun, finished = [], []
        for call, index in zip(calls, indexes, strict=True):
            begun += [
                event("output_item.added", output_index=index, item=call | {"arguments": ""}),
                event("function_call_arguments.delta", output_index=index, delta=call["arguments"]),
            ]
            finished += [event("output_item.done", output_index=index, item=call)] * repeats
        end = event("completed", response={"output": calls if is_listed else []})
        assert stored([*begun, *finished, end]) == calls


def test_interleaved_deltas_find_their_call_by_either_id(stored):
    events = [event("output_item.added", item=call | {"arguments": ""}) for call in (A, B)]
    for item_id, text in [("fc_a", "1"), ("b", "2"), ("a", "3"), ("fc_b", "4")]:
        events.append(event("function_call_arguments.delta", item_id=item_id, delta=text))
    assert [call["arguments"] for call in stored(events)] == ["13", "24"]


def test_an_item_whose_id_changes_on_the_way_is_stored_once(stored):
    events = [
        event("output_item.added", output_index=0, item=MESSAGE | {"id": "x", "content": []}),
        event("output_text.delta", output_index=0, item_id="y", delta="Hi"),
        event("output_item.done", output_index=0, item=MESSAGE),
        event("completed", response={"output": [MESSAGE | {"id": "z"}]}),
    ]
    assert stored(events) == [MESSAGE]


@pytest.mark.parametrize("indexes", [(None, None), (0, 0), (0, 1)])
@pytest.mark.parametrize("changed", [("call_id",), ("id", "call_id")])
def test_a_call_whose_call_id_changes_is_stored_once_under_the_last(stored, indexes, changed):
    def stage(name, calls):
        pairs = zip(calls, indexes, strict=True)
        return [event(f"output_item.{name}", output_index=at, item=call) for call, at in pairs]

    final = [call | {field: call[field] + "2" for field in changed} for call in (A, B)]
    begun = stage("added", [A, B])
    end = event("completed", response={"output": final})
    assert stored([*begun, *stage("done", [A, B]), end]) == final
    assert stored([*begun, *stage("done", final), event("completed")]) == final


def test_what_comes_early_late_or_twice_adds_no_item(stored):
    text = event("output_text.delta", output_index=0, item_id="msg_1", delta="Hi")
    events = [
        text,
        event("output_item.added", output_index=0, item=MESSAGE | {"content": []}),
        event("output_item.done", output_index=0, item=MESSAGE),
        text,
        *[event("output_item.added", output_index=1, item=A)] * 2,
        event("output_item.done", output_index=1, item=A),
        event("output_item.done", output_index=1, item=A | {"status": "completed"}),
    ]
    assert stored(events) == [MESSAGE, A]


ANSWERED = event("output_item.done", item=MESSAGE)
THOUGHT = event("output_item.done", item={"type": "reasoning", "summary": []})


@pytest.mark.parametrize(
    ("events", "state"),
    [
        ([ANSWERED, event("done")], "stored"),
        ([event("finished", response={"status": "completed", "output": [MESSAGE]})], "stored"),
        ([ANSWERED, event("completed", response={"incomplete_details": ""})], "stored"),
        ([ANSWERED, event("completed", response={"status": 1, "output": {}})], "stored"),
        ([event("created", response={"status": "completed"}), ANSWERED, "[DONE]"], "stored"),
        ([ANSWERED], "recording"),
        ([ANSWERED, event("paused", response={"status": "in_progress"})], "recording"),
        (["[DONE]"], "recording"),
        ([THOUGHT, "[DONE]"], "recording"),
        ([ANSWERED, event("output_item.added", item=A), "[DONE]"], "recording"),
        ([ANSWERED, event("done", response={"status": "failed"})], "released"),
        ([ANSWERED, event("completed", response={"status": "incomplete"})], "released"),
        ([ANSWERED, event("failed", response={"status": "completed"})], "released"),
    ],
)
def test_a_whole_answer_is_stored_however_it_ends_and_a_cut_one_is_not(chains, events, state):
    response_id = chains.reserve()
    assert chains("record", response_id, events=events, input_items=[])["state"] == state
    if state == "stored":
        assert chains("get", response_id)["output_items"] == [MESSAGE]


def test_the_terminal_event_gives_the_order_and_drops_what_was_only_announced(stored):
    events = [
        event("output_item.added", item=B),
        event("output_item.done", item=A),
        event("completed", response={"output": [MESSAGE, A]}),
    ]
    assert stored(events) == [MESSAGE, A]


def test_text_that_came_whole_before_the_cut_is_kept(stored):
    [message] = stored([event("output_text.done", item_id="msg_1", text="Hi")])
    assert message["content"] == [TEXT]


CALL = {"id": "i", "call_id": "c", "name": "f"}
# An announcement, the kind of delta that follows it, and whether the item is then kept.
CUT_ITEMS = [
    ({"type": "message", "id": "i", "role": "assistant", "content": []}, "output_text", True),
    ({"type": "message", "id": "i", "role": "assistant", "content": []}, None, False),
    (None, "output_text", True),
    (None, "refusal", True),
    (None, "reasoning_text", True),
    (None, "function_call_arguments", False),
    ({"type": "reasoning", "id": "i", "encrypted_content": "early"}, "reasoning_text", True),
    ({"type": "reasoning", "id": "i", "summary": []}, "reasoning_summary_text", False),
    ({"type": "reasoning", "id": "i", "summary": [], "encrypted_content": "early"}, None, False),
    ({"type": "compaction", "id": "i", "encrypted_content": "early"}, None, False),
    ({"type": "function_call", **CALL}, "function_call_arguments", True),
    ({"type": "function_call", **CALL}, None, True),
    ({"type": "custom_tool_call", "status": "in_progress", **CALL}, "custom_tool_call_input", True),
    ({"type": "mcp_call", "id": "i", "name": "f", "server_label": "s"}, "mcp_call_arguments", True),
    (
        {"type": "code_interpreter_call", "id": "i", "container_id": "c"},
        "code_interpreter_call_code",
        True,
    ),
    ({"type": "shell_call", "call_id": "c", "action": {}}, "shell_call_command", True),
    ({"type": "shell_call", "call_id": "c", "action": {"commands": []}}, None, False),
    ({"type": "shell_call_output", "call_id": "c"}, "shell_call_output_content", False),
    ({"type": "web_search_call", "id": "i", "status": "in_progress"}, None, False),
    ({"type": "image_generation_call", "id": "i", "status": "in_progress"}, None, False),
    ({"type": "mcp_list_tools", "id": "i", "server_label": "s", "tools": []}, None, False),
]


@pytest.mark.parametrize(("announced", "delta", "is_kept"), CUT_ITEMS)
def test_a_cut_item_is_valid_input_or_is_left_out(stored, announced, delta, is_kept):
    events = ["not an event", event("new_kind.delta", delta=[1])]
    if announced:
        events.append(event("output_item.added", output_index=0, item=announced))
    if delta:
        place = {"output_index": 0, "content_index": 1}
        events += [event(f"{delta}.delta", delta=text, **place) for text in ("so ", "far")]
    items = stored(events)
    assert len(items) == is_kept
    for item in items:
        assert INPUT_ITEM.validate_python(item).model_extra == {}
        assert item.get("status", "incomplete") == "incomplete"
        assert "encrypted_content" not in item
        assert ("so far" in str(item)) == bool(delta)


def added(item, index=None):
    return event("output_item.added", output_index=index, item=item)


def done(item, index=None):
    return event("output_item.done", output_index=index, item=item)


def says(item_id, index=None):
    return event("output_text.delta", item_id=item_id, output_index=index, delta="Hi")


@pytest.mark.parametrize(
    "events",
    [
        [done(A, 0), done(A)],
        [done(A, 0), done(A | {"id": "other"}, 0)],
        [done(without(A, "id"), 0), done(A, 0)],
        [added(A), added(A, 0), done(A, 0)],
        [says("msg_1"), added(MESSAGE, 0), done(MESSAGE, 0)],
        [says("other", 0), added(MESSAGE, 0), done(MESSAGE, 0)],
    ],
)
def test_an_item_that_is_told_twice_in_other_words_is_stored_once(stored, events):
    assert len(stored(events)) == 1


def test_two_messages_with_one_id_are_both_stored(stored):
    other = MESSAGE | {"content": [TEXT | {"text": "Bye"}]}
    assert stored([done(MESSAGE), done(other)]) == [MESSAGE, other]


def test_a_finished_items_late_text_does_not_join_the_next(stored):
    late = event("output_text.done", item_id="msg_1", text="Late")
    events = [done(MESSAGE), added(MESSAGE | {"id": "b", "content": []}), late, says("b")]
    assert stored(events)[1]["content"][0]["text"] == "Hi"


def test_a_stream_with_an_event_that_cannot_be_read_is_released(chains):
    events = [done(A | {"n": 1}), event("completed", response={})]
    params = {"scope": chains.scope, "response_id": chains.reserve(), "input_items": []}
    text = json.dumps(params | {"events": events}).replace('"n": 1', '"n": ' + "9" * 5000)
    reply = chains.door.client.call(Method("chain.record", Raw, dict, "write"), Raw(text))
    assert (reply["state"], reply["storage_error"]["error"]) == ("released", "invalid_params")

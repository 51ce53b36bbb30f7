"""Whatever a backend leaves out, the official client's types and stream helper accept the rest."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openai import omit
from openai.lib.streaming.responses import ResponseStreamState
from openai.types.responses import ResponseStreamEvent
from pydantic import TypeAdapter

from lifeloop.proxy.errors import ApiError
from lifeloop.proxy.upstream.events import Events
from lifeloop.proxy.upstream.framing import DONE, Parser
from lifeloop.responses import encode
from support.backend import call, delta, events_of, frame, message

REQUEST = {"model": "m", "top_p": 0.5, "tools": [{"type": "function", "name": "tide"}]}
EVENT = TypeAdapter(ResponseStreamEvent)
THOUGHT = {
    "type": "reasoning",
    "id": "rs_1",
    "summary": [{"type": "summary_text", "text": "Ask the gauge."}],
}
ITEMS = [THOUGHT, message("High at six."), call("a"), call("b", arguments='{"port":"Cork"}')]


def mended(values):
    events, sent = Events(REQUEST, {"id": "resp_ours"}), []
    for value in values:
        sent += map(encode, events.take(value if value is DONE else json.loads(json.dumps(value))))
    sent.append(encode(events.ending))
    return [json.loads(event) | {"sequence_number": 0} for event in sent]


def tidy_stream():
    created, *_, completed = events_of(*ITEMS)
    events = [created]
    for index, item in enumerate(ITEMS):
        place = {"item_id": item["id"], "output_index": index}
        name, field, within, part_name = {
            "reasoning": ("reasoning_summary_text", "text", "summary", "reasoning_summary_part"),
            "message": ("output_text", "text", "content", "content_part"),
            "function_call": ("function_call_arguments", "arguments", None, None),
        }[item["type"]]
        holder = item[within][0] if within else item
        text = holder[field]
        steps = [(f"{name}.delta", {"delta": piece}) for piece in (text[:4], text[4:])]
        steps.append((f"{name}.done", {field: text}))
        if within:
            place[f"{within}_index"] = 0
            opening = (f"{part_name}.added", {"part": holder | {field: ""}})
            steps = [opening, *steps, (f"{part_name}.done", {"part": holder})]
        empty = item | ({within: []} if within else {field: ""})
        events.append({"type": "response.output_item.added", "output_index": index, "item": empty})
        events += [{"type": f"response.{step}", **place, **rest} for step, rest in steps]
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    return [*events, completed]


def without(value, names):
    if isinstance(value, dict):
        return {name: without(each, names) for name, each in value.items() if name not in names}
    return [without(each, names) for each in value] if isinstance(value, list) else value


def text_of(item):
    return item.get("arguments") or (item.get("content") or item["summary"])[0]["text"]


FIELDS = "output_index content_index summary_index item_id id status annotations role created_at"
STEPS = "created item.added part.added delta text.done arguments.done part.done item.done"


@settings(max_examples=60)
@given(st.sets(st.sampled_from(FIELDS.split())), st.sets(st.sampled_from(STEPS.split())))
def test_a_stream_is_valid_and_whole_whatever_fields_and_steps_it_lacks(fields, steps):
    sparse = [event for event in tidy_stream() if not event["type"].endswith(tuple(steps))]
    events = mended(without(sparse, fields))
    helper = ResponseStreamState(input_tools=omit, text_format=omit)
    streamed = dict.fromkeys((e["item"]["id"] for e in events if "item" in e), "")
    for event in events:
        helper.handle_event(EVENT.validate_python(event))
        if "delta" in event:
            streamed[event["item_id"]] += event["delta"]
    output = events[-1]["response"]["output"]
    assert [*map(text_of, output)] == [*map(text_of, ITEMS)]
    assert streamed == {item["id"]: text_of(item) for item in output}
    assert [e["item"] for e in events if e["type"].endswith("item.done")] == output


def test_a_tidy_stream_gains_no_event():
    assert [e["type"] for e in mended(tidy_stream())] == [e["type"] for e in tidy_stream()]


def test_parallel_calls_as_llama_cpp_sends_them_keep_their_places():
    a, b = (without(call(name), {"id"}) for name in "ab")
    stream = []
    for item in (a, b):
        stream.append({"type": "response.output_item.added", "item": item | {"arguments": ""}})
        piece = {"item_id": item["call_id"], "delta": item["arguments"]}
        stream.append({"type": "response.function_call_arguments.delta", **piece})
    stream += [{"type": "response.output_item.done", "item": item} for item in (b, a, a)]
    events = mended([*stream, DONE])
    places = [event["output_index"] for event in events if "item" in event or "delta" in event]
    assert places == [0, 0, 1, 1, 1, 0]
    assert [item["call_id"] for item in events[-1]["response"]["output"]] == ["a", "b"]


def test_a_vendors_event_passes_through():
    own = {"type": "acme:progress", "status": "warming up", "sequence_number": 0}
    assert mended([own, *tidy_stream()])[1] == own


def test_settings_come_from_the_request_unless_the_backend_gives_its_own():
    events = mended([{"output": [], "model": "m-7b", "tool_choice": None}])
    response = events[-1]["response"]
    assert (response["model"], response["top_p"], response["tool_choice"]) == ("m-7b", 0.5, "auto")
    assert response["tools"][0]["name"] == "tide"
    assert response["output"] == []


@pytest.mark.parametrize("usage", [None, {}, {"input_tokens": 3}, "many"])
def test_usage_is_never_made_up(usage):
    assert mended([{"output": [], "usage": usage}])[-1]["response"]["usage"] is None


def test_the_responses_own_status_beats_the_name_of_the_last_event():
    cut = {"type": "response.done", "response": {"status": "incomplete"}}
    ending = mended([delta("Once"), delta(" up"), cut])[-1]
    assert ending["type"] == "response.incomplete"
    assert ending["response"]["output"] == [message("Once up") | {"status": "incomplete"}]


def test_done_after_mere_reasoning_is_a_cut():
    with pytest.raises(ApiError, match="before the response was finished"):
        mended([*events_of(THOUGHT)[:-1], DONE])


def spread(event):
    return "".join(f"data:{line}\r\n" for line in json.dumps(event, indent=1).split("\n")) + "\r\n"


FRAMINGS = {
    "tidy": lambda event: frame(event).decode(),
    "spread over lines": spread,
    "with signs of life": lambda event: f": hi\rdata: ping\r\rdata: {json.dumps(event)}\r\r",
    "no blank lines": lambda event: f"data: {json.dumps(event, ensure_ascii=False)}\n",
    "a value a line": lambda event: f"{json.dumps(event)}\n",
    "typed by name": lambda e: f"event: {e['type']}\n" + spread(e | {"type": 0}).replace(TYPE, ""),
}
TYPE = '"type": 0,'


@pytest.mark.parametrize("framing", FRAMINGS.values(), ids=FRAMINGS)
@pytest.mark.parametrize("size", [1, 7, 10_000])
def test_untidy_framing_reads_like_clean(framing, size):
    events = events_of(message("Ünï\u2028code"))
    body = "".join(map(framing, events)).strip().encode("utf-8-sig")
    parser = Parser()
    found = [v for at in range(0, len(body), size) for v in parser.feed(body[at : at + size])]
    assert [*found, *parser.finish()] == events

import json

import pytest

from support.chains import NOT_FOUND, Chains, said
from support.doors import OneShot
from support.needs import sample

DONE = {"type": "response.completed", "response": {}}
CUT = {
    "type": "response.incomplete",
    "response": {"incomplete_details": {"reason": "max_output_tokens"}},
}


def delta(kind, text, index=0, **more):
    return {"type": f"response.{kind}.delta", "output_index": index, "delta": text, **more}


def events_of(name):
    lines = sample(f"responses/{name}.sse").read_text().splitlines()
    return [json.loads(line[5:]) for line in lines if line.startswith("data: {")]


def record(chains, response_id, *events, **params):
    result = chains("record", response_id, events=events, **{"input_items": []} | params)
    return result["state"], (result["storage_error"] or {}).get("error")


@pytest.mark.parametrize("name", ["text", "tool_call", "reasoning"])
@pytest.mark.parametrize("step", [1, 1000])
def test_recorded_streams_give_their_finished_items(chains, name, step):
    events, response_id = events_of(name), chains.reserve()
    chains("record", response_id, input_items=[said("q")])
    for start in range(0, len(events), step):
        result = chains("record", response_id, events=events[start : start + step])
    stored = chains("get", response_id)
    assert (result["state"], stored["status"], stored["input_items"]) == (
        "stored",
        "completed",
        [said("q")],
    )
    assert stored["output_items"] == [
        each["item"] for each in events if each["type"] == "response.output_item.done"
    ]


@pytest.mark.parametrize("name", ["text", "tool_call", "reasoning"])
def test_a_stream_cut_anywhere_keeps_what_came(chains, name):
    events = events_of(name)
    for count in range(len(events) - 2):
        response_id = chains.reserve(allow_incomplete=True)
        assert record(chains, response_id, *events[:count], finalize=True) == ("stored", None)
        items = chains("get", response_id)["output_items"]
        texts = [part["text"] for item in items for part in item.get("content", ())]
        texts += [item.get("arguments", "") for item in items]
        assert "".join(texts) == "".join(each.get("delta", "") for each in events[:count])


def test_what_follows_the_end_is_ignored_and_nothing_deletes_a_stored_turn(chains, limited):
    response_id = chains.reserve()
    events = [delta("output_text", text) for text in "ab"] + [DONE, delta("output_text", "c")]
    for each in (chains, chains, limited()):
        assert record(each, response_id, *events, finalize=True) == ("stored", None)
    assert limited()("release", response_id)["state"] == "stored"
    assert chains("get", response_id)["output_items"][0]["content"][0]["text"] == "ab"


@pytest.mark.parametrize(
    ("policy", "events", "params", "error"),
    [
        ({}, [CUT], {}, "incomplete_not_eligible"),
        ({}, [], {"finalize": True}, "incomplete_not_eligible"),
        ({"allow_incomplete": True}, [{"type": "error"}], {}, "record_not_eligible"),
        ({"max_record_bytes": 10}, [delta("output_text", "x"), DONE], {}, "storage_limit_exceeded"),
        ({}, [DONE], {"previous_response_id": "resp_" + "A" * 22}, NOT_FOUND),
    ],
)
def test_a_turn_that_cannot_be_kept_is_reported_and_released(chains, policy, events, params, error):
    response_id = chains.reserve(**policy)
    for _ in range(2):
        assert record(chains, response_id, delta("output_text", "x" * 10), *events, **params) == (
            "released",
            error,
        )
    assert chains.refusal("commit", response_id) == NOT_FOUND


def test_a_stream_may_reach_its_cap(chains):
    response_id = chains.reserve(max_record_bytes=10)
    assert record(chains, response_id, delta("output_text", "x" * 10), DONE) == ("stored", None)


def test_after_a_release_or_a_delete_nothing_is_stored(chains):
    released, deleted = (chains.reserve(allow_incomplete=True) for _ in range(2))
    assert record(chains, released) == record(chains, deleted) == ("recording", None)
    assert chains("release", released) == chains("release", released)
    chains("delete", deleted)
    assert record(chains, released, DONE, finalize=True) == ("released", None)
    assert record(chains, deleted, finalize=True) == ("released", NOT_FOUND)
    assert chains.refusal("commit", released) == NOT_FOUND


def test_a_chain_continues_elsewhere_once_its_end_is_acknowledged(local, spawn):
    first, one_shot = Chains(spawn()), Chains(OneShot())
    stored, cut = first.reserve(), first.reserve()
    record(first, cut, input_items=[said("b")], previous_response_id=stored)
    assert record(first, stored, DONE, input_items=[said("a")]) == ("stored", None)
    first.door.kill()
    assert record(Chains(spawn()), cut, DONE, input_items=None) == ("recording", "record_not_ready")
    turn = {"input_items": [said("b")], "previous_response_id": stored}
    assert record(one_shot, cut, **turn) == ("recording", "record_not_ready")
    assert record(one_shot, cut, DONE, **turn) == ("stored", None)
    assert one_shot.texts(cut) == ["a", "b"]


@pytest.mark.parametrize(
    ("indexes", "in_terminal"),
    [([None, None], ""), ([0, 0], ""), ([1, 2], "ab"), ([0], "ab"), ([], "ab")],
)
def test_an_irregular_stream_loses_and_doubles_nothing(chains, indexes, in_terminal):
    response_id, done = chains.reserve(), {"type": "response.output_item.done"}
    events = [
        done | {"output_index": index, "item": {"id": name, "type": "x"}}
        for index, name in zip(indexes, "ab", strict=False)
    ]
    output = [{"id": name, "type": "x"} for name in in_terminal]
    record(chains, response_id, *events, DONE | {"response": {"output": output}})
    assert [item["id"] for item in chains("get", response_id)["output_items"]] == ["a", "b"]

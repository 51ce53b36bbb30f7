"""Events without indexes, as llama.cpp sends them, are given the right ones."""

import msgspec

from lifeloop.proxy.events import Positioned, Positions


def supplied(*events):
    positions = Positions()
    return [
        positions.missing_from(msgspec.convert({"type": f"response.{kind}", **rest}, Positioned))
        for kind, rest in events
    ]


def test_parallel_calls_without_ids_keep_their_places():
    a, b = {"item": {"call_id": "a"}}, {"item": {"call_id": "b"}}
    delta = ("function_call_arguments.delta", {"item_id": "unheard_of"})
    added, done = "output_item.added", "output_item.done"
    found = supplied((added, a), delta, (added, b), delta, (done, b), (done, a))
    assert [each["output_index"] for each in found] == [0, 0, 1, 1, 1, 0]


def test_text_belongs_to_its_items_latest_part():
    part, text = [(kind, {"item_id": "m"}) for kind in ("content_part.added", "output_text.delta")]
    found = supplied(("output_item.added", {"item": {"id": "m"}}), part, text, part, text)
    assert [each["content_index"] for each in found[1:]] == [0, 0, 1, 1]


def test_a_tidy_event_is_left_alone():
    tidy = {"item_id": "m", "output_index": 3, "content_index": 2}
    assert supplied(("created", {}), ("output_text.delta", tidy)) == [{}, {}]

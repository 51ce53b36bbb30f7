"""Edits to settings files, whatever their layout."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lifeloop.formats.json_edits import rewrite_json
from lifeloop.formats.settings_text import JSON, JSONC, toml_syntax

texts = st.text('ab/*",}\\\n', max_size=4)
values = st.recursive(
    st.none() | st.integers(2, 9) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=8,
)
objects = st.dictionaries(texts, values, max_size=3)
gaps = st.sampled_from(["", " ", "\n", "\n\t", ' // a "note", }\n', "/* note */"])


def laid_out(value, draw):
    """A value as a person might type it, with comments and trailing commas."""
    if not isinstance(value, dict | list):
        return json.dumps(value)
    if isinstance(value, dict):
        items = [f"{json.dumps(k)}:{draw(gaps)}{laid_out(v, draw)}" for k, v in value.items()]
    else:
        items = [laid_out(item, draw) for item in value]
    body = ",".join(draw(gaps) + item + draw(gaps) for item in items)
    body += ("," if items and draw(st.booleans()) else "") + draw(gaps)
    return f"{{{body}}}" if isinstance(value, dict) else f"[{body}]"


@given(objects, objects, st.data())
def test_any_text_can_be_brought_to_any_value(old, new, data):
    assert JSONC.load(rewrite_json(laid_out(old, data.draw), new)) == new


@given(objects, st.data())
def test_removing_members_loses_no_comment(old, data):
    text = laid_out(old, data.draw)
    assert rewrite_json(text, {}).count("note") == text.count("note")


@given(objects, objects, st.sampled_from([None, 2, "\t"]))
def test_strict_json_stays_strict(old, new, indent):
    assert json.loads(rewrite_json(json.dumps(old, indent=indent), new)) == new


@pytest.mark.parametrize(
    "text",
    [
        '{"a":1.50,"b":["\\u00e9",  1e3]}',
        '{\n\t"a": [1, 2] // why\n}\n\n',
        '// top\n{\n    "a": 1,\n\n    /* b */\n    "b": 2,\n}',
        '{\r\n  "a": 1\n}\r\n',
    ],
)
def test_adding_and_removing_gives_back_the_same_bytes(text):
    added = JSONC.change(lambda settings: settings.update(ours={"x": [1]}), text)
    assert JSONC.load(added)["ours"] == {"x": [1]}
    assert JSONC.change(lambda settings: settings.pop("ours", None), added) == text


def test_a_comment_is_refused_where_the_host_would_refuse_it():
    with pytest.raises(ValueError, match="line 1"):
        JSON.load('{"a": 1 /* no */}')


@pytest.mark.parametrize("text", ["", "a=1", "a = 1 # why\n\n\n", "[t]\r\nb = 'c'\n# end"])
def test_a_toml_table_comes_and_goes_without_a_trace(text):
    syntax = toml_syntax("ours", keys=("x",))
    added = syntax.change(lambda settings: settings.update(ours={"x": 1}), text)
    assert added.startswith(text)
    assert syntax.change(lambda settings: settings.pop("ours", None), added) == text

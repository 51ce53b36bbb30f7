"""The encoding of ids. The TypeScript client is tested with the same names."""

import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from lifeloop.client import decode_id, encode_id
from lifeloop_protocol.identifiers import is_identifier
from support.needs import REPOSITORY

NAMES = dict(json.loads((REPOSITORY / "protocol/typescript/test/ids.json").read_text()))
LONG = "x" * 300


@pytest.mark.parametrize("text", NAMES, ids=NAMES.values())
def test_stored_names_never_change(text):
    assert encode_id(text) == NAMES[text]
    assert decode_id(NAMES[text]) == text


@given(st.lists(st.text("aA_-.1é", max_size=3) | st.text(max_size=60), unique=True))
@example([LONG + "a", LONG + "A", encode_id(LONG + "a")])
def test_different_ids_have_different_names_whatever_the_case(texts):
    names = [encode_id(text) for text in texts]
    assert all(is_identifier(name) and "." not in name and len(name) <= 200 for name in names)
    assert len({name.lower() for name in names}) == len(texts)
    for text, name in zip(texts, names, strict=True):
        assert name.startswith("_-") or decode_id(name) == text


@pytest.mark.parametrize("name", [encode_id(LONG), "A", "a.b", "_97_", "_9999999_", ""])
def test_a_shortened_or_foreign_name_is_not_decoded(name):
    with pytest.raises(ValueError, match=r"shortened|not an encoded id|not in range"):
        decode_id(name)


def test_a_long_id_is_shortened_as_in_typescript():
    assert encode_id(LONG + "É", 40) == "_-xxxxx-ab2d1fe100de8d3ede413574d1a83c2c"

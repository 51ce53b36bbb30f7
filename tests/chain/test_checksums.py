"""A stored turn that has changed is named, and never served, on either database."""

import pytest

from lifeloop.chain.placement import Stores
from lifeloop.chain.store.queries import LOCK


def change(local, column, old, new):
    with local.context.shared(Stores).persistent.write(LOCK) as tx:
        value = tx.value(f"SELECT {column} FROM chain_records WHERE depth = 1")
        assert old in value
        tx.run(f"UPDATE chain_records SET {column} = ? WHERE depth = 1", value.replace(old, new))


@pytest.mark.parametrize("column", ["input_items", "output_items", "head"])
def test_a_changed_byte_is_named_and_never_served(local, chains, column):
    first = chains.turn("hello", "hello", lineage={"model": "hello"})
    second = chains.turn("more", after=first)
    change(local, column, b"hello", b"jello")
    assert chains.refusal("get", first) == "storage_failure"
    assert chains.refusal("materialize", second) == "storage_failure"
    (problem,) = local.call("check")["problems"]
    assert problem["where"].endswith(first)


def test_text_that_looks_like_a_checksum_is_only_text(local, chains):
    text = ',"crc32":"00000000"}'
    assert chains.texts(chains.turn(text, lineage={"model": text})) == [text]
    assert local.call("check")["ok"]

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lifeloop.continuation.entry_file import CorruptEntry, Metadata, header_length, parse_metadata

GOOD = {"schema_version": "lifeloop.continuation.v0.1", "client_id": "c", "written_at_epoch_s": 1}
values = st.none() | st.integers(-1, 2**65) | st.text(max_size=3) | st.lists(st.none(), max_size=1)
near_misses = st.dictionaries(st.sampled_from([*GOOD, "ttl_s", "extra"]), values, max_size=2).map(
    lambda changes: json.dumps(GOOD | changes).encode()
)


def parse(content):
    return parse_metadata(content[4 : header_length(content, len(content))])


@given(st.binary() | (st.binary() | near_misses).map(lambda meta: len(meta).to_bytes(4) + meta))
def test_any_bytes_are_corrupt_or_round_trip(content):
    try:
        metadata = parse(content)
    except CorruptEntry:
        return
    assert parse(metadata.header()) == metadata
    assert 0 <= metadata.written_at_epoch_s < 2**64


def test_extra_fields_are_tolerated():
    assert parse_metadata(json.dumps(GOOD | {"more": [1]}).encode()) == Metadata(*GOOD.values())


def test_an_unknown_version_is_named_whatever_its_other_fields():
    with pytest.raises(CorruptEntry, match="Unknown schema_version 'v9'"):
        parse_metadata(b'{"schema_version": "v9", "client_id": 4}')


def test_a_huge_declared_length_is_refused_unread():
    with pytest.raises(CorruptEntry, match="claims 4294967295 bytes"):
        header_length(b"\xff\xff\xff\xff", 2**40)

"""Every result can be read after a later release has added to it, wherever that may be."""

import json

import msgspec
import pytest
from msgspec import inspect as types

from lifeloop.routing import all_routes
from lifeloop_protocol import continuation

METHODS = [route.method for route in all_routes()]


def example(kind, **added):
    """A value with a new choice in each enum, each bound passed, and `added` in each struct."""
    match kind:
        case types.Metadata():
            return example(kind.type, **added)
        case types.UnionType():
            return example(kind.types[0], **added)
        case types.StructType():
            return {each.encode_name: example(each.type, **added) for each in kind.fields} | added
        case types.CollectionType():
            return [example(kind.item_type, **added)]
        case types.DictType():
            return {"name": example(kind.value_type, **added)}
        case types.LiteralType():
            return "newer"
        case types.StrType():
            return "x" * ((kind.max_length or 0) + 1)
        case types.IntType() | types.FloatType():
            return (kind.le or 0) + 1
        case types.BoolType():
            return True
        case types.BytesType():
            return "aGk="
        case types.AnyType() | types.RawType():
            return {"anything": 1}
    raise AssertionError(f"Teach this test, and perhaps the decoder, about {kind}")


def test_new_values_are_kept_and_new_fields_are_dropped():
    for method in METHODS:
        kind = types.type_info(method.result)
        result = method.decode_result(json.dumps(example(kind, added_later=1)).encode())
        assert type(result) is method.result
        assert json.loads(msgspec.json.encode(result)) == example(kind), method.name


@pytest.mark.parametrize(
    "result",
    [
        b'{"status": "newer"}',
        b'{"status": 1, "written_at_epoch_s": 1}',
        b'{"status": "newer", "written_at_epoch_s": "now"}',
        b"[]",
    ],
)
def test_a_result_of_another_shape_is_refused(result):
    with pytest.raises(msgspec.ValidationError):
        continuation.PUT.decode_result(result)

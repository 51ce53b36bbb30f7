"""Each error's declared fields are those that the code gives it."""

import ast
import json
from functools import cache

import pytest

from lifeloop_protocol.errors import ERRORS
from support.envelopes import check_envelope
from support.needs import REPOSITORY

DECLARED = json.loads((REPOSITORY / "protocol/openrpc.json").read_text())["components"]["x-errors"]
# Fields that reach an error through `**fields`, or after it is built.
GIVEN_INDIRECTLY = {
    "criteria_unmet": {"verdict", "run_instead"},
    "evidence_rejected": {"files"},
    "unusable_file": {"mistakes"},
}


def name_of(node):
    return getattr(node, "id", None) or getattr(node, "attr", None)


@cache
def raises():
    """For each class name, the fields given at each place that calls it or raises it bare."""
    found = {}
    for folder in ("sidecar", "protocol/lifeloop_protocol"):
        for path in (REPOSITORY / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Call):
                    name = name_of(node.func)
                    given = {keyword.arg or "**" for keyword in node.keywords}
                    given |= {"reason"} if node.args else set()
                elif isinstance(node, ast.Raise):
                    name, given = name_of(node.exc), set()
                else:
                    continue
                found.setdefault(name, {})[f"{path.name}:{node.lineno}"] = given
    return found


@pytest.mark.parametrize("name", ERRORS)
def test_the_declared_fields_are_those_that_some_raise_gives(name):
    given = set().union(*raises()[ERRORS[name].__name__].values(), GIVEN_INDIRECTLY.get(name, ()))
    assert given - {"**"} == set(DECLARED[name]["x-fields"]["properties"])


@pytest.mark.parametrize("name", ERRORS)
def test_every_raise_gives_the_required_fields(name):
    required = set(DECLARED[name]["x-fields"]["required"])
    places = raises()[ERRORS[name].__name__]
    assert [place for place, given in places.items() if required - given] == []


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("not_found", "refusal"),
        ("invalid_params", "bad_request"),
        ("storage_failure", "failure"),
        ("internal_error", "failure"),
    ],
)
def test_an_errors_kind_says_whose_fault_it_was(name, kind):
    assert DECLARED[name]["x-kind"] == kind


@pytest.mark.parametrize(
    ("envelope", "complaint"),
    [
        ({"error": "store_closed"}, "does not list"),
        ({"error": "blob_too_large"}, "missing required field"),
        ({"error": "blob_too_large", "max_bytes": "9"}, "Expected `int`"),
        ({"error": "blob_too_large", "max_bytes": 9, "size": 10}, "not declared"),
    ],
)
def test_the_doors_catch_an_envelope_that_drifts(envelope, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check_envelope("continuation.put", envelope)

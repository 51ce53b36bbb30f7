"""Holds each error that a test meets to what the protocol declares of it."""

from functools import cache

import msgspec

from lifeloop.routing import all_routes
from lifeloop_protocol._error_fields import FIELDS
from lifeloop_protocol.errors import ERRORS

# These belong to the request or the sidecar, so no method has to list them.
_OF_ANY_METHOD = {
    *("parse_error", "invalid_request", "method_not_found", "invalid_params"),
    *("limit_exceeded", "storage_failure", "internal_error"),
}


@cache
def _listed_errors():
    methods = [route.method for route in all_routes()]
    return {method.name: {error.name for error in method.errors} for method in methods}


def check_envelope(method, envelope):
    """Fail unless the method lists this error, and its fields are the declared ones."""
    fields = dict(envelope)
    name = fields.pop("error")
    is_listed = name in _OF_ANY_METHOD or name in _listed_errors()[method]
    assert is_listed, f"{method} does not list {name}"
    try:
        declared = msgspec.convert(fields, FIELDS[ERRORS[name]])
    except msgspec.ValidationError as error:
        raise AssertionError(f"{envelope} is not as declared: {error}") from None
    assert declared == fields, f"{envelope} has a field that is not declared"

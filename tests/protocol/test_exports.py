"""`__all__` is each protocol module's public surface."""

import pkgutil
from importlib import import_module
from typing import get_type_hints

import msgspec
import pytest

import lifeloop_protocol
from lifeloop.core.binding import Named
from lifeloop.routing import all_routes
from lifeloop_protocol.errors import ERRORS
from released.surface import protocol_exports

MODULES = [
    import_module(found.name)
    for found in pkgutil.walk_packages(lifeloop_protocol.__path__, "lifeloop_protocol.")
    if not found.ispkg and "._" not in found.name
]
METHODS = [route.method for route in all_routes()]


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_every_listed_name_exists(module):
    assert set(module.__all__) - set(vars(module)) == set()


def test_every_method_is_listed():
    values = list(protocol_exports().values())
    assert [method.name for method in METHODS if method not in values] == []


def test_the_listed_structs_are_just_those_on_the_wire():
    outermost = [struct for method in METHODS for struct in (method.params, method.result)]
    on_the_wire = set(msgspec.json.schema_components(outermost)[1])
    classes = [value for value in protocol_exports().values() if isinstance(value, type)]
    listed = {each.__name__ for each in classes if issubclass(each, msgspec.Struct)}
    assert listed - {"Method"} == on_the_wire


def test_no_limit_or_default_is_promised_by_name():
    assert [
        name for name, value in protocol_exports().items() if isinstance(value, int | str)
    ] == []


def test_every_error_is_listed():
    assert {error.__name__ for error in ERRORS.values()} <= set(lifeloop_protocol.errors.__all__)


def test_a_handler_that_is_given_by_name_fits_its_method():
    named = [route for route in all_routes() if isinstance(route.handler, Named)]
    assert named
    for route in named:
        _, params, result = get_type_hints(route.handler.function).values()
        assert (params, result) == (route.method.params, route.method.result)

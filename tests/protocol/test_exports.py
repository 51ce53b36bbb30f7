"""`__all__` is each protocol module's public surface."""

import json
import pkgutil
from importlib import import_module

import msgspec
import pytest

import lifeloop_protocol
from lifeloop.routing import all_routes
from lifeloop_protocol.errors import ERRORS
from support.needs import REPOSITORY

MODULES = [
    import_module(found.name)
    for found in pkgutil.walk_packages(lifeloop_protocol.__path__, "lifeloop_protocol.")
    if not found.ispkg and "._" not in found.name
]
METHODS = [route.method for route in all_routes()]


def exported():
    """Each listed value, by its full name."""
    return {
        f"{module.__name__}.{name}": getattr(module, name)
        for module in MODULES
        for name in module.__all__
    }


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_every_listed_name_exists(module):
    assert set(module.__all__) - set(vars(module)) == set()


def test_every_method_is_listed():
    values = list(exported().values())
    assert [method.name for method in METHODS if method not in values] == []


def test_the_listed_structs_are_just_those_on_the_wire():
    outermost = [struct for method in METHODS for struct in (method.params, method.result)]
    on_the_wire = set(msgspec.json.schema_components(outermost)[1])
    classes = [value for value in exported().values() if isinstance(value, type)]
    listed = {each.__name__ for each in classes if issubclass(each, msgspec.Struct)}
    assert listed - {"Method"} == on_the_wire


def test_no_limit_or_default_is_promised_by_name():
    assert [name for name, value in exported().items() if isinstance(value, int | str)] == []


def test_every_error_is_listed():
    assert {error.__name__ for error in ERRORS.values()} <= set(lifeloop_protocol.errors.__all__)


def test_every_released_name_is_listed():
    surfaces = (REPOSITORY / "tests/released").glob("*/surface.json")
    released = {name for path in surfaces for name in json.loads(path.read_text())}
    ours = {name for name in released if name.startswith("lifeloop_protocol.")}
    assert ours
    assert ours - set(exported()) == set()

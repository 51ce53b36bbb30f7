"""The public surface beyond the method schema: commands with their flags, and Python names."""

import inspect
import pkgutil
import re
import subprocess
import sys
from importlib import import_module
from typing import get_args

import msgspec

import lifeloop.client
import lifeloop_protocol
from lifeloop.cli.commands import OWN_COMMANDS, words_of
from lifeloop.config import SETTINGS, variable_for
from lifeloop.routing import all_routes
from lifeloop_protocol.errors import LifeloopError
from lifeloop_protocol.method import Method, Params, Result

# All in one process, since a hundred starts would take half a minute.
_EVERY_HELP = """
import contextlib, sys
from lifeloop.cli.commands import run_command
for command in sys.argv[1:]:
    with contextlib.suppress(SystemExit):
        run_command([*command.split(), "--help"])
    print("\\0", flush=True)
"""


def commands():
    names = ["", *OWN_COMMANDS, *(" ".join(words_of(route)) for route in all_routes())]
    helps = subprocess.check_output([sys.executable, "-c", _EVERY_HELP, *names], text=True).split(
        "\0"
    )
    texts = dict(zip((f"lifeloop {name}".strip() for name in names), helps, strict=False))
    texts["lifeloop-conformance"] = subprocess.check_output(
        ["lifeloop-conformance", "--help"], text=True
    )
    return {
        name: sorted(set(re.findall(r"^  (?:-h, )?(--[\w-]+)", text, re.MULTILINE)))
        for name, text in texts.items()
    }


def python_names():
    names = {}
    for found in pkgutil.walk_packages(lifeloop_protocol.__path__, "lifeloop_protocol."):
        module = vars(import_module(found.name))
        for name, value in module.items():
            if name.startswith("_"):
                continue
            if isinstance(value, Method):
                names[f"{found.name}.{name}"] = [value.name]
            elif inspect.isclass(value) and value.__module__ == found.name and _is_public(value):
                bases = [
                    base.__name__ for base in value.__mro__[1:-1] if issubclass(value, Exception)
                ]
                names[f"{found.name}.{name}"] = [*getattr(value, "__struct_fields__", bases)]
    for name in lifeloop.client.__all__:
        for member, function in inspect.getmembers(
            getattr(lifeloop.client, name), inspect.isfunction
        ):
            if member == "__init__" or not member.startswith("_"):
                names[f"lifeloop.client.{name}.{member}"] = _parameters(function)
        names[f"lifeloop.client.{name}"] = []
    return names


def _is_public(kind):
    """Errors, and the structs that a caller builds or receives; not their abstract bases."""
    is_struct = issubclass(kind, Params | Result) and kind.__name__ in _SCHEMA_NAMES
    return is_struct or issubclass(kind, LifeloopError)


def _parameters(function):
    names = []
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind is parameter.VAR_KEYWORD:
            names += get_args(parameter.annotation)[0].__annotations__
        else:
            names.append(
                parameter.name
                if parameter.kind is parameter.KEYWORD_ONLY
                else f"{place}:{parameter.name}"
            )
    return names


_STRUCTS = [each for route in all_routes() for each in (route.method.params, route.method.result)]
_SCHEMA_NAMES = set(msgspec.json.schema_components(_STRUCTS)[1])


def surface():
    return commands() | python_names() | {"variables": [*map(variable_for, SETTINGS)]}

"""The public surface beyond the method schema: commands, flags, variables and Python names.

It is read as a user would read it, from `--help` and `__all__`, so it pins no private name.
"""

import inspect
import pkgutil
import re
import subprocess
import sys
from functools import cache
from importlib import import_module
from typing import get_args

import lifeloop.client
import lifeloop_protocol
from lifeloop_protocol.method import Method

# All in one process, since a hundred starts would take half a minute.
_EVERY_HELP = """
import contextlib, runpy, sys
for command in sys.argv[1:]:
    sys.argv = [*command.split(), "--help"]
    with contextlib.suppress(SystemExit):
        runpy.run_module("lifeloop", run_name="__main__")
    print("\\0", flush=True)
"""


def protocol_exports():
    """Each value that a module of the protocol lists in `__all__`, by its full name."""
    modules = pkgutil.walk_packages(lifeloop_protocol.__path__, "lifeloop_protocol.")
    return {
        f"{module.__name__}.{name}": getattr(module, name)
        for module in (import_module(found.name) for found in modules)
        for name in getattr(module, "__all__", ())
    }


def command_names():
    """Every command, such as `lifeloop work todo add`: the program's own, and each method's."""
    methods = [each.name for each in protocol_exports().values() if isinstance(each, Method)]
    of_methods = [name.replace(".", " ").replace("_", "-") for name in methods]
    rows = re.findall(r"^ {2,4}([a-z][a-z., ]*?)  ", _helps(["lifeloop"])["lifeloop"], re.MULTILINE)
    listed = re.findall(r"[a-z]+", " ".join(rows))
    groups = {name.split()[0] for name in of_methods}
    own = [name for name in listed if name not in groups]
    return [f"lifeloop {name}" for name in own + of_methods]


def _helps(commands):
    printed = subprocess.check_output([sys.executable, "-c", _EVERY_HELP, *commands], text=True)
    return dict(zip(commands, printed.split("\0")[:-1], strict=True))


def _flags_and_variables():
    helps = _helps(["lifeloop", *command_names()])
    conformance = "lifeloop-conformance"
    helps[conformance] = subprocess.check_output([conformance, "--help"], text=True)
    flags = {
        name: sorted(set(re.findall(r"^  (?:-h, )?(--[\w-]+)", text, re.MULTILINE)))
        for name, text in helps.items()
    }
    variables = re.findall(r"\bLIFELOOP_[A-Z_]+", "".join(helps.values()))
    return flags | {"variables": sorted(set(variables))}


def _python_names():
    names = {name: _members(value) for name, value in protocol_exports().items()}
    for name in lifeloop.client.__all__:
        functions = inspect.getmembers(getattr(lifeloop.client, name), inspect.isfunction)
        for member, function in functions:
            if member == "__init__" or not member.startswith("_"):
                names[f"lifeloop.client.{name}.{member}"] = parameters(function)
        names[f"lifeloop.client.{name}"] = []
    return names


def _members(value):
    """What a caller relies on: a method's name, an error's public bases, or a struct's fields."""
    if isinstance(value, Method):
        return [value.name]
    if inspect.isclass(value) and issubclass(value, Exception):
        return [base.__name__ for base in value.__mro__[1:-1] if base.__name__[0] != "_"]
    return [*getattr(value, "__struct_fields__", ())]


def parameters(function):
    names = []
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind is parameter.VAR_KEYWORD:
            names += get_args(parameter.annotation)[0].__annotations__
        elif parameter.kind is parameter.KEYWORD_ONLY:
            names.append(parameter.name)
        else:
            names.append(f"{place}:{parameter.name}")
    return names


@cache
def surface():
    return _flags_and_variables() | _python_names()

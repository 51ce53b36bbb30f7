"""Finds and starts a program, which may be a batch file such as `npm.cmd`.

Left to itself, Windows tries `.exe` alone, looks in the working folder first, and lets `cmd.exe`
read a batch file's arguments as commands.
"""

import errno
import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import Any

assert sys.platform == "win32"

_BATCH_FILES = (".bat", ".cmd")
# PATHEXT may list others, such as `.js`, which only a shell can open.
_STARTABLE = (".com", ".exe", *_BATCH_FILES)


def start(
    arguments: Sequence[str], env: Mapping[str, str] | None = None, **options: Any
) -> subprocess.Popen[bytes]:
    variables = os.environ if env is None else env
    program = _find(os.fspath(arguments[0]), variables, options.get("cwd") or ".")
    if not program.lower().endswith(_BATCH_FILES):
        return subprocess.Popen([program, *arguments[1:]], env=env, **options)
    line = " ".join(map(_quoted_for_batch, [program, *arguments[1:]]))
    shell = os.path.join(os.environ["SYSTEMROOT"], "System32", "cmd.exe")
    return subprocess.Popen(f'"{shell}" /d /v:off /s /c "{line}"', env=env, **options)


def _find(name: str, variables: Mapping[str, str], working_folder: str) -> str:
    if os.path.dirname(name):
        folders = [working_folder]
    else:
        listed = (folder.strip('"') for folder in os.get_exec_path(variables))
        folders = [folder for folder in listed if folder]
    preferred = variables.get("PATHEXT", "").lower().split(";")
    endings = [
        ending for ending in dict.fromkeys([*preferred, *_STARTABLE]) if ending in _STARTABLE
    ]
    names = [name] if name.lower().endswith(_STARTABLE) else [name + ending for ending in endings]
    for folder in folders:
        for each in names:
            if os.path.lexists(path := os.path.join(folder, each)) and not os.path.isdir(path):
                return os.path.abspath(path)
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)


def _quoted_for_batch(argument: str) -> str:
    """Text both to cmd.exe, and to the program to which a batch file hands it on."""
    if re.search(r"[%\r\n]", argument):  # No quoting hides these from cmd.exe.
        raise OSError(errno.EINVAL, "A batch file cannot be given a % or a line break as text")
    if re.fullmatch(r"[\w@+:./\\-]+", argument):
        return argument
    # A doubled quote keeps cmd.exe inside the quotes. A backslash before one must be doubled too.
    return '"' + re.sub(r'(\\+)(?="|\Z)', r"\1\1", argument).replace('"', '""') + '"'

"""The launchers, as `system.launchers` says: a batch file, and a script for Git's `sh`.

Each only finds an interpreter that has Lifeloop. `cli.launched` then reads the record.
"""

import os
import sys
import sysconfig
from collections.abc import Iterator, Mapping

from lifeloop.system.launcher_contract import (
    CMD_LAUNCHER,
    HEADING,
    SH_LAUNCHER,
    Form,
    Installation,
)

USUAL_FORM: Form = "cmd"
FORMS: tuple[Form, ...] = ("cmd", "sh")

_MODULE = "lifeloop.cli.launched"
_START = f"""\
@echo off
rem {HEADING}\
setlocal DisableDelayedExpansion
set "NoDefaultCurrentDirectoryInExePath=1"
set "lifeloop_python="
"""
# cmd reads a batch file in the console's code page. chcp would use up the event on stdin.
_IN_UTF8 = """\
for /f "tokens=2 delims=:." %%p in ('chcp ^<nul') do set "lifeloop_page=%%p"
chcp 65001 <nul >nul
{}chcp %lifeloop_page% <nul >nul
"""
# cmd reads a block whole, so `setup` may rewrite the file while a server runs.
# The status is never 2, which would block the prompt.
_END = f"""\
if not defined lifeloop_python exit 0
(
  "%lifeloop_python%" -P -m {_MODULE} %*
  if errorlevel 1 exit 1
  exit 0
)
"""


def sign_of_installation() -> str:
    script = os.path.join(sysconfig.get_path("scripts"), "lifeloop.exe")
    return script if os.path.exists(script) else sys.executable


def launcher_texts(
    folder: str, start_variables: Mapping[str, str], installations: Iterator[Installation]
) -> dict[str, str]:
    known = list(dict.fromkeys(installations))
    choices = "".join(
        f'if exist "{_in_batch(each.sign)}" set "lifeloop_python={_in_batch(each.interpreter)}"\n'
        for each in reversed(known)
    )
    return {
        CMD_LAUNCHER: _START + (choices if choices.isascii() else _IN_UTF8.format(choices)) + _END,
        SH_LAUNCHER: f"# {HEADING}" + "".join(each.as_sh(_MODULE) for each in known),
    }


def _in_batch(path: str) -> str:
    """A path between double quotes. A user's name that is not ASCII is left to cmd."""
    path, home = os.path.normpath(path), os.path.normpath(os.path.expanduser("~"))
    if not home.isascii() and path.startswith(f"{home}\\"):
        return "%USERPROFILE%" + path.removeprefix(home).replace("%", "%%")
    return path.replace("%", "%%")

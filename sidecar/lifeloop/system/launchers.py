"""The scripts under the home folder through which a host's commands reach Lifeloop.

On POSIX there is one, which uses only the shell's own commands, to be quick. Windows has a batch
file, and a script for Git's `sh`. Each of those only finds an interpreter that has Lifeloop, and
`cli.launched` then reads the record.
"""

import os
import shlex
import sys
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

if sys.platform == "win32":
    import sysconfig

Form = Literal["sh", "cmd"]
# The programs with which a host's commands can begin here, and the one that `setup` uses.
FORMS: tuple[Form, ...] = ("cmd", "sh") if sys.platform == "win32" else ("sh",)
USUAL_FORM = FORMS[0]

# Whether a hook can hand its event to the MCP server. Python has no Unix sockets on Windows, and a
# standalone build has no bare interpreter.
HAS_RELAY = sys.platform != "win32" and not hasattr(sys, "frozen")

SH_LAUNCHER = "launch.sh"
# The space makes whatever starts cmd quote the path, as a home folder's name may need.
CMD_LAUNCHER = "launch lifeloop.cmd"
HEADING = "Written by `lifeloop setup`, and read by the hooks and servers that it installs.\n"

_FIND_RECORD = """\
# The arguments begin `hook --host NAME` or `mcp --host NAME`.
lifeloop_record=$(
  case $3 in
{start_folders}    (*) start=. ;;
  esac
  cd -P "$start" 2>/dev/null
  case $PWD in (/*) start=$PWD top=$PWD ;; (*) start= top= ;; esac
  while [ -n "$top" ] && [ ! -e "$top/.git" ]; do top=${{top%/*}}; done
  # A worktree has the record of the same folder in the main checkout.
  if [ -f "$top/.git" ]; then
    read -r _ link <"$top/.git"
    case $link in (*/worktrees/*)
      cd "$top" && cd -P "${{link%/worktrees/*}}" 2>/dev/null &&
        start=${{PWD%/.git}}${{start#"$top"}} top=${{PWD%/.git}} ;;
    esac
  fi
  while record={folder}/projects$start/$3.sh; [ ! -r "$record" ]; do
    case $start in ("$top"/*) start=${{start%/*}} ;; (*) record={folder}/user/$3.sh; break ;; esac
  done
  printf %s "$record"
)
[ -r "$lifeloop_record" ] && . "$lifeloop_record"
"""

_MODULE = "lifeloop.cli.launched"
_BATCH_START = f"""\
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
_BATCH_END = f"""\
if not defined lifeloop_python exit 0
(
  "%lifeloop_python%" -P -m {_MODULE} %*
  if errorlevel 1 exit 1
  exit 0
)
"""


class Installation(NamedTuple):
    interpreter: str
    # A file that is there for as long as Lifeloop is installed.
    sign: str

    def as_sh(self, module: str = "lifeloop") -> str:
        """A line that does nothing once Lifeloop is uninstalled, so that PATH gets its turn."""
        sign, interpreter = shlex.quote(self.sign), shlex.quote(self.interpreter)
        # -P keeps the project off sys.path.
        return f'[ -x {sign} ] && exec {interpreter} -P -m {module} "$@"\n'


def relay_line() -> str:
    """The line of `sh` that starts a hook quickly. Its arguments must end with the state folder."""
    if not HAS_RELAY:
        return ""
    top = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    relay = f"{top}/lifeloop/cli/relay.py"
    start = "import sys; sys.path.append(sys.argv.pop(1)); import lifeloop.cli.relay as r; r.main()"
    command = shlex.join([sys.executable, "-S", "-P", "-c", start, top])
    is_there = f"[ -x {shlex.quote(sign_of_installation())} ] && [ -r {shlex.quote(relay)} ]"
    return f'[ "$1" = hook ] && {is_there} && exec {command} "$@"\n'


def sign_of_installation() -> str:
    """A file that goes when this Lifeloop is uninstalled."""
    if sys.platform == "win32":
        script = os.path.join(sysconfig.get_path("scripts"), "lifeloop.exe")
    else:
        script = f"{os.path.dirname(sys.executable)}/lifeloop"
    return script if os.path.exists(script) else sys.executable


def launcher_texts(
    folder: str, start_variables: Mapping[str, str], installations: Iterator[Installation]
) -> dict[str, str]:
    """Each script, by its name.

    It takes the scripts' folder as `sh` spells it, each host's variable for its start folder, and
    the installations to try, the newest first.
    """
    if sys.platform == "win32":
        return _texts_for_windows(list(dict.fromkeys(installations)))
    start_folders = "".join(
        f"    ({host}) start=${{{variable}:-.}} ;;\n" for host, variable in start_variables.items()
    )
    find_record = _FIND_RECORD.format(start_folders=start_folders, folder=folder)
    # The last line serves a clone, which has no record.
    return {SH_LAUNCHER: f"# {HEADING}{find_record}{next(installations).as_sh()}"}


def _texts_for_windows(known: list[Installation]) -> dict[str, str]:
    choices = "".join(
        f'if exist "{_in_batch(each.sign)}" set "lifeloop_python={_in_batch(each.interpreter)}"\n'
        for each in reversed(known)
    )
    if not choices.isascii():
        choices = _IN_UTF8.format(choices)
    return {
        CMD_LAUNCHER: _BATCH_START + choices + _BATCH_END,
        SH_LAUNCHER: f"# {HEADING}" + "".join(each.as_sh(_MODULE) for each in known),
    }


def _in_batch(path: str) -> str:
    """A path between double quotes. A user's name that is not ASCII is left to cmd."""
    path, home = os.path.normpath(path), os.path.normpath(os.path.expanduser("~"))
    if not home.isascii() and path.startswith(f"{home}\\"):
        return "%USERPROFILE%" + path.removeprefix(home).replace("%", "%%")
    return path.replace("%", "%%")

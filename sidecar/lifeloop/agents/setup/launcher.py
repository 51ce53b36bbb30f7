"""What only this machine knows: which interpreter has Lifeloop, and which state folder to use.

The committed commands read the launcher, a shell script under the home folder. It reads the record
that `setup` left for the host and the project, or else the one for the host and the user. It uses
only the shell's own commands, so it costs next to no time.
"""

import json
import os
import shlex
import sys
from contextlib import suppress
from glob import escape, iglob

import msgspec

from lifeloop.agents.setup.edits import EditedFile
from lifeloop.agents.setup.empty_places import EmptyPlaces
from lifeloop.hosts.catalog import HOSTS, setup_of
from lifeloop.hosts.command_lines import LAUNCHER, MACHINE_FOLDER
from lifeloop.project.locate import Project
from lifeloop.system.paths import expanduser, join_path, normpath, realpath

_HEADING = "# Written by `lifeloop setup`, and read by the hooks and servers that it installs.\n"
_STATE_LINE = 'set -- "$@" --state-dir '
_EMPTY_LINE = "# Empty before: "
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


def machine_folder() -> str:
    return realpath(expanduser(MACHINE_FOLDER))


def open_record(host: str, project: Project | None) -> EditedFile:
    """The record for a project, or with none, for the user."""
    folder = f"projects{project.repository}" if project else "user"
    return EditedFile.open(normpath(f"{machine_folder()}/{folder}/{host}.sh"))


def recorded_state_dir(record: EditedFile) -> str | None:
    with suppress(ValueError, IndexError):
        return shlex.split(record.old.partition(_STATE_LINE)[2])[0]
    return None


def recorded_empty_places(record: EditedFile) -> EmptyPlaces:
    with suppress(ValueError):
        line = record.old.partition(_EMPTY_LINE)[2].partition("\n")[0]
        return msgspec.convert(json.loads(line), EmptyPlaces)
    return {}


def remember(record: EditedFile, state_dir: str, empty_places: EmptyPlaces) -> list[EditedFile]:
    """The record and the launcher, as they should be."""
    record.new = _HEADING
    if empty_places:
        record.new += f"{_EMPTY_LINE}{json.dumps(empty_places)}\n"
    record.new += f"{_STATE_LINE}{shlex.quote(state_dir)}\n{_run_this_installation()}"
    start_folders = "".join(
        f"    ({host}) start=${{{variable}:-.}} ;;\n"
        for host in sorted(HOSTS)
        if (variable := setup_of(host).start_folder_variable)
    )
    launcher = _open_launcher()
    # The last line serves a clone, which has no record.
    launcher.new = (
        _HEADING
        + _FIND_RECORD.format(start_folders=start_folders, folder=MACHINE_FOLDER)
        + _run_this_installation()
    )
    return [record, launcher]


def forget(record: EditedFile) -> list[EditedFile]:
    """The record, emptied, and the launcher too if that was its last."""
    record.new = ""
    launcher = _open_launcher()
    scripts = iglob(f"{escape(machine_folder())}/**/*.sh", recursive=True, include_hidden=True)
    if record.old and set(scripts) <= {record.path, launcher.path}:
        launcher.new = ""
    return [record, launcher]


def _open_launcher() -> EditedFile:
    return EditedFile.open(realpath(expanduser(LAUNCHER)))


def _run_this_installation() -> str:
    """A line that does nothing once Lifeloop has been uninstalled, so that PATH gets its turn."""
    script = join_path(os.path.dirname(sys.executable), "lifeloop")
    sign = shlex.quote(script if os.path.exists(script) else sys.executable)
    # -P keeps the project off sys.path.
    return f'[ -x {sign} ] && exec {shlex.quote(sys.executable)} -P -m lifeloop "$@"\n'

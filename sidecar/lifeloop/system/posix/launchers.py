"""The launcher, as `system.launchers` says. It uses only the shell's own commands, to be quick."""

import os
import sys
from collections.abc import Iterator, Mapping

from lifeloop.system.launcher_contract import HEADING, SH_LAUNCHER, Form, Installation

USUAL_FORM: Form = "sh"
FORMS: tuple[Form, ...] = ("sh",)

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


def sign_of_installation() -> str:
    script = f"{os.path.dirname(sys.executable)}/lifeloop"
    return script if os.path.exists(script) else sys.executable


def launcher_texts(
    folder: str, start_variables: Mapping[str, str], installations: Iterator[Installation]
) -> dict[str, str]:
    start_folders = "".join(
        f"    ({host}) start=${{{variable}:-.}} ;;\n" for host, variable in start_variables.items()
    )
    find_record = _FIND_RECORD.format(start_folders=start_folders, folder=folder)
    # The last line serves a clone, which has no record.
    return {SH_LAUNCHER: f"# {HEADING}{find_record}{next(installations).as_sh()}"}

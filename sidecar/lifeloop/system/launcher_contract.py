"""What the launchers of every platform have in common."""

import shlex
from typing import Literal, NamedTuple

Form = Literal["sh", "cmd"]

SH_LAUNCHER = "launch.sh"
# The space makes whatever starts cmd quote the path, as a home folder's name may need.
CMD_LAUNCHER = "launch lifeloop.cmd"
HEADING = "Written by `lifeloop setup`, and read by the hooks and servers that it installs.\n"


class Installation(NamedTuple):
    interpreter: str
    # A file that is there for as long as Lifeloop is installed.
    sign: str

    def as_sh(self, module: str = "lifeloop") -> str:
        """A line that does nothing once Lifeloop is uninstalled, so that PATH gets its turn."""
        sign, interpreter = shlex.quote(self.sign), shlex.quote(self.interpreter)
        # -P keeps the project off sys.path.
        return f'[ -x {sign} ] && exec {interpreter} -P -m {module} "$@"\n'

"""The shell that people and agents use here.

- `USUAL_SHELL` is the one in which a person types, and which hosts choose unless told otherwise.
- `ANY_SHELL` is how to read a line that may have run in any of this platform's shells.
- `quoted` makes a text one word for the usual shell, and `as_program` one that names a program.
- `setting` is the command that sets a variable there, and `in_turn` joins two commands.
- `from_bash` is the path that Bash means by a word. Git Bash spells `C:/a` as `/c/a`.
- `safe_from_the_shell` is a JSON value in a form that reaches the host unchanged.
- `BASIC_VARIABLES` are those that a host leaves a server when it strips the rest.
"""

import sys
from typing import Literal

# `sh` stands for Bash and its kin.
Shell = Literal["sh", "powershell", "cmd"]

if sys.platform == "win32":
    from lifeloop.system.windows.shell import (
        ANY_SHELL,
        BASIC_VARIABLES,
        USUAL_SHELL,
        as_program,
        from_bash,
        in_turn,
        quoted,
        safe_from_the_shell,
        setting,
    )
else:
    from lifeloop.system.posix.shell import (
        ANY_SHELL,
        BASIC_VARIABLES,
        USUAL_SHELL,
        as_program,
        from_bash,
        in_turn,
        quoted,
        safe_from_the_shell,
        setting,
    )

__all__ = [
    "ANY_SHELL",
    "BASIC_VARIABLES",
    "USUAL_SHELL",
    "Shell",
    "as_program",
    "from_bash",
    "in_turn",
    "quoted",
    "safe_from_the_shell",
    "setting",
]

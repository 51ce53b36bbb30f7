"""Runs a command as if we were not there, but for seeing what it prints.

- `Relay(arguments)` starts the command on our input, or raises `OSError`. Its `wait(see)` passes
  the output on, shows each piece to `see`, and gives the status as `subprocess` does.
- `end_as(status)` gives our own exit status. If a signal ended the command, the same one ends us.
"""

import sys

if sys.platform == "win32":
    from lifeloop.system.windows.relay import Relay, end_as
else:
    from lifeloop.system.posix.relay import Relay, end_as

__all__ = ["Relay", "end_as"]

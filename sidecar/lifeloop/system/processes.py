"""Other processes: those that we start, and the one that started us.

A bare name is looked for on the PATH alone, an argument stays text, and no window opens. These
three take a list of arguments, and the options of `Popen`:

- `start_unseen` does no more than that.
- `start_apart` also keeps our terminal's Ctrl-C from the program.
- `ProcessTree` starts its `root` apart, and its `kill` ends that and all that it has started.

To run a command as if we were not there, but for seeing what it prints:

- `Relay(arguments)` starts the command on our input, or raises `OSError`. Its `wait(see)` passes
  the output on, shows each piece to `see`, and gives the status as `subprocess` does.
- `end_as(status)` gives our own exit status. If a signal ended the command, the same one ends us.

`Host()` notes who started this process, and its `is_gone` tells whether that one has ended.
"""

import sys

if sys.platform == "win32":
    from lifeloop.system.windows.processes import *  # noqa: F403
else:
    from lifeloop.system.posix.processes import *  # noqa: F403

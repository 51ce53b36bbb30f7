"""Starting other programs. Each function takes a list of arguments, and the options of `Popen`.

A bare name is looked for on the PATH alone, an argument stays text, and no window opens.

- `start_unseen` does no more than that.
- `start_apart` also keeps our terminal's Ctrl-C from the program.
- `ProcessTree` starts its `root` apart, and its `kill` ends that and all that it has started.
"""

import sys

if sys.platform == "win32":
    from lifeloop.system.windows.processes import ProcessTree, start_apart, start_unseen
else:
    from lifeloop.system.posix.processes import ProcessTree, start_apart, start_unseen

__all__ = ["ProcessTree", "start_apart", "start_unseen"]

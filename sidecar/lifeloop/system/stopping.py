"""How a process with an event loop is asked to end.

- `stop_signals` is a context manager. It gives, as an async iterator of signal numbers, each
  request to end: Ctrl-C, a termination, or the loss of the terminal.
- `call_when_terminated` has the running loop call a function at a termination.
"""

import sys

if sys.platform == "win32":
    from lifeloop.system.windows.stopping import call_when_terminated, stop_signals
else:
    from lifeloop.system.posix.stopping import call_when_terminated, stop_signals

__all__ = ["call_when_terminated", "stop_signals"]

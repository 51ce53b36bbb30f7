"""How a command is interrupted from outside, and by its own deadline.

- `on_termination(handler)` calls it in the main thread, with the number of a signal that asks us to
  end. The same signal then ends us outright.
- `die_of(number)` ends this process as that signal would have.
- `end_at_interrupt` makes Ctrl-C end it at once, without a `KeyboardInterrupt`.
- `set_deadline(seconds, tidying_s, say, error)` replaces any earlier deadline; 0 means none. When
  it passes, `say` is called and `error` is raised in the main thread. If the deadline is still set
  `tidying_s` later, the process exits with status 1.
"""

import sys

if sys.platform == "win32":
    from lifeloop.system.windows.signals import (
        die_of,
        end_at_interrupt,
        on_termination,
        set_deadline,
    )
else:
    from lifeloop.system.posix.signals import die_of, end_at_interrupt, on_termination, set_deadline

__all__ = ["die_of", "end_at_interrupt", "on_termination", "set_deadline"]

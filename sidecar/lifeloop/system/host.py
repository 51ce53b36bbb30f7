"""`Host()` notes who started this process, and its `is_gone` tells whether that one has ended."""

import sys

if sys.platform == "win32":
    from lifeloop.system.windows.host import Host
else:
    from lifeloop.system.posix.host import Host

__all__ = ["Host"]

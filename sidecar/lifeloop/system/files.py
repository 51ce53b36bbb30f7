"""Files, folders and locks. The POSIX file documents each name, and the Windows one how it differs.

A descriptor is an `int` on both, which `os.read`, `os.write` and `os.close` take, in binary.
"""

import sys

if sys.platform == "win32":
    from lifeloop.system.windows.files import *  # noqa: F403
else:
    from lifeloop.system.posix.files import *  # noqa: F403

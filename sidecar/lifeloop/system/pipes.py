"""What the sidecar needs of its pipes, beyond reading and writing.

- `take_stdio` gives descriptors for stdin and stdout, and sends any other printing to stderr.
- `has_room` is true only if a write of up to `SMALL_WRITE_BYTES` is sure not to wait.
- `wait_to_read` and `wait_to_write` are for a pipe that the host made non-blocking.
"""

import sys

if sys.platform == "win32":
    from lifeloop.system.windows.pipes import (
        SMALL_WRITE_BYTES,
        has_room,
        take_stdio,
        wait_to_read,
        wait_to_write,
    )
else:
    from lifeloop.system.posix.pipes import (
        SMALL_WRITE_BYTES,
        has_room,
        take_stdio,
        wait_to_read,
        wait_to_write,
    )

__all__ = ["SMALL_WRITE_BYTES", "has_room", "take_stdio", "wait_to_read", "wait_to_write"]

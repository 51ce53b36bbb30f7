"""The standard streams, by descriptor. Bytes pass unchanged, and text is UTF-8.

- `prepare_streams` comes first in a process. It also holds the place of a closed stream, which the
  first file that we open would otherwise take.
- `read_some` waits for the next bytes. `write_stream` writes every byte, and raises
  `BrokenPipeError` if the reader has gone.
- `is_terminal` is true only where a person may be looking.

The sidecar needs more of its pipes:

- `take_stdio` gives descriptors for stdin and stdout, and sends any other printing to stderr.
- `has_room` is true only if a write of up to `SMALL_WRITE_BYTES` is sure not to wait.
- `wait_to_read` and `wait_to_write` are for a pipe that the host made non-blocking.
"""

import sys

if sys.platform == "win32":
    from lifeloop.system.windows.streams import *  # noqa: F403
else:
    from lifeloop.system.posix.streams import *  # noqa: F403

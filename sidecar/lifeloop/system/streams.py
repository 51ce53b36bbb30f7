"""The standard streams, by descriptor. Bytes pass unchanged, and text is UTF-8.

- `prepare_streams` comes first in a process. It also holds the place of a closed stream, which the
  first file that we open would otherwise take.
- `read_some` waits for the next bytes. `write_stream` writes every byte, and raises
  `BrokenPipeError` if the reader has gone.
- `is_terminal` is true only where a person may be looking.
"""

import sys

if sys.platform == "win32":
    from lifeloop.system.windows.streams import (
        is_terminal,
        prepare_streams,
        read_some,
        write_stream,
    )
else:
    from lifeloop.system.posix.streams import is_terminal, prepare_streams, read_some, write_stream

__all__ = ["is_terminal", "prepare_streams", "read_some", "write_stream"]

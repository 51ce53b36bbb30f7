"""The `lifeloop` command's entry point. It loads little, so that Ctrl-C is quiet from the start."""

import gc
import sys

# What a shell reports for a process ended by SIGINT or SIGPIPE.
EXIT_INTERRUPTED, EXIT_NO_READER = 130, 141
# By default, looking for garbage cycles takes a sixth of a short command's time. Loading a command
# makes fewer objects than this, and a long job such as an import still collects as it goes.
NEW_OBJECTS_PER_COLLECTION = 100_000
# These stay, and so must let no garbage linger.
_LONG_LIVED = {"serve", "mcp", "proxy", "board", "memory"}


def main() -> int:
    if _LONG_LIVED.isdisjoint(sys.argv):
        gc.set_threshold(NEW_OBJECTS_PER_COLLECTION)
    try:
        from lifeloop.cli.commands import run_and_close

        return run_and_close(sys.argv[1:])
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        return EXIT_NO_READER
    finally:
        gc.freeze()  # All is closed, so the collections at exit would only take time.

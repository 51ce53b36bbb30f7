"""The `lifeloop` command's entry point. It loads little, so that Ctrl-C is quiet from the start."""

import gc
import sys

# What a shell reports for a process ended by SIGINT or SIGPIPE.
EXIT_INTERRUPTED, EXIT_NO_READER = 130, 141
# By default, looking for garbage cycles takes a sixth of a short command's time. Loading a command
# makes fewer objects than this, and a long job such as an import still collects as it goes.
_NEW_OBJECTS_PER_COLLECTION = 100_000
# These stay, and so must let no garbage linger.
_LONG_LIVED = {"serve", "mcp", "proxy", "board", "memory"}


class _Terminated(BaseException):
    """A signal came. Not an Exception, so that nothing which tolerates a failure swallows it."""


def main() -> int:
    return run_to_the_end("commands.run_command", [], sys.argv[1:])


def run_to_the_end(function: str, *arguments: object) -> int:
    """Run a function of this package, given by name, as all that this process does."""
    if _LONG_LIVED.isdisjoint(sys.argv):
        gc.set_threshold(_NEW_OBJECTS_PER_COLLECTION)
    try:
        _load_msgspec()
        return _run_and_close(f"lifeloop.cli.{function}", arguments)
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        return EXIT_NO_READER
    finally:
        gc.freeze()  # All is closed, so the collections at exit would only take time.


def _load_msgspec() -> None:
    """Without typing_extensions, which it can spare, and which would double its time to load."""
    if "typing_extensions" not in sys.modules:
        sys.modules["typing_extensions"] = None  # type: ignore[assignment]
        import msgspec  # noqa: F401

        del sys.modules["typing_extensions"]


def _run_and_close(function: str, arguments: tuple[object, ...]) -> int:
    """Run it, and close its databases, also on SIGTERM or a hang-up."""
    from lifeloop.core.binding import Named
    from lifeloop.core.context import closing_contexts
    from lifeloop.system.signals import die_of, on_termination
    from lifeloop.system.streams import prepare_streams

    prepare_streams()
    try:
        with closing_contexts() as contexts:

            def terminate(number: int) -> None:
                if any(context.closers for context in contexts):
                    raise _Terminated(number)
                die_of(number)

            on_termination(terminate)
            return int(Named(function)(*arguments))
    except _Terminated as terminated:
        die_of(terminated.args[0])
        raise

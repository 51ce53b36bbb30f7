"""The `lifeloop` command's entry point, and how it ends: an error is one line and a status."""

import sys

from lifeloop.cli import collector
from lifeloop.system.signals import die_of, on_termination
from lifeloop.system.streams import prepare_streams

# The first two promise that nothing changed. After a failure, a write may have taken effect.
EXIT_REFUSED, EXIT_USAGE, EXIT_FAILED = 1, 2, 3
# What a shell reports for a process ended by SIGINT or SIGPIPE.
EXIT_INTERRUPTED, EXIT_NO_READER = 130, 141


class _Terminated(BaseException):
    """A signal came. Not an Exception, so that nothing which tolerates a failure swallows it."""


def main() -> int:
    collector.collect_seldom()
    try:
        prepare_streams()
        return _run_and_close()
    except _Terminated as terminated:
        die_of(terminated.args[0])
        return EXIT_FAILED
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        return EXIT_NO_READER
    finally:
        collector.skip_last_collections()


def _run_and_close() -> int:
    """Run the command, and close its databases, also on SIGTERM or a hang-up."""
    from lifeloop.core.context import closing_contexts

    with closing_contexts() as contexts:

        def terminate(number: int) -> None:
            if any(context.closers for context in contexts):
                raise _Terminated(number)
            die_of(number)

        on_termination(terminate)
        return _run()


def _run() -> int:
    # Imported here, so that Ctrl-C during start-up is as quiet as at any other time.
    from lifeloop.cli.commands import run_command
    from lifeloop.cli.output import print_error
    from lifeloop.core.failures import as_lifeloop_error
    from lifeloop_protocol.errors import BadRequest, Refusal

    try:
        return run_command(sys.argv[1:])
    except BrokenPipeError:
        raise
    except Exception as problem:
        error = as_lifeloop_error(problem)
    print_error(error)
    if isinstance(error, BadRequest):
        return EXIT_USAGE
    return EXIT_REFUSED if isinstance(error, Refusal) else EXIT_FAILED

"""`lifeloop run`: runs a command and records it. Nothing else in Lifeloop runs what it is given."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from lifeloop.cli.output import STDERR, print_json
from lifeloop.cli.relay import end_as, run_through
from lifeloop.core.context import Context
from lifeloop.core.failures import as_lifeloop_error
from lifeloop.journal.runs import Recording
from lifeloop.routing.neighbours import NEIGHBOURS

_IN_A_SANDBOX = "In an agent's sandbox, run the command by itself: the hook will see it."


def run_and_record(context: Context, command: Sequence[str]) -> int:
    recording = None
    with _warning_of_failure():
        recording = Recording(context, NEIGHBOURS, command)
    ended = run_through(command)
    if recording:
        with _warning_of_failure():
            recording.finish(ended.status, ended.output_end)
    context.close()  # We may be about to die of the command's signal.
    return end_as(ended.status)


@contextmanager
def _warning_of_failure() -> Iterator[None]:
    """The command runs, and its status is ours, even if it cannot be recorded."""
    try:
        yield
    except Exception as error:
        message = f"{as_lifeloop_error(error).reason}. {_IN_A_SANDBOX}"
        print_json({"warning": "run_not_recorded", "message": message}, STDERR)

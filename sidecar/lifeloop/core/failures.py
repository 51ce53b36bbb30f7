"""The one error boundary: whatever went wrong becomes an error that says whose fault it was."""

import os

from lifeloop_protocol.errors import InternalError, LifeloopError, StorageFailure


def describe(error: OSError) -> str:
    """The cause in words, with the file's name if the system gave one."""
    cause = error.strerror or str(error)
    return f"{cause}: {error.filename}" if isinstance(error.filename, str) else cause


def as_lifeloop_error(error: Exception) -> LifeloopError:
    """The error to report for any exception.

    One that we did not expect is a bug. Its text may hold a user's data, so only its type and
    place are reported. The exception itself stays as the `__cause__`, for the door's log.
    """
    if isinstance(error, LifeloopError):
        return error
    reported: LifeloopError
    if isinstance(error, OSError):
        reported = StorageFailure(describe(error))
    else:
        reported = InternalError(f"An unexpected {type(error).__name__} in {_place_of(error)}")
    reported.__cause__ = error
    return reported


def _place_of(error: Exception) -> str:
    import traceback  # Slow to load, and needed only after a bug.

    frames = traceback.extract_tb(error.__traceback__)[-3:]
    return " > ".join(f"{os.path.basename(frame.filename)}:{frame.lineno}" for frame in frames)

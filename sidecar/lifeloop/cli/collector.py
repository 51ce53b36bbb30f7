"""When Python looks for garbage cycles. By default that takes a sixth of a short command's time."""

import gc

# Loading any command makes fewer, and a long job such as an import still collects as it goes.
NEW_OBJECTS_PER_COLLECTION = 100_000
_USUAL_THRESHOLDS = gc.get_threshold()


def collect_seldom() -> None:
    """For a process that does one thing and ends."""
    gc.set_threshold(NEW_OBJECTS_PER_COLLECTION)


def collect_as_usual() -> None:
    """For a process that stays, in which garbage must not linger."""
    gc.set_threshold(*_USUAL_THRESHOLDS)


def skip_last_collections() -> None:
    """Call this last, when whatever must be closed has been: nothing will be collected any more."""
    gc.freeze()

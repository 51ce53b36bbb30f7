"""What a host's `setup.py` gives: the edits that connect it to us, or disconnect it."""

from collections.abc import Callable

from msgspec import Struct


class Commands(Struct, frozen=True, kw_only=True):
    """What the host should run, as argument lists."""

    hook: list[str]
    server: list[str]


class Edit(Struct, frozen=True):
    """A change to one file. Two edits may share a file, and are then applied in turn."""

    # Relative to the checkout.
    path: str
    # From the file's text to its new text. An absent file is empty, and an empty one is removed.
    # Raises ValueError if the text cannot be changed safely.
    change: Callable[[str], str]


class HostSetup(Struct, frozen=True, kw_only=True):
    # Given no commands, the edits take out what they would otherwise add.
    edits: Callable[[Commands | None], list[Edit]]
    # What the user must still do by hand.
    next_steps: tuple[str, ...]

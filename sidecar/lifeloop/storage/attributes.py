"""Extended attributes: small values kept beside a file's bytes, on the disks that have them."""

import sys
from contextlib import suppress

if sys.platform == "linux":
    from os import getxattr, setxattr
else:
    from xattr import getxattr, setxattr  # type: ignore[import-not-found]


def read_attribute(descriptor: int, name: str) -> bytes | None:
    """None if the file has no such attribute, or the disk has none at all."""
    try:
        return bytes(getxattr(descriptor, name))
    except OSError:
        return None


def write_attribute(descriptor: int, name: str, value: bytes) -> None:
    """Set an attribute, if the disk can hold it. The file's next sync makes it durable."""
    with suppress(OSError):
        setxattr(descriptor, name, value)

"""Small notes that hooks leave for each other in the state folder.

A note is changed in place under a lock, and is never synced: a hook must be quick, and one that
finds a note lost or torn starts it afresh. Nothing that was acknowledged may be kept here.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

import msgspec
from msgspec import Struct

from lifeloop.core.context import Context
from lifeloop.evidence.expiry import sweep
from lifeloop.storage.folder import Folder
from lifeloop.storage.locks import acquire

Note = TypeVar("Note", bound=Struct)
_MAX_NOTE_BYTES = 2**20


@contextmanager
def editing(context: Context, kind: type[Note], about: str) -> Iterator[Note]:
    """The note of this kind about something. It is saved when the block ends."""
    name = hashlib.sha256(os.fsencode(f"{kind.__name__} {about}")).hexdigest()[:32]
    with Folder.make(f"{context.settings.state_dir}/notes", follow=True) as folder:
        descriptor = folder.create(name, exclusive=False)
    with open(descriptor, "r+b") as file:
        acquire(descriptor, f"{folder.path}/{name}", context.database_wait_s)
        before, note = file.read(_MAX_NOTE_BYTES), kind()
        with suppress(msgspec.DecodeError):
            note = msgspec.json.decode(before, type=kind)
        yield note
        if (after := msgspec.json.encode(note)) != before:
            file.seek(0)
            file.write(after)
            file.truncate()
    if not before:
        sweep(context, "notes")

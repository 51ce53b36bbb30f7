"""The family's part in `resume`: the names of a thread's keys, and never their blobs."""

import os

from lifeloop.core.brief_contract import BriefDraft
from lifeloop.core.context import Context


def add_keys(context: Context, draft: BriefDraft) -> None:
    if not os.path.lexists(f"{context.settings.state_dir}/continuation/{draft.thread}"):
        return  # Spares a hook the imports.
    from lifeloop.continuation.ranges import list_keys
    from lifeloop_protocol import continuation as wire

    listing = list_keys(context, wire.List(thread=draft.thread))
    for skipped in listing.skipped:
        draft.add_damage(f"key {skipped.key}", skipped.reason)
    for entry in listing.keys:
        draft.add("key", entry.key)

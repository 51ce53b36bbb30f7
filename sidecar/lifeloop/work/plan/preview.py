"""What a load would do, laid out for a person."""

import textwrap

from lifeloop_protocol.errors import printable
from lifeloop_protocol.work.plans import PlanLoaded

# The terminal view indents it, and it still fits in 80.
COLUMNS = 76
_SIGNS = {"added": "+", "updated": "~"}


def preview_of(loaded: PlanLoaded) -> str:
    counts = ", ".join(f"{count} {kind}" for kind, count in loaded.counts.items() if count)
    lines = [f"{'New goal' if loaded.goal_created else 'Goal'} {loaded.goal_id}: {counts}", ""]
    width = max((len(change.todo_id) for change in loaded.changes), default=0)
    for change in loaded.changes:
        lines += _wrapped(f"{_SIGNS[change.action]} {change.todo_id:{width}}  ", change.text)
        for detail in change.details:
            lines += _wrapped(" " * (width + 6), detail)
    if loaded.truncated:
        lines.append(f"These are the first {len(loaded.changes)} changes.")
    for warning in loaded.warnings:
        lines += _wrapped("! ", warning.message)
    if lines[-1]:
        lines.append("")
    lines.append("This was a dry run: nothing has changed.")
    return "\n".join(lines)


def _wrapped(start: str, text: str) -> list[str]:
    """The text after `start`, with its later lines hanging below its first."""
    return textwrap.wrap(
        printable(text),
        COLUMNS,
        initial_indent=start,
        subsequent_indent=" " * len(start),
        break_on_hyphens=False,
    )

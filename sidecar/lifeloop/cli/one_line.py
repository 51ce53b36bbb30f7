"""What a write says on a terminal: one line with its ids and its outcome, and any warnings."""

import time
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from lifeloop.cli.output import STDERR, print_bytes
from lifeloop_protocol.errors import printable

MAX_TEXT_CHARS = 60
# For programs, or of no news to whoever has just made the call.
_LEFT_OUT = {
    "changes",
    "created_at",
    "fence",
    "problems",
    "revision",
    "slug",
    "updated_at",
    "warnings",
}


def print_one_line(words: list[str], result: Struct, outcome: str | None) -> None:
    fields = {name: value for name, value in asdict(result).items() if name not in _LEFT_OUT}
    if outcome:
        fields["status"] = outcome
    phrases = filter(None, (_phrase(name, value) for name, value in fields.items()))
    command = " ".join(words[-2:]).capitalize()
    print_bytes(printable(f"{command}: {', '.join(phrases) or 'done'}").encode() + b"\n")
    for warning in getattr(result, "warnings", ()):
        print_bytes(f"Warning: {printable(warning.message)}\n".encode(), STDERR)


def _phrase(name: str, value: Any) -> str:
    label = name.removesuffix("_epoch_s").replace("_", " ")
    if not value or isinstance(value, Struct):
        return ""
    if value is True:
        return label
    if name.endswith("_epoch_s"):
        return f"{label} {time.strftime('%Y-%m-%d %H:%M', time.localtime(value))}"
    if isinstance(value, dict):
        return ", ".join(f"{count} {kind}" for kind, count in value.items())
    if name == "answers":
        return ", ".join(f"answer {_phrase('note', each.note) or each.decision}" for each in value)
    if name == "kept_aside":
        return f"{label} in {' and '.join(value)}"
    if isinstance(value, list | tuple):
        return " ".join(value[:5]) if name.endswith("_ids") else f"{label}: {len(value)}"
    if name == "status" or name.endswith("_id"):
        return str(value)
    if name in ("body", "note", "plan_note", "text", "title"):
        text = " ".join(value.split())
        return f'"{text}"' if len(text) <= MAX_TEXT_CHARS else f'"{text[:MAX_TEXT_CHARS]}…"'
    return f"{label} {value}"

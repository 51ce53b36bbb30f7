"""What a step expected and what came, in the words of the door that was used."""

import base64
import json
from contextlib import suppress
from typing import Any

_MAX_QUOTED_BYTES = 40


class Mismatch(Exception):
    """`actual` is one text, or several by name, such as a command's exit, stdout and stderr."""

    def __init__(self, expected: str, actual: str | dict[str, str]) -> None:
        self.expected = expected
        self.actual = {"actual": actual} if isinstance(actual, str) else actual
        self.request = ""


def quoted(blob: bytes) -> str:
    """A blob's start, with its length if there is more."""
    text = blob[:_MAX_QUOTED_BYTES].decode(errors="backslashreplace")
    return f'"{text}"' if len(blob) <= _MAX_QUOTED_BYTES else f'"{text}..." ({len(blob)} bytes)'


def as_cli_output(method: str, pattern: Any, status: int | None) -> str:
    """The pattern of a call's result or error, as the exit and output that would match it."""
    match pattern:
        case {"$one_of": choices}:
            return "; or ".join(as_cli_output(method, each, status) for each in choices)
        case {"result": {"$one_of": results}}:
            return as_cli_output(method, {"$one_of": [{"result": each} for each in results]}, None)
        case {"error": envelope}:
            return f"exit {status or 'not 0'}, and the error {json.dumps(envelope)}"
        case {"result": {"blob": str(blob), **metadata}} if method == "continuation.get":
            with suppress(ValueError):  # It may be a pattern.
                blob = quoted(base64.b64decode(blob, validate=True))
            return f"exit 0, stdout {blob}, stderr {json.dumps(metadata)}"
        case {"result": {"skipped": list(skipped), **rest}} if method == "continuation.list":
            diagnostics = " ".join(map(json.dumps, skipped))
            return f"exit 0, stdout {json.dumps(rest)}, stderr {diagnostics}"
    return f"exit {status or 0}, stdout {json.dumps(pattern['result'])}"

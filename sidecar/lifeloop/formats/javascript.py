"""Text as JavaScript treats it, since the notebook's format is defined by a JavaScript program."""

import re
from decimal import Decimal
from typing import Any

WHITESPACE = "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(
    map(chr, range(0x2000, 0x200B))
)
_WHITESPACE_RUN = re.compile(f"[{WHITESPACE}]+")


def collapse(text: str) -> str:
    """The text on one line, with single spaces."""
    return _WHITESPACE_RUN.sub(" ", text).strip(" ")


def length(text: str) -> int:
    """The length in UTF-16 units."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def well_formed(text: str) -> str:
    """The text with surrogate pairs joined, and lone halves replaced."""
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def shorten(text: str, units: int) -> str:
    """At most `units` of the text, ending in an ellipsis if it was cut."""
    if length(text) <= units:
        return text
    start = text[:units].encode("utf-16-le")[: 2 * (units - 1)].decode("utf-16-le", "ignore")
    return start.rstrip(WHITESPACE) + "…"


def stringify(value: Any) -> str:
    """The value as `JSON.stringify` writes it: index keys first, and its form of numbers."""
    if isinstance(value, dict):
        indexes = sorted((key for key in value if _is_array_index(key)), key=int)
        members = (
            f"{stringify(key)}:{stringify(value[key])}" for key in dict.fromkeys([*indexes, *value])
        )
        return "{" + ",".join(members) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(stringify, value)) + "]"
    if isinstance(value, float):
        return _number(value)
    import json  # Not at the top: the brief does without it, and must start quickly.

    encoded = json.dumps(value, ensure_ascii=False)
    return encoded.encode(errors="backslashreplace").decode()


def _is_array_index(key: str) -> bool:
    return bool(re.fullmatch(r"0|[1-9][0-9]{0,9}", key)) and int(key) < 2**32 - 1


def _number(value: float) -> str:
    exact = Decimal(repr(value)).normalize()
    if not exact.is_finite():
        return "null"
    if not exact:
        return "0"
    return format(exact, "f" if -7 < exact.adjusted() < 21 else "e")

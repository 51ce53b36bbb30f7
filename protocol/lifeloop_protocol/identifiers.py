"""Names that are safe as file names on every disk."""

import re

from lifeloop_protocol.errors import InvalidIdentifier

__all__: list[str] = []  # All of this is for Lifeloop's own use.

RULE = "1 to 255 of A-Z a-z 0-9 . _ - with no leading dot"

is_identifier = re.compile(r"[A-Za-z0-9_-][A-Za-z0-9._-]{0,254}").fullmatch


def check_identifiers(**fields: str | None) -> None:
    for field, value in fields.items():
        if value is not None and not is_identifier(value):
            raise InvalidIdentifier(f"{field} must be {RULE}", field=field)

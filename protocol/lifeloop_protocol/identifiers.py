"""Names that are safe as file names on every disk, and the encoding that makes one of any id."""

import re

from lifeloop_protocol.errors import InvalidIdentifier

__all__: list[str] = []  # The encoding is public through `lifeloop.client`.

RULE = "1 to 255 of A-Z a-z 0-9 . _ - with no leading dot"

is_identifier = re.compile(r"[A-Za-z0-9_-][A-Za-z0-9._-]{0,254}").fullmatch


def check_identifiers(**fields: str | None) -> None:
    for field, value in fields.items():
        if value is not None and not is_identifier(value):
            raise InvalidIdentifier(f"{field} must be {RULE}", field=field)


def check_prefix(prefix: str, max_chars: int = 255) -> None:
    if prefix and not (is_identifier(prefix) and len(prefix) <= max_chars):
        rule = RULE.replace("1 to 255", f"up to {max_chars}")
        raise InvalidIdentifier(f"prefix must be {rule}", field="prefix")


# The encoding. Stored names depend on it, and protocol/typescript/src/ids.ts must agree with it.

# Besides the obvious: a first character that would make a flag, or a device of Windows.
_TO_ESCAPE = r"[^a-z0-9-]|\A(?=-|(?:con|prn|aux|nul|com[0-9]|lpt[0-9])\Z)."
_ESCAPE = r"_([A-Z_])|_([0-9]{1,7})_"
_EMPTY = "_"
_SHORTENED = "_-"
_DIGEST_CHARS = 32
_FEWEST_CHARS = 40


def encode_id(text: str, max_chars: int = 200) -> str:
    """Any text as a name for a thread or key, which differs from others even if case is ignored.

    A capital or `_` gets a `_` before it, and any other character but `a-z 0-9 -` becomes its code
    point between two. No name has a dot, so dots can join names. One that would pass `max_chars`
    is shortened to its start and a digest.
    """
    if not _FEWEST_CHARS <= max_chars <= 255:
        raise ValueError(f"max_chars must be {_FEWEST_CHARS} to 255")
    name = _escaped(text)
    if len(name) <= max_chars:
        return name
    import hashlib  # Slow to load, and every command loads this module.

    end = "-" + hashlib.sha256(name.encode()).hexdigest()[:_DIGEST_CHARS]
    return (_SHORTENED + name)[: max_chars - len(end)] + end


def decode_id(name: str) -> str:
    """The text that `encode_id` was given. Raises ValueError for a shortened or foreign name."""
    if name.startswith(_SHORTENED):
        raise ValueError(f"{name!r} was shortened, and holds only the start of its id")
    text = "" if name == _EMPTY else re.sub(_ESCAPE, lambda m: m[1] or chr(int(m[2])), name)
    if _escaped(text) != name:
        raise ValueError(f"{name!r} is not an encoded id")
    return text


def _escaped(text: str) -> str:
    def escape(found: re.Match[str]) -> str:
        char = found[0]
        return f"_{char}" if char == "_" or "A" <= char <= "Z" else f"_{ord(char)}_"

    return re.sub(_TO_ESCAPE, escape, text) or _EMPTY

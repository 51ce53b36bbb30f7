"""Gets back what a person typed, where a host logs the template of their command in its place."""

import os
import re
from contextlib import suppress
from functools import cached_property
from glob import escape, iglob

from lifeloop.storage.files import read_text
from lifeloop_protocol.errors import LifeloopError

_MAX_TEMPLATE_BYTES = 2**18
# A person might type a shorter one word for word.
_MIN_TEMPLATE_CHARS = 40
_FRONT_MATTER = r"(?s)\A---\n.*?\n---\n"
_PLACEHOLDER = r"\$(?:[1-9]|[A-Z][A-Z0-9_]*)"
# Spec Kit's commands all begin so, and are replaced with each of its releases.
_SPEC_KIT = "## User Input\n\n```text\n", "\n```\n\nYou **MUST** consider the user input"


class Templates:
    """The commands that are Markdown files in some folders. They are read when first needed."""

    def __init__(self, *folders: str) -> None:
        self._folders = folders

    def as_typed(self, text: str) -> str:
        """`/name arguments` if the text is a filled template, and otherwise the text."""
        if len(text) < _MIN_TEMPLATE_CHARS:
            return text
        sent = text.strip().replace("\r\n", "\n")
        for name, pieces in self._pieces.items():
            if (arguments := _between(pieces, sent)) is not None:
                return " ".join([f"/{name}", *arguments])
        if sent.startswith(_SPEC_KIT[0]) and _SPEC_KIT[1] in sent:
            return sent.removeprefix(_SPEC_KIT[0]).partition(_SPEC_KIT[1])[0]
        return text

    @cached_property
    def _pieces(self) -> dict[str, list[str]]:
        """By each command's name, the fixed parts of its template."""
        found = {}
        for path in (path for each in self._folders for path in iglob(f"{escape(each)}/*.md")):
            with suppress(LifeloopError, OSError):
                text = (read_text(path, _MAX_TEMPLATE_BYTES) or "").replace("\r\n", "\n")
                pieces = re.split(_PLACEHOLDER, re.sub(_FRONT_MATTER, "", text).strip())
                if sum(map(len, pieces)) >= _MIN_TEMPLATE_CHARS:
                    found[os.path.basename(path).removesuffix(".md")] = pieces
        return found


def _between(pieces: list[str], text: str) -> list[str] | None:
    """The distinct words that stand between and after the pieces, or None if a piece is missing."""
    if not text.startswith(pieces[0].rstrip()):
        return None
    arguments, at = [], len(pieces[0].rstrip())
    for piece in filter(None, map(str.strip, pieces[1:])):
        start = text.find(piece, at)
        if start < 0:
            return None
        arguments.append(text[at:start])
        at = start + len(piece)
    words = dict.fromkeys(map(str.strip, [*arguments, text[at:]]))
    return [each for each in words if each and not re.fullmatch(_PLACEHOLDER, each)]

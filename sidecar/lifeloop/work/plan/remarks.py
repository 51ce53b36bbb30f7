"""What a load has to say about a file's lines: mistakes, which stop it, and warnings."""

from lifeloop.storage.files import unusable, warning
from lifeloop_protocol.errors import printable
from lifeloop_protocol.method import Diagnostic

MAX_LISTED = 100
MAX_QUOTED_CHARS = 80


class Remarks:
    """Collects them, so that a person learns of every mistake from one attempt."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.mistakes: list[tuple[int, str]] = []
        self._warnings: list[Diagnostic] = []

    def mistake(self, line: int, message: str) -> None:
        self.mistakes.append((line, printable(message)))

    def warn(self, name: str, line: int | None, message: str) -> None:
        place = f"Line {line}: " if line else ""
        self._warnings.append(warning(name, place + message, self.path, line))

    def warnings(self) -> list[Diagnostic]:
        """The first warnings, and one that counts the rest."""
        listed = self._warnings[:MAX_LISTED]
        if more := len(self._warnings) - len(listed):
            listed.append(warning("more_warnings", f"There are {more} more warnings", self.path))
        return listed

    def refuse_mistakes(self) -> None:
        """Refuse the file if it has any mistake, and list them by line."""
        if not self.mistakes:
            return
        mistakes = sorted(set(self.mistakes))
        listed = mistakes[:MAX_LISTED]
        first_line, first = listed[0]
        others = f" (the first of {len(mistakes)} mistakes)" if len(mistakes) > 1 else ""
        error = unusable(self.path, first + others, first_line)
        error.fields["mistakes"] = [{"line": line, "message": text} for line, text in listed]
        raise error


def quoted(text: str) -> str:
    """A user's words as part of a message."""
    return f"'{text}'" if len(text) <= MAX_QUOTED_CHARS else f"'{text[:MAX_QUOTED_CHARS]}…'"

"""Words and colours for the screens. All that a user or an agent wrote passes through `plain`."""

from rich.text import Text

from lifeloop.client import ClientError, OutcomeUnknown
from lifeloop_protocol.errors import LifeloopError, Refusal, RevisionConflict, printable

GOOD, BAD, FAINT = "#8ad98a", "#ff8080", "#a0a0a0"
SELECTED, KEY = "on #2d4263", "bold #ffcb52"
# All that a call may raise.
FAILURES = (LifeloopError, ClientError)


def plain(text: str) -> str:
    """The text on one line, with whatever a terminal would obey spelled out."""
    return printable(" ".join(text.split()))


def fitted(text: Text, cells: int) -> Text:
    """The text, cut or padded to exactly this width."""
    if cells < 1:
        return Text()
    text.truncate(cells, overflow="ellipsis", pad=True)
    return text


def trouble(error: Exception) -> str:
    """Why a call failed, for a person. A refusal's own next step is meant for a program."""
    if isinstance(error, RevisionConflict):
        return "it changed while you were deciding. Look at it again."
    if isinstance(error, OutcomeUnknown):
        return "the sidecar gave no answer. The screen will show whether it took effect."
    if isinstance(error, Refusal) and error.reason:
        return error.reason
    return plain(str(error))

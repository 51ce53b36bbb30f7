"""Words for the screen. All that a user or an agent wrote passes through `plain`."""

from datetime import datetime

from lifeloop.client import OutcomeUnknown
from lifeloop_protocol.errors import Refusal, RevisionConflict, printable
from lifeloop_protocol.work.board import Board

_UNITS = (("d", 86_400), ("h", 3600), ("m", 60))


def plain(text: str) -> str:
    """The text on one line, with whatever a terminal would obey spelled out."""
    return printable(" ".join(text.split()))


def made_at_s(board: Board) -> float:
    """The time from which ages are counted: the database's, which may not be this machine's."""
    return datetime.fromisoformat(board.generated_at).timestamp()


def ago(then_s: float, now_s: float) -> str:
    for unit, seconds in _UNITS:
        if now_s - then_s >= seconds:
            return f"{int((now_s - then_s) // seconds)}{unit} ago"
    return "just now"


def trouble(error: Exception) -> str:
    """Why a call failed, for a person. A refusal's own next step is meant for a program."""
    if isinstance(error, RevisionConflict):
        return "it changed while you were deciding. Look at it again."
    if isinstance(error, OutcomeUnknown):
        return "the sidecar gave no answer. The board will show whether it took effect."
    if isinstance(error, Refusal) and error.reason:
        return error.reason
    return plain(str(error))

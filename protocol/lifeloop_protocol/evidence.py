"""Citing a tool call from an agent's session log. The notebook and work families share this."""

from typing import Annotated, Literal

from msgspec import Meta

from lifeloop_protocol.errors import InvalidParams
from lifeloop_protocol.method import Params, Path, Result, doc

__all__ = ["Outcome", "Proof", "Reference"]

MAX_LOG_LINE_BYTES = 16 * 2**20
# The session_id of a proof that cites a `lifeloop run`.
RUNS_SESSION_ID = "lifeloop-run"

# Without the lookahead, `$` would let a last line break through.
ForeignId = Annotated[str, Meta(max_length=255, pattern=r"^[^\x00-\x20\x7f-\x9f]+$(?!\n)")]
Command = Annotated[str, Meta(max_length=4096, pattern=r"\S")]
SessionId = Annotated[
    ForeignId | None,
    doc("The session whose log holds the call; with no transcript either, a `lifeloop run`."),
]
Transcript = Annotated[Path | None, doc("The session's log file, if Lifeloop does not know it.")]
Outcome = Literal["succeeded", "failed", "unknown"]


class Reference(Params, frozen=True, kw_only=True):
    """One tool call: give tool_use_id or match."""

    tool_use_id: Annotated[
        ForeignId | None, doc("The call's id, as notebook.evidence lists it.")
    ] = None
    match: Annotated[
        Command | None, doc("The latest call with a command that starts with this.")
    ] = None
    session_id: SessionId = None
    transcript: Transcript = None

    def __post_init__(self) -> None:
        if (self.tool_use_id is None) == (self.match is None):
            raise InvalidParams("Give either tool_use_id or match", field="evidence")


class Proof(Result, frozen=True, kw_only=True):
    """An excerpt of a call that succeeded, frozen so that it outlives the log."""

    tool_use_id: Annotated[
        str, doc("The call's id in its session's log, or the id of a `lifeloop run`.")
    ]
    session_id: Annotated[
        str, doc("The session that made the call; lifeloop-run for a `lifeloop run`.")
    ]
    tool_name: Annotated[str, doc("The tool that was called, as its host names it, such as Bash.")]
    input_hash: Annotated[str, doc("`sha256:` and the hex digest of the call's input as JSON.")]
    result_digest: Annotated[str, doc("The end of a command's output, or the start of another's.")]
    verified_at: Annotated[str, doc("An ISO 8601 time, as the notebook's files hold it.")]
    command: Annotated[str | None, doc("The shell command, if Lifeloop recorded one.")] = None
    satisfies: Annotated[
        tuple[str, ...] | None,
        doc("The commands that it proves. Null on an older proof, which proves just its own."),
    ] = None
    totals: Annotated[
        str | None, doc("What a well-known test runner counted, such as `12 passed, 1 skipped`.")
    ] = None

    def proves(self, command: str) -> bool:
        return command == self.command if self.satisfies is None else command in self.satisfies

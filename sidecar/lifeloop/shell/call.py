"""A call: one command that ran, in the one form that hooks, `lifeloop run` and logs all give."""

from collections.abc import Callable, Iterable

from msgspec import Raw, Struct

from lifeloop.system.shell import Shell
from lifeloop_protocol.evidence import Outcome


class Check(Struct, frozen=True):
    """One run of a test or check program, without whatever wrapped it."""

    # Such as `pytest`, `cargo test` or `make lint`.
    name: str
    folder: str
    # The files or tests that it was limited to, and the options that may change what it checks.
    targets: tuple[str, ...]
    options: tuple[str, ...]
    is_test: bool


class Verdict(Struct, frozen=True):
    """What a command line showed about the checks in it."""

    checks: tuple[Check, ...]
    passed: bool
    failing_lines: tuple[str, ...] = ()


class InLog(Struct, kw_only=True):
    """What only a host's log tells of a call."""

    tool_name: str
    # Left undecoded, since most calls are only passed over.
    input: Raw
    output: Raw
    # The sessions from the cited one down to the one that made the call.
    lineage: tuple[str, ...]
    path: str
    # Its place among that log's events.
    position: int
    has_ended: bool


class Call(Struct, kw_only=True, omit_defaults=True):
    """A shell call, or any tool call that a log holds. The journal stores these fields by name."""

    # The id that the host's log gives it, or else any that is unique in the session.
    call_id: str = ""
    session_id: str = ""
    # Empty if the tool is no shell.
    command: str = ""
    shell: Shell = "sh"
    # The folder that it began in, if that is known.
    cwd: str | None = None
    started_at_epoch_s: float | None = None
    ended_at_epoch_s: float | None = None
    outcome: Outcome = "unknown"
    # Whether the host saw tests fail, though the line as a whole succeeded.
    hid_failure: bool = False
    output: str = ""

    # Whether the journal has it from a log, since no hook saw it.
    was_caught_up: bool = False

    # These two are noted when it is recorded.
    checkout: str = ""
    verdict: Verdict | None = None

    # Whether `lifeloop run` ran it. Its words are then quoted as for `sh`, though no shell ran,
    # and `shell` is the usual one of its machine. Only a run has the four fields that follow.
    is_run: bool = False
    # None while it runs, and if it is killed together with its recorder.
    exit_status: int | None = None
    # Digests of the checkout's content; None outside git.
    content_before: str | None = None
    content_after: str | None = None
    # Some of the tracked files that changed while it ran.
    changed_meanwhile: tuple[str, ...] = ()

    in_log: InLog | None = None

    def __post_init__(self) -> None:
        if self.exit_status is not None:
            self.outcome = "failed" if self.exit_status else "succeeded"

    @property
    def at_s(self) -> float:
        return self.ended_at_epoch_s or self.started_at_epoch_s or 0

    @property
    def has_ended(self) -> bool:
        return self.in_log.has_ended if self.in_log else self.ended_at_epoch_s is not None

    @property
    def tool_name(self) -> str:
        return self.in_log.tool_name if self.in_log else "lifeloop run" if self.is_run else "shell"

    @property
    def went_wrong(self) -> bool:
        return self.outcome == "failed" or self.hid_failure

    def is_after(self, other: "Call") -> bool:
        """Where nothing says which came last, the one that did not succeed counts as it."""
        if self.in_log and other.in_log and self.in_log.path == other.in_log.path:
            return self.in_log.position > other.in_log.position
        mine = self.at_s, self.outcome != "succeeded"
        return mine > (other.at_s, other.outcome != "succeeded")


def standing_failure(calls: Iterable[Call], passed: Callable[[Call], bool | None]) -> Call | None:
    """The latest call that tells how something went, if it tells of a failure.

    `calls` come latest first, and `passed` gives None for one that tells nothing of it.
    """
    for call in calls:
        if (has_passed := passed(call)) is not None:
            return None if has_passed else call
    return None


def latest_first(calls: Iterable[Call]) -> list[Call]:
    """Calls of one time stay in the order given."""
    return sorted(calls, key=lambda call: call.at_s, reverse=True)

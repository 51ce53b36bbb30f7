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


class Totals(Struct, frozen=True):
    """How many tests a runner says that it ran."""

    passed: int
    failed: int
    skipped: int

    def __str__(self) -> str:
        counts = {"passed": self.passed, "failed": self.failed, "skipped": self.skipped}
        return ", ".join(f"{n} {how}" for how, n in counts.items() if n or how == "passed")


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

    # Whether a hook saw it end; or the journal has it from a log, since none did.
    was_seen: bool = False
    was_caught_up: bool = False
    # Whether another hook changed the line, so that the host's log has not the one that ran.
    was_rewritten: bool = False

    # These are noted when it is recorded.
    checkout: str = ""
    verdict: Verdict | None = None
    totals: Totals | None = None
    # Whether it may prove something, though it has no verdict.
    is_check: bool = False
    # For a check, a digest of the checkout's content as it ended; None outside git.
    content_after: str | None = None
    # If the clock had stepped back: the time of a call that came before it.
    follows_s: float = 0
    # Its place in the order in which the journal was written. It is filled in on reading.
    number: int = 0

    # Whether `lifeloop run` ran it. Its words are then quoted as for `sh`, though no shell ran,
    # and `shell` is the usual one of its machine. Only a run has the three fields that follow.
    is_run: bool = False
    # None while it runs, and if it is killed together with its recorder.
    exit_status: int | None = None
    content_before: str | None = None
    # Some of the tracked files that changed while it ran.
    changed_meanwhile: tuple[str, ...] = ()

    in_log: InLog | None = None

    def __post_init__(self) -> None:
        if self.exit_status is not None:
            self.outcome = "failed" if self.exit_status else "succeeded"

    @property
    def at_s(self) -> float:
        return max(self.ended_at_epoch_s or self.started_at_epoch_s or 0, self.follows_s)

    @property
    def has_ended(self) -> bool:
        return self.in_log.has_ended if self.in_log else self.ended_at_epoch_s is not None

    @property
    def written_for(self) -> Shell:
        """The shell by whose rules its line is to be read."""
        return "sh" if self.is_run else self.shell

    @property
    def tool_name(self) -> str:
        return self.in_log.tool_name if self.in_log else "lifeloop run" if self.is_run else "shell"

    @property
    def went_wrong(self) -> bool:
        counts_a_failure = bool(self.totals and self.totals.failed)
        return self.outcome == "failed" or self.hid_failure or counts_a_failure

    def is_after(self, other: "Call") -> bool:
        """Where nothing says which came last, the one that did not succeed counts as it."""
        if self.in_log and other.in_log and self.in_log.path == other.in_log.path:
            return self.in_log.position > other.in_log.position
        if self.number and other.number:
            return (self.at_s, self.number) > (other.at_s, other.number)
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
    """Calls of one time that the journal does not order stay in the order given."""
    return sorted(calls, key=lambda call: (call.at_s, call.number), reverse=True)

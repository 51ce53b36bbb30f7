"""What judging evidence needs from the families above it. The method table hands it down."""

from collections.abc import Callable, Sequence
from typing import Protocol

from msgspec import Struct

from lifeloop.core.context import Context
from lifeloop.project.locate import Project
from lifeloop.system.shell import Shell


class Run(Struct, kw_only=True, omit_defaults=True):
    """One command that ran under `lifeloop run`."""

    run_id: str
    command: str
    checkout: str
    cwd: str
    started_at_epoch_s: float
    # These stay None while it runs, and if it is killed together with its recorder.
    ended_at_epoch_s: float | None = None
    exit_status: int | None = None
    # Digests of the checkout's content; None outside git.
    content_before: str | None = None
    content_after: str | None = None
    # Some of the tracked files that changed while it ran.
    changed_meanwhile: tuple[str, ...] = ()
    output_end: str = ""
    # The usual one where it ran. The command is quoted as for `sh` all the same.
    shell: Shell = "sh"


class EndedCall(Protocol):
    """A shell call as a hook recorded it."""

    @property
    def session_id(self) -> str: ...
    @property
    def command(self) -> str: ...
    @property
    def shell(self) -> Shell: ...
    @property
    def cwd(self) -> str | None: ...
    @property
    def outcome(self) -> str: ...
    @property
    def hid_failure(self) -> bool: ...
    @property
    def ended_at_epoch_s(self) -> float: ...


class Neighbours(Struct, frozen=True):
    # The runs in all of a project's checkouts, the latest first.
    runs: Callable[[Context, Project], list[Run]]
    # The shell calls that hooks have seen in a checkout since a time.
    calls: Callable[[Context, Project, float], Sequence[EndedCall]]
    # The files that Lifeloop itself rewrites in a project, which are therefore not its content.
    workbenches: Callable[[Context, Project], list[str]]

"""What an entry holds besides its text. A run's details are an `evidence.neighbours.Run`."""

import msgspec
from msgspec import Struct

from lifeloop.hosts.hook_contract import PlanStatus
from lifeloop.system.shell import Shell
from lifeloop_protocol.evidence import Outcome


class PlanLine(Struct, frozen=True):
    item_id: str
    text: str
    status: PlanStatus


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


class CommandDetails(Struct, frozen=True, omit_defaults=True):
    outcome: Outcome
    cwd: str | None = None
    duration_s: float | None = None
    hid_failure: bool = False
    verdict: Verdict | None = None
    shell: Shell = "sh"


def encode(details: object) -> str:
    return msgspec.json.encode(details).decode()


def plan_lines(details: str) -> list[PlanLine]:
    return msgspec.json.decode(details, type=list[PlanLine])


def command_details(details: str) -> CommandDetails:
    return msgspec.json.decode(details, type=CommandDetails)

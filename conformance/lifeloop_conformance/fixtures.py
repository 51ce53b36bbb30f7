"""The fixture format, which docs/project/conformance.md describes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, Struct

DoorName = Literal["cli", "lines", "headers"]
DOOR_NAMES: tuple[DoorName, ...] = ("cli", "lines", "headers")
Origin = Literal["specified", "extension"]
SHIPPED = Path(__file__).with_name("fixtures")


class _Strict(Struct, forbid_unknown_fields=True, kw_only=True):
    """A mistyped key would otherwise be a check that never runs."""


class Step(_Strict):
    call: str | None = None
    params: dict[str, Any] = {}
    result: Any = UNSET
    error: Any = UNSET
    exit: int | None = None
    killed_after_ms: int | Literal["half"] | None = None
    replaces: str | None = None
    removes: str | None = None
    withholds: str | None = None
    send: str | None = None
    reply: Any = UNSET
    write: str | None = None
    read: str | None = None
    text: Any = UNSET
    metadata: Any = UNSET
    blob: Any = ""
    together: "list[Step]" = []
    restart: bool = False
    wait_s: float = 0
    times: Annotated[int, Meta(ge=1)] = 1

    def __post_init__(self) -> None:
        actions = (self.call, self.send, self.write, self.read, self.together, self.restart)
        if sum(map(bool, (*actions, self.wait_s))) != 1:
            raise ValueError("a step does exactly one thing")
        if self.call and self.killed_after_ms is None and self.result is self.error is UNSET:
            raise ValueError("a call expects a result or an error")
        is_finished_call = self.call and self.killed_after_ms is None
        if (self.replaces or self.removes or self.withholds) and not is_finished_call:
            raise ValueError("only a call that is left to finish replaces, removes or withholds")
        if (self.read or self.write) and self.text is self.metadata is UNSET:
            raise ValueError("a file has text or metadata")


class Case(_Strict):
    name: str
    steps: list[Step]
    doors: tuple[DoorName, ...] = DOOR_NAMES


class Suite(_Strict):
    about: str
    origin: Origin
    cases: list[Case]


def load_suites(folder: Path) -> Iterator[tuple[str, Suite]]:
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder of fixtures")
    for path in sorted(folder.glob("*.json")):
        try:
            yield path.stem, msgspec.json.decode(path.read_text("utf-8-sig"), type=Suite)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise ValueError(f"{path}: {error}") from None

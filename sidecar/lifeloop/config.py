"""Settings. A flag beats its variable, and the variable the default."""

import os
from collections.abc import Mapping

from msgspec import Struct

from lifeloop_protocol.errors import InvalidParams
from lifeloop_protocol.limits import (
    BLOB_CEILING_BYTES,
    DEFAULT_MAX_BLOB_BYTES,
    Limits,
    frame_bytes_for,
)

# Each is the flag `--a-b` and the variable `LIFELOOP_A_B`.
SETTINGS = {
    "state_dir": "Where state is kept (default: $XDG_STATE_HOME/lifeloop).",
    "max_blob_bytes": f"The largest blob to accept (default: {DEFAULT_MAX_BLOB_BYTES}).",
}


class Settings(Struct, frozen=True):
    state_dir: str
    limits: Limits = Limits()


def variable_for(setting: str) -> str:
    return f"LIFELOOP_{setting.upper()}"


def load_settings(flags: Mapping[str, str]) -> Settings:
    given = {name: flags.get(name, os.environ.get(variable_for(name)) or None) for name in SETTINGS}
    if given["state_dir"] == "":
        raise InvalidParams("--state-dir must name a folder", field="state_dir")
    state_dir = os.path.expanduser(given["state_dir"] or _default_state_dir())
    blob_bytes = _number(given, "max_blob_bytes", DEFAULT_MAX_BLOB_BYTES, BLOB_CEILING_BYTES)
    # The frame limit never shrinks, so a blob past a lowered limit is still refused by name.
    frame_bytes = frame_bytes_for(max(blob_bytes, DEFAULT_MAX_BLOB_BYTES))
    limits = Limits(max_blob_bytes=blob_bytes, max_frame_bytes=frame_bytes)
    return Settings(os.path.abspath(state_dir), limits)


def _default_state_dir() -> str:
    # The XDG specification says to ignore a relative path.
    if os.path.isabs(home := os.environ.get("XDG_STATE_HOME", "")):
        return os.path.join(home, "lifeloop")
    import platformdirs

    return platformdirs.user_state_dir("lifeloop")


def _number(given: Mapping[str, str | None], name: str, default: int, most: int) -> int:
    text = given[name]
    if text is None:
        return default
    if not (text.strip().isdecimal() and len(text) < 30 and int(text) <= most):
        raise InvalidParams(
            f"{name} ({variable_for(name)}) must be a whole number up to {most}, not {text!r}",
            field=name,
        )
    return int(text)

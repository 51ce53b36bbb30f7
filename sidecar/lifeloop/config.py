"""Settings. A flag beats its variable, and the variable the default."""

import os
import re
from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from lifeloop.system.paths import abspath, expanduser, join_path
from lifeloop_protocol.errors import InvalidParams
from lifeloop_protocol.limits import (
    BLOB_CEILING_BYTES,
    DEFAULT_MAX_BLOB_BYTES,
    MIB,
    Limits,
    frame_bytes_for,
)

_DEFAULTS = Limits()


class Setting(Struct, frozen=True):
    """How the help describes a setting."""

    metavar: str
    meaning: str
    default: object
    # If it bears on a few commands only, their first words. No other command's help shows it.
    commands: tuple[str, ...] = ()


_OF_BLOBS = ("continuation", "serve", "call", "proxy")
_OF_CHAINS = ("chain", "serve", "call", "proxy")
_OF_THE_JOURNAL = ("journal", "setup", "hook", "serve", "call")
# The fields of `Limits` that can be set: each one's least and most, its commands, and its meaning.
_LIMITS = {
    "max_blob_bytes": (0, BLOB_CEILING_BYTES, _OF_BLOBS, "The largest blob to accept"),
    "chain_ttl_s": (0, 10**10, _OF_CHAINS, "How long a response is kept; 0 is for ever"),
    "chain_max_depth": (1, 100_000, _OF_CHAINS, "The longest chain of responses to store"),
    "chain_max_records": (1, 2**53, _OF_CHAINS, "The most responses to store"),
    "chain_max_bytes": (1, 2**53, _OF_CHAINS, "The most bytes of responses to store"),
    "chain_max_record_bytes": (1, 256 * MIB, _OF_CHAINS, "The largest response to store"),
    "journal_ttl_s": (
        0,
        10**10,
        _OF_THE_JOURNAL,
        "How long this project keeps entries; 0 is for ever. If unset, only commands expire",
    ),
    "journal_max_bytes": (
        MIB // 4,
        2**53,
        _OF_THE_JOURNAL,
        "About how large this project's journal may grow",
    ),
}
# The setting `a_b` is the flag `--a-b` and the variable `LIFELOOP_A_B`.
SETTINGS = {
    "state_dir": Setting("DIR", "Where state is kept", "$XDG_STATE_HOME/lifeloop"),
    "database_url": Setting("URL", "A postgresql:// URL for work and chains", "local SQLite"),
    "journal": Setting(
        "{on,off}",
        "Whether prompts, plans and commands are recorded",
        "on",
        (*_OF_THE_JOURNAL, "mcp", "resume"),
    ),
    "send_back": Setting(
        "{on,off}",
        "Whether an agent that stops with an unproven claim is sent back once",
        "on",
        ("setup", "hook"),
    ),
} | {
    name: Setting("N", meaning, getattr(_DEFAULTS, name), commands)
    for name, (_, _, commands, meaning) in _LIMITS.items()
}


class Settings(Struct, frozen=True):
    state_dir: str
    limits: Limits = _DEFAULTS
    database_url: str | None = None
    keeps_journal: bool = True
    sends_back: bool = True
    # The journal's limits that were set, and not left to their defaults.
    journal_limits: dict[str, int] = {}
    # Where a project's hooks and this shell have different state folders: the one that each family
    # is found in, and the other one, if that holds something of it too.
    family_dirs: dict[str, str] = {}
    unused_dirs: dict[str, str] = {}


def flag_for(name: str) -> str:
    return "--" + name.replace("_", "-")


def variable_for(setting: str) -> str:
    return f"LIFELOOP_{setting.upper()}"


def as_variables(flags: Mapping[str, str]) -> dict[str, str]:
    """The settings among these flags, for a child process. There `ps` shows no password."""
    return {variable_for(name): flags[name] for name in SETTINGS if name in flags}


def names_state_dir(flags: Mapping[str, str]) -> bool:
    return "state_dir" in flags or bool(os.environ.get(variable_for("state_dir")))


def load_settings(flags: Mapping[str, str], variables: Mapping[str, str] = os.environ) -> Settings:
    """The settings in force, given the flags by their settings' names."""
    given = {name: flags.get(name, variables.get(variable_for(name)) or None) for name in SETTINGS}
    if given["state_dir"] == "":
        raise InvalidParams("--state-dir must name a folder", field="state_dir")
    state_dir = expanduser(given["state_dir"] or _default_state_dir())
    numbers = {name: _number(name, text) for name in _LIMITS if (text := given[name]) is not None}
    limits = Limits(**numbers)
    # The frame limit never shrinks, so a blob past a lowered limit is still refused by name.
    largest = max(limits.max_blob_bytes, limits.chain_max_record_bytes, DEFAULT_MAX_BLOB_BYTES)
    limits = replace(limits, max_frame_bytes=frame_bytes_for(largest))
    return Settings(
        abspath(state_dir),
        limits,
        _database_url(given["database_url"]),
        keeps_journal=_is_on("journal", given["journal"]),
        sends_back=_is_on("send_back", given["send_back"]),
        journal_limits={name: numbers[name] for name in numbers if name.startswith("journal_")},
    )


def _is_on(name: str, text: str | None) -> bool:
    word = (text or "on").strip().lower()
    if word not in ("on", "true", "yes", "1", "off", "false", "no", "0"):
        raise InvalidParams(f"{name} ({variable_for(name)}) must be on or off", field=name)
    return word in ("on", "true", "yes", "1")


def _database_url(url: str | None) -> str | None:
    # A bare @ or / in a password would make part of it the host, which errors do print.
    if url and not re.fullmatch(r"postgres(ql)?://([^@/]*@)?[^@]*", url):
        raise InvalidParams(
            "database_url must be a postgresql:// URL, with any @ or / in its password"
            " percent-encoded",
            field="database_url",
        )
    return url or None


def without_secrets(text: str) -> str:
    """The text, with the password and the parameters cut out of any URL in it."""
    text = re.sub(r"(://[^:@/\s]*):.*@", r"\1@", text, flags=re.DOTALL)
    return re.sub(r"(://[^?]*)\?.*", r"\1", text, flags=re.DOTALL)


def _default_state_dir() -> str:
    # The XDG specification says to ignore a relative path.
    if os.path.isabs(home := os.environ.get("XDG_STATE_HOME", "")):
        return join_path(home, "lifeloop")
    import platformdirs

    return platformdirs.user_state_dir("lifeloop")


def _number(name: str, text: str) -> int:
    least, most, _, _ = _LIMITS[name]
    if not (text.strip().isdecimal() and len(text) < 30 and least <= int(text) <= most):
        raise InvalidParams(
            f"{name} ({variable_for(name)}) must be a whole number from {least} to {most},"
            f" not {text!r}",
            field=name,
        )
    return int(text)

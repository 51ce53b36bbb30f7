"""The command lines that set-up writes, and how to tell them from anyone else's.

They are committed, so they name no path of one machine. Each first reads the launcher, where
`setup` has left this machine's interpreter and state folder, and otherwise tries PATH.

Invariant: a script that was released is recognised for ever.
"""

from typing import Literal

from msgspec import Struct

from lifeloop.config import SETTINGS

Verb = Literal["hook", "mcp"]

# Under the home folder, and not an XDG one: hosts strip those variables from a server.
MACHINE_FOLDER = "~/.local/share/lifeloop-sidecar"
LAUNCHER = f"{MACHINE_FOLDER}/launch.sh"

# No script has a named variable, since some hosts expand those themselves, without quoting.
_LAUNCH = f"[ -r {LAUNCHER} ] && . {LAUNCHER}"
_SCRIPTS: dict[Verb, str] = {
    # Status 2 would block the prompt. It is never ours, but the Rust `lifeloop` ends so.
    "hook": f'{_LAUNCH}; command -v lifeloop >/dev/null || exit 0; lifeloop "$@"'
    " || exit $(($? != 2))",
    "mcp": f'{_LAUNCH}; exec lifeloop "$@"',
}
# The settings that a hook's command may carry: those that name no path and no secret.
SHARED_SETTINGS = tuple(name for name in SETTINGS if name not in ("state_dir", "database_url"))


class OurCommand(Struct, frozen=True, kw_only=True):
    """What a command line of ours says."""

    # By the setting's name, such as `state_dir`.
    options: dict[str, str]
    # Only 0.1.0 named one.
    interpreter: str | None = None


def command_line(verb: Verb, host: str, options: dict[str, str], *, user: bool) -> list[str]:
    flags = [word for name, value in options.items() for word in (_flag(name), value)]
    return through_launcher(verb, [verb, "--host", host, *(["--user"] if user else []), *flags])


def through_launcher(verb: Verb, arguments: list[str]) -> list[str]:
    """`lifeloop ARGUMENTS`, found as for `verb`. The launcher takes the third for the host."""
    return ["sh", "-c", _SCRIPTS[verb], "lifeloop", *arguments]


def recognise(verb: Verb, words: object) -> OurCommand | None:
    """None unless it has the very shape that we write. One that a user has built on is theirs."""
    if not (isinstance(words, list) and all(isinstance(word, str) for word in words)):
        return None
    match words:
        case ["sh", "-c", script, "lifeloop", said, "--host", _, *flags] if said == verb:
            flags = flags[1:] if flags[:1] == ["--user"] else flags
            options = _options(flags, ("spec", *SHARED_SETTINGS))
            if script == _SCRIPTS[verb] and options is not None:
                return OurCommand(options=options)
        case [interpreter, "-P", "-m", "lifeloop", said, *flags] if said == verb:
            required = {"state_dir"} if verb == "hook" else {"state_dir", "project"}
            options = _options(flags, ("spec", "host", *required))
            if options is not None and required <= options.keys():
                return OurCommand(options=options, interpreter=interpreter)
    return None


def _options(flags: list[str], allowed: tuple[str, ...]) -> dict[str, str] | None:
    names = {_flag(name): name for name in allowed}
    if len(flags) % 2 or not set(flags[::2]) <= names.keys():
        return None
    return {names[flag]: value for flag, value in zip(flags[::2], flags[1::2], strict=True)}


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")

"""The command lines that set-up writes, and how to tell them from anyone else's.

They are committed, so they name no path of one machine. Each first reads the launcher, where
`setup` has left this machine's interpreter and state folder, and otherwise tries PATH.

Windows has no `sh` unless Git's is on PATH, so it has a second form, for `cmd`. That one means the
same whether it is started directly, by PowerShell or by cmd. Git Bash would take its `/c` for a
path, and cmd would then run the event on its stdin as a script. So where Git Bash may get the line,
it names the batch file alone. Every platform recognises each form.

Invariant: a script that was released is recognised for ever.
"""

import re
import shlex
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from lifeloop.config import SETTINGS, flag_for
from lifeloop.system.launchers import CMD_LAUNCHER, SH_LAUNCHER, USUAL_FORM, Form
from lifeloop_protocol.errors import InvalidParams

Verb = Literal["hook", "mcp"]

# Under the home folder, and not an XDG one: hosts strip those variables from a server.
MACHINE_FOLDER = "~/.local/share/lifeloop-sidecar"
_LAUNCHER = f"{MACHINE_FOLDER}/{SH_LAUNCHER}"

# No script has a named variable, since some hosts expand those themselves, without quoting.
_LAUNCH = f"[ -r {_LAUNCHER} ] && . {_LAUNCHER}"
_SCRIPTS: dict[Verb, str] = {
    # Status 2 would block the prompt. It is never ours, but the Rust `lifeloop` ends so.
    "hook": f'{_LAUNCH}; command -v lifeloop >/dev/null || exit 0; lifeloop "$@"'
    " || exit $(($? != 2))",
    "mcp": f'{_LAUNCH}; exec lifeloop "$@"',
}
_BATCH_FILE = f"{MACHINE_FOLDER}/{CMD_LAUNCHER}".replace("~", "%USERPROFILE%").replace("/", "\\")
_THROUGH_CMD = ["cmd", "/d", "/c", "if", "exist", _BATCH_FILE, _BATCH_FILE]
# Git Bash and PowerShell both read this as the batch file's path.
_BATCH_FILE_AS_A_PROGRAM = f"{MACHINE_FOLDER}/{CMD_LAUNCHER}".replace(" ", '" "')
# The settings that a hook's command may carry: those that name no path and no secret.
SHARED_SETTINGS = tuple(name for name in SETTINGS if name not in ("state_dir", "database_url"))


class OurCommand(Struct, frozen=True, kw_only=True):
    """What a command line of ours says."""

    # By the setting's name, such as `state_dir`.
    options: dict[str, str]
    # Only 0.1.0 named an interpreter, and it used no launcher.
    interpreter: str | None = None
    form: Form | None = None
    host: str | None = None


def command_line(
    verb: Verb, host: str, options: dict[str, str], *, user: bool, form: Form
) -> list[str]:
    flags = [word for name, value in options.items() for word in (flag_for(name), value)]
    arguments = [verb, "--host", host, *(["--user"] if user else []), *flags]
    return through_launcher(verb, arguments, form)


def through_launcher(verb: Verb, arguments: list[str], form: Form = USUAL_FORM) -> list[str]:
    """`lifeloop ARGUMENTS`, found as for `verb`. The launcher takes the third for the host."""
    if form == "cmd" and not _are_plain(arguments):
        raise InvalidParams(f"cmd would not take these literally: {' '.join(arguments)!r}")
    return [*_start(verb, form), *arguments]


def _start(verb: Verb, form: Form) -> list[str]:
    return _THROUGH_CMD if form == "cmd" else ["sh", "-c", _SCRIPTS[verb], "lifeloop"]


def _are_plain(words: list[str]) -> bool:
    """cmd reads its arguments anew, so any other character could start a command."""
    return all(re.fullmatch(r"[A-Za-z0-9_.+-]+", word) for word in words)


def _is_for_cmd(words: list[str]) -> bool:
    return words[: len(_THROUGH_CMD)] == _THROUGH_CMD


def as_line(words: list[str], *, for_git_bash: bool = False) -> str:
    """For a host that gives the command to a shell."""
    if _is_for_cmd(words) and for_git_bash:
        return " ".join([_BATCH_FILE_AS_A_PROGRAM, *words[len(_THROUGH_CMD) :]])
    if _is_for_cmd(words):
        return " ".join(f'"{word}"' if word == _BATCH_FILE else word for word in words)
    return shlex.join(words)


def words_of(line: str) -> list[str] | None:
    """The reverse of `as_line`. Quoted in another way, the same words could mean something else."""
    if line.startswith(f"{_BATCH_FILE_AS_A_PROGRAM} "):
        return [*_THROUGH_CMD, *line.removeprefix(f"{_BATCH_FILE_AS_A_PROGRAM} ").split(" ")]
    with suppress(ValueError):
        if as_line(words := shlex.split(line)) == line:
            return words
    return None


def recognise(verb: Verb, words: object) -> OurCommand | None:
    """None unless it has the very shape that we write. One that a user has built on is theirs."""
    if not (isinstance(words, list) and all(isinstance(word, str) for word in words)):
        return None
    form: Form = "cmd" if _is_for_cmd(words) else "sh"
    start = _start(verb, form)
    if words[: len(start)] == start:
        return _launched(verb, form, words[len(start) :])
    match words:
        case [interpreter, "-P", "-m", "lifeloop", said, *flags] if said == verb:
            required = {"state_dir"} if verb == "hook" else {"state_dir", "project"}
            options = options_in(flags, ("spec", "host", *required))
            if options is not None and required <= options.keys():
                return OurCommand(options=options, interpreter=interpreter)
    return None


def _launched(verb: Verb, form: Form, arguments: list[str]) -> OurCommand | None:
    if form == "cmd" and not _are_plain(arguments):
        return None
    match arguments:
        case [said, "--host", host, *flags] if said == verb:
            flags = flags[1:] if flags[:1] == ["--user"] else flags
            options = options_in(flags, ("spec", *SHARED_SETTINGS))
            if options is not None:
                return OurCommand(options=options, form=form, host=host)
    return None


def options_in(flags: list[str], allowed: tuple[str, ...]) -> dict[str, str] | None:
    """The values by name, if the words are pairs of an allowed flag and its value."""
    names = {flag_for(name): name for name in allowed}
    if len(flags) % 2 or not set(flags[::2]) <= names.keys():
        return None
    return {names[flag]: value for flag, value in zip(flags[::2], flags[1::2], strict=True)}

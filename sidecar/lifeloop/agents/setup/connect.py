"""Connects a host to Lifeloop, in one project or for the user, or disconnects it.

Invariant: every file is parsed before any is written, and only what is ours ever changes.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from itertools import chain

from msgspec import Struct
from msgspec.structs import replace

from lifeloop.agents.setup import launcher, records
from lifeloop.agents.setup.edits import EditedFile, keep_empty, save, with_newly_filled
from lifeloop.agents.setup.scope import HOW_TO_GET_SH, Scope
from lifeloop.config import Settings, names_state_dir
from lifeloop.core.failures import install_command
from lifeloop.hosts.catalog import HOSTS, setup_of
from lifeloop.hosts.command_lines import SHARED_SETTINGS
from lifeloop.project.locate import Project, home_folder
from lifeloop.system.paths import realpath, relpath
from lifeloop_protocol.errors import InvalidParams, LifeloopError, NotFound, printable

# A command line need not say these, and one that did would overrule a teammate's variable.
_DEFAULT_OPTIONS = {"spec": "default", "journal": "on", "send_back": "on"}
_JOURNAL_STAYS = (
    "So was the journal, which holds every prompt. To erase a project's, run"
    " `lifeloop journal forget --whole-project` in it."
)


class Request(Struct, frozen=True):
    # None for the user's settings, which cover every project.
    project: Project | None
    settings: Settings
    # The flags that were given, by their names. What they leave out stays as it is installed.
    flags: dict[str, str]
    dry_run: bool
    undo: bool


class Outcome(Struct):
    # The host's settings. In a project, they are fit to commit.
    changed: list[str] = []
    diff: str | None = None
    next_steps: list[str] = []
    # The launcher, its record, and the host's files that are never committed.
    changed_on_this_machine: list[str] = []
    # The one that the hooks use; None after an undo.
    state_dir: str | None = None
    hosts: list[str] = []


def set_up(named: str | None, request: Request) -> Outcome:
    """Set up one host; or with none, each in turn, once it is known that none will be refused."""
    outcome = Outcome(hosts=[named] if named else _hosts_for(request))
    if not named:
        for host in outcome.hosts:
            _set_up(host, replace(request, dry_run=True), Outcome())
    for host in outcome.hosts:
        _set_up(host, request, outcome)
    return outcome


def _hosts_for(request: Request) -> list[str]:
    """Those that are installed, or to undo, those set up."""
    if request.undo:
        return [host for host in sorted(HOSTS) if Scope(host, request.project).is_set_up]
    if hosts := list(filter(_is_installed, sorted(HOSTS))):
        return hosts
    names = ", ".join(sorted(HOSTS))
    raise NotFound(f"No host seems to be installed; name one of {names}", field="host")


def _is_installed(host: str) -> bool:
    """One that runs inside an editor is not on PATH, but has a folder of settings."""
    setup = setup_of(host)
    folders = {realpath(os.path.dirname(file.path)) for file in setup.user_files()}
    return bool(shutil.which(setup.program)) or any(map(os.path.isdir, folders - {home_folder()}))


def _set_up(host: str, request: Request, outcome: Outcome) -> None:
    """Set up one host, and add what comes of it to the outcome."""
    project, home = request.project, home_folder()
    if project and project.checkout == home:
        reason = "That is your home folder, whose settings cover every project"
        raise InvalidParams(f"{reason}; if you mean that, use --user", field="project")
    scope, personal = Scope(host, project), Scope(host, project, personal=True)
    record = EditedFile.open(records.record_path(host, project.repository if project else None))
    commands = None if request.undo else scope.commands(_options(request, [scope, personal]))
    hosts_files, copies = scope.plan(commands), personal.plan(commands)
    empty_places = launcher.recorded_empty_places(record)
    if request.undo:
        keep_empty(empty_places, hosts_files + copies)
        own_files = [] if _is_used_by_another_checkout(scope) else launcher.forget(record)
        next_steps = [
            "Restart the host. Your notebook and goals were left as they are.",
            _JOURNAL_STAYS,
        ]
    else:
        state_dir = _state_dir(request, [scope, personal], record)
        outcome.state_dir = outcome.state_dir or state_dir
        empty_places = with_newly_filled(empty_places, hosts_files + copies)
        own_files = launcher.remember(record, project, state_dir, empty_places)
        next_steps = list(_next_steps(request, scope, personal, state_dir))
    if project and copies:
        own_files += [_keep_out_of_git(project, copies), *copies]
    own_files = [file for file in own_files if file.new != file.old]
    if request.dry_run:
        outcome.diff = (outcome.diff or "") + "".join(e.diff() for e in hosts_files + own_files)
    else:
        top = project.checkout if project else home
        # Ours first: should only some be written, an upgraded hook still finds its state folder.
        save(own_files + hosts_files, keep_folders={home, top, f"{top}/.git"})
    _add_new(outcome.changed, [file.path for file in hosts_files])
    _add_new(outcome.changed_on_this_machine, [file.path for file in own_files])
    _add_new(outcome.next_steps, next_steps)


def _add_new(known: list[str], items: list[str]) -> None:
    known += [item for item in items if item not in known]


def _options(request: Request, scopes: list[Scope]) -> dict[str, str]:
    switches = {"journal": request.settings.keeps_journal, "send_back": request.settings.sends_back}
    options = next((scope.shared_options() for scope in scopes if scope.is_set_up), {})
    for name in request.flags.keys() & {"spec", *SHARED_SETTINGS}:
        options[name] = request.flags[name].strip()
        if name in switches:
            options[name] = "on" if switches[name] else "off"
    return {name: value for name, value in options.items() if value != _DEFAULT_OPTIONS.get(name)}


def _state_dir(request: Request, scopes: list[Scope], record: EditedFile) -> str:
    """The one that was asked for, else the one that the hooks use now, else the default."""
    state_dir = request.settings.state_dir
    if not names_state_dir(request.flags):
        state_dir = (
            _state_dir_to_carry_over(scopes)
            or records.state_dir_in(record.old)
            or (request.project and next(iter(records.state_dirs_of(request.project)), None))
            or records.state_dir_in(EditedFile.open(records.record_path(scopes[0].host, None)).old)
            or state_dir
        )
    if printable(state_dir) != state_dir:
        raise InvalidParams(f"A shell would not take {state_dir!r} literally", field="state_dir")
    return state_dir


def _state_dir_to_carry_over(scopes: list[Scope]) -> str | None:
    """The one in the commands that are being replaced, unless they are another machine's."""
    for command in chain.from_iterable(scope.our_commands() for scope in scopes):
        folder = command.options.get("state_dir")
        if folder and (os.path.isdir(folder) or os.path.exists(command.interpreter or "")):
            return folder
    return None


def _is_used_by_another_checkout(scope: Scope) -> bool:
    """Whether the record is still needed: the checkouts of a repository share one."""
    for checkout in scope.project.every_checkout() if scope.project else []:
        with suppress(LifeloopError):
            if checkout != scope.project and Scope(scope.host, checkout).is_set_up:
                return True
    return False


def _next_steps(request: Request, scope: Scope, personal: Scope, state_dir: str) -> Iterator[str]:
    setup = setup_of(scope.host)
    if scope.lacks_its_shell:
        yield HOW_TO_GET_SH
    if not find_spec("mcp"):
        yield f"Install the MCP server's extra. {install_command('mcp')}"
    if request.settings.database_url:
        yield (
            "Give the host, and its lifeloop server, LIFELOOP_DATABASE_URL. It may hold a"
            " password, so it was not written down."
        )
    if state_dir != request.settings.state_dir:
        yield (
            f"The hooks keep their state folder, {state_dir}, which commands in the project use"
            " too. Choose another with --state-dir."
        )
    yield from setup.next_steps
    if request.project:
        yield "Commit the settings, so that clones and new worktrees have them too."
    if request.project and not (setup.looks_upward or personal.paths):
        yield f"If you start it in subfolders, run `lifeloop setup {scope.host} --user`."


def _keep_out_of_git(project: Project, files: list[EditedFile]) -> EditedFile:
    """The repository's own list of ignored files, with each of these for as long as it exists.

    The host will add the user's own settings to them.
    """
    exclude = EditedFile.open(realpath(f"{project.checkout}/.git/info/exclude"))
    for file in files:
        entry = f"# Added by `lifeloop setup`.\n/{relpath(file.path, project.checkout)}\n"
        if not file.new:
            exclude.new = exclude.new.replace(entry, "")
        elif not file.old and entry not in exclude.new:
            exclude.new = entry + exclude.new
    return exclude

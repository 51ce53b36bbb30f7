"""Connects a host to Lifeloop, in one project or for the user, or disconnects it.

Invariant: every file is parsed before any is written, and only what is ours ever changes.
"""

import os
import shutil
from contextlib import suppress
from importlib.util import find_spec
from itertools import chain

from msgspec import Struct
from msgspec.structs import replace

from lifeloop.agents.setup import launcher, records
from lifeloop.agents.setup.edits import EditedFile, keep_empty, save, with_newly_filled
from lifeloop.agents.setup.scope import HOW_TO_GET_SH, Scope
from lifeloop.config import Settings, variable_for
from lifeloop.core.failures import install_command
from lifeloop.hosts.catalog import HOSTS, setup_of
from lifeloop.hosts.command_lines import SHARED_SETTINGS
from lifeloop.project.locate import Project, home_folder
from lifeloop.system.paths import realpath, relpath
from lifeloop_protocol.errors import InvalidParams, LifeloopError, NotFound, printable

# A command line need not say these, and one that did would overrule a teammate's variable.
_DEFAULT_OPTIONS = {"spec": "default", "journal": "on", "send_back": "on"}


class Request(Struct, frozen=True, kw_only=True):
    host: str
    # None for the user's settings, which cover every project.
    project: Project | None
    settings: Settings
    # The flags that were given, by their names. What they leave out stays as it is installed.
    flags: dict[str, str]
    dry_run: bool
    undo: bool


class Outcome(Struct):
    # The host's settings. In a project, they are fit to commit.
    changed: list[str]
    diff: str | None
    next_steps: list[str]
    # The launcher, its record, and the host's files that are never committed.
    changed_on_this_machine: list[str]
    # The one that the hooks use; None after an undo.
    state_dir: str | None = None
    hosts: list[str] = []


def hosts_to_set_up(project: Project | None, *, undo: bool) -> list[str]:
    """For a `setup` that names none: those that are installed, or to undo, those set up."""
    if undo:
        return [host for host in sorted(HOSTS) if Scope(host, project).is_set_up]
    if hosts := list(filter(_is_installed, sorted(HOSTS))):
        return hosts
    names = ", ".join(sorted(HOSTS))
    raise NotFound(f"No host seems to be installed; name one of {names}", field="host")


def _is_installed(host: str) -> bool:
    """One that runs inside an editor is not on PATH, but has a folder of settings."""
    setup = setup_of(host)
    folders = {realpath(os.path.dirname(file.path)) for file in setup.user_files()}
    return bool(shutil.which(setup.program)) or any(map(os.path.isdir, folders - {home_folder()}))


def set_up(requests: list[Request]) -> Outcome:
    """Set up each host in turn, once it is known that none will be refused."""
    if len(requests) > 1:
        for request in requests:
            _set_up(replace(request, dry_run=True))
    outcomes = list(map(_set_up, requests))

    def of_all(field: str) -> list[str]:
        return list(dict.fromkeys(item for each in outcomes for item in getattr(each, field)))

    diffs = [each.diff for each in outcomes if each.diff is not None]
    return Outcome(
        changed=of_all("changed"),
        diff="".join(diffs) if diffs else None,
        next_steps=of_all("next_steps"),
        changed_on_this_machine=of_all("changed_on_this_machine"),
        state_dir=outcomes[0].state_dir if outcomes else None,
        hosts=[request.host for request in requests],
    )


def _set_up(request: Request) -> Outcome:
    home = home_folder()
    if request.project and request.project.checkout == home:
        raise InvalidParams(
            "That is your home folder, whose settings cover every project; if you mean that,"
            " use --user",
            field="project",
        )
    scope = Scope(request.host, request.project)
    personal = Scope(request.host, request.project, personal=True)
    record = launcher.open_record(request.host, request.project)
    commands = None if request.undo else scope.commands(_options(request, [scope, personal]))
    hosts_files, copies = scope.plan(commands), personal.plan(commands)
    empty_places = launcher.recorded_empty_places(record)
    state_dir = None
    if request.undo:
        keep_empty(empty_places, hosts_files + copies)
        own_files = [] if _is_used_by_another_checkout(scope) else launcher.forget(record)
        next_steps = ["Restart the host. Your notebook and goals were left as they are."]
    else:
        state_dir = _state_dir(request, [scope, personal], record)
        empty_places = with_newly_filled(empty_places, hosts_files + copies)
        own_files = launcher.remember(record, request.project, state_dir, empty_places)
        next_steps = _next_steps(request, state_dir, has_personal_copy=bool(personal.paths))
        if scope.lacks_its_shell:
            next_steps.insert(0, HOW_TO_GET_SH)
    if request.project and copies:
        own_files += [keep_out_of_git(request.project, copies), *copies]
    own_files = [file for file in own_files if file.new != file.old]
    # Ours first: should only some be written, an upgraded hook still finds its state folder.
    files = own_files + hosts_files
    if not request.dry_run:
        top = request.project.checkout if request.project else home
        save(files, keep_folders={home, top, f"{top}/.git"})
    return Outcome(
        changed=[file.path for file in hosts_files],
        diff="".join(file.diff() for file in hosts_files + own_files) if request.dry_run else None,
        next_steps=next_steps,
        changed_on_this_machine=[file.path for file in own_files],
        state_dir=state_dir,
    )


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
    if "state_dir" not in request.flags and not os.environ.get(variable_for("state_dir")):
        state_dir = (
            _state_dir_to_carry_over(scopes)
            or launcher.recorded_state_dir(record)
            or (request.project and next(iter(records.state_dirs_of(request.project)), None))
            or launcher.recorded_state_dir(launcher.open_record(request.host, None))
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


def _next_steps(request: Request, state_dir: str, *, has_personal_copy: bool) -> list[str]:
    setup, steps = setup_of(request.host), []
    if not find_spec("mcp"):
        steps.append(f"Install the MCP server's extra. {install_command('mcp')}")
    if request.settings.database_url:
        steps.append(
            "Give the host, and its lifeloop server, LIFELOOP_DATABASE_URL. It may hold a"
            " password, so it was not written down."
        )
    if state_dir != request.settings.state_dir:
        steps.append(
            f"The hooks keep their state folder, {state_dir}, which commands in the project use"
            " too. Choose another with --state-dir."
        )
    steps += setup.next_steps
    if request.project:
        steps.append("Commit the settings, so that clones and new worktrees have them too.")
    if request.project and not (setup.looks_upward or has_personal_copy):
        steps.append(f"If you start it in subfolders, run `lifeloop setup {request.host} --user`.")
    return steps


# Keeps a host's personal settings out of git, since the host will add the user's own to them.


def keep_out_of_git(project: Project, files: list[EditedFile]) -> EditedFile:
    """The repository's own list of ignored files. Each is on it for as long as it exists."""
    exclude = EditedFile.open(realpath(f"{project.checkout}/.git/info/exclude"))
    for file in files:
        entry = f"# Added by `lifeloop setup`.\n/{relpath(file.path, project.checkout)}\n"
        if not file.new:
            exclude.new = exclude.new.replace(entry, "")
        elif not file.old and entry not in exclude.new:
            exclude.new = entry + exclude.new
    return exclude

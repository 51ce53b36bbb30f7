"""Checks the whole path from a host to Lifeloop, and says how to mend each fault.

Invariant: it changes nothing.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from lifeloop.agents.setup.edits import MAX_SETTINGS_BYTES
from lifeloop.agents.setup.scope import HOW_TO_GET_SH, Scope
from lifeloop.agents.trials import Installation, TrialFailed, Trials
from lifeloop.core.clock import iso_time
from lifeloop.core.context import Context
from lifeloop.core.failures import install_command
from lifeloop.hosts.catalog import HOSTS, setup_of
from lifeloop.journal import retention, store, writing
from lifeloop.journal.sessions import STRANGER, latest_sessions, read_session
from lifeloop.project import registry
from lifeloop.project.locate import Project, home_folder
from lifeloop.storage.files import read_text
from lifeloop.system.launchers import FORMS
from lifeloop.system.paths import realpath
from lifeloop.system.shell import in_turn, quoted, setting
from lifeloop.upkeep.projects import filed_paths
from lifeloop.version import __version__
from lifeloop_protocol.errors import LifeloopError, printable

Subject = Literal["settings", "command", "hook", "server", "state", "fired", "reach", "journal"]

_MAX_PATHS_NAMED = 10
_UNSUPPORTED = "That program is not supported."


class Finding(Struct, frozen=True):
    check: Subject
    # A note is worth knowing, and no fault.
    status: Literal["ok", "note", "fault"]
    detail: str
    mend: str | None = None
    host: str | None = None


class Report(Struct):
    ok: bool
    findings: list[Finding]

    def as_lines(self) -> list[str]:
        lines: list[str] = []
        for host, findings in groupby(self.findings, lambda finding: finding.host):
            lines += [host or "this project"] if host or lines else []
            for finding in findings:
                lines.append(f"  {finding.status:<6}{finding.check:<9}{finding.detail}")
                lines += [f"{'':<17}{finding.mend}"] if finding.mend else []
        return [*lines, "All is well." if self.ok else "Mend each fault, and run this again."]


def examine(context: Context, project: Project, host: str | None) -> Report:
    """Check one host, or with none, each that has been set up."""
    findings = [
        replace(finding, host=name)
        for name in ([host] if host else sorted(HOSTS))
        for finding in _Examination(context, project, name).findings(was_named=host is not None)
    ]
    if not findings:
        mend = f"Run `lifeloop setup HOST`, for one of {', '.join(sorted(HOSTS))}."
        findings = [Finding("settings", "fault", f"No host is set up in {project.checkout}.", mend)]
    with suppress(LifeloopError, OSError):  # Damage is for `check` to name.
        findings += _other_callers(context, project, {each.host for each in findings})
        findings += _journal_findings(context, project)
    return Report(all(finding.status != "fault" for finding in findings), findings)


def _other_callers(
    context: Context, project: Project, examined: set[str | None]
) -> Iterator[Finding]:
    """The programs that have run another's hooks, since they read its settings."""
    for name, at_s in read_session(context, "").fired.get(project.repository, {}).items():
        host, _, program = name.partition(" ")
        if host == STRANGER and program not in examined:
            detail = f"The hooks were last run by {program} at {iso_time(at_s)}, and kept nothing."
            mend = f"Run `lifeloop setup {program}`." if program in HOSTS else _UNSUPPORTED
            yield Finding("fired", "note", detail, mend)


def _journal_findings(context: Context, project: Project) -> Iterator[Finding]:
    if waiting := len(writing.waiting(context)):
        detail = f"{waiting} write(s) wait to be stored, since the journal was busy or damaged."
        yield Finding("journal", "note", detail, "If this lasts, run `lifeloop check`.")
    bounds = retention.bounds_of(context, printable(project.repository))
    if bounds.journal_ttl_s:
        detail = f"All of this project's entries expire after {bounds.journal_ttl_s} s."
        yield Finding("journal", "note", detail, "`setup --journal-ttl-s 0` keeps them.")
    with store.database(context).read() as tx:
        of_words, _ = store.sizes(tx, bounds.repository)
    if of_words > bounds.max_bytes:
        detail = (
            f"The journal's words alone take {of_words} bytes, and are kept past its size limit"
            f" of {bounds.max_bytes}."
        )
        mend = "Raise --journal-max-bytes, or erase sessions with `lifeloop journal forget`."
        yield Finding("journal", "note", detail, mend)
    known = registry.known_projects(context)
    gone = sorted(path for path in filed_paths(context) if not os.path.isdir(path))
    # One that is known by its signs is followed by itself, if it is this project.
    unfollowed = [
        path
        for path in gone
        if path not in known or project.repository in known[path].former or known[path].is_unclaimed
    ]
    if unfollowed:
        named = ", ".join(unfollowed[:_MAX_PATHS_NAMED])
        detail = f"A journal or goals are filed under folders that have gone: {named}."
        mend = "If this project was one, run `lifeloop adopt PATH`."
        yield Finding("journal", "note", detail, mend)


class _Examination:
    """The checks of one host."""

    def __init__(self, context: Context, project: Project, host: str) -> None:
        self.context, self.project, self.host = context, project, host
        self.setup = setup_of(host)
        self.trials = Trials(host, project.checkout)

    def findings(self, *, was_named: bool) -> Iterator[Finding]:
        scopes: list[Scope] = []
        is_home = self.project.checkout == home_folder()
        for place in [None] if is_home else [self.project, None]:
            try:
                scope = Scope(self.host, place)
            except LifeloopError as error:
                if was_named or _mentions_us(error.fields["path"]):
                    mend = f"Correct {error.fields['path']}."
                    yield Finding("settings", "fault", error.reason, mend)
                continue
            if scope.is_set_up:
                scopes.append(scope)
        if not scopes:
            yield from self._nothing_is_set_up(was_named=was_named)
            return
        yield from map(self._settings, scopes)
        if runnable := list(filter(_is_runnable, scopes)):
            yield from self._run(runnable)
        yield from self._reach(scopes)

    def _nothing_is_set_up(self, *, was_named: bool) -> Iterator[Finding]:
        with suppress(LifeloopError):
            if self.project.is_worktree and Scope(self.host, self.project.main).is_set_up:
                detail = "The main checkout is set up, but this worktree lacks its settings."
                mend = f"Commit them and merge, or run `lifeloop setup {self.host} --user`."
                yield Finding("settings", "fault", detail, mend)
                return
        if was_named:
            detail = f"It is set up neither in {self.project.checkout} nor for you."
            yield Finding("settings", "fault", detail, f"Run `lifeloop setup {self.host}`.")

    def _settings(self, scope: Scope) -> Finding:
        mend = f"Run `{_setup_command(scope)}`."
        try:
            outdated = scope.plan(scope.commands(scope.shared_options()))
        except LifeloopError as error:
            return Finding("settings", "fault", f"{error.reason}.", f"Mend that. {mend}")
        if any(command.form not in (None, *FORMS) for command in scope.our_commands()):
            detail = f"{_owner(scope)} commands were written on Windows, and run only there."
            return Finding("settings", "fault", detail, mend)
        if scope.lacks_its_shell:
            return Finding("settings", "fault", "There is no sh on PATH.", HOW_TO_GET_SH)
        if outdated:
            paths = " and ".join(file.path for file in outdated)
            return Finding("settings", "fault", f"Ours is missing or outdated in {paths}.", mend)
        detail = f"{_owner(scope)} {len(scope.hooks)} hooks and server are present and current."
        return Finding("settings", "ok", detail)

    def _run(self, scopes: list[Scope]) -> Iterator[Finding]:
        set_up_again = _setup_command(scopes[0])
        try:
            for_hook = self.trials.find_installation("hook")
            for_server = self.trials.find_installation("mcp")
        except TrialFailed as failure:
            other = shutil.which("lifeloop")
            on_path = f"the first on PATH is {other}" if other else "there is none on PATH"
            detail = f"The installed command finds no working Lifeloop ({on_path}); {failure}."
            mend = f"Run `{set_up_again}`, which records where this one is."
            yield Finding("command", "fault", detail, mend)
            return
        detail = f"It runs Lifeloop {for_hook.version}, with {for_hook.interpreter}."
        if for_hook.version == __version__:
            yield Finding("command", "ok", detail)
        else:
            mend = f"To use this one, {__version__}, run `{set_up_again}`."
            yield Finding("command", "note", detail, mend)
        for scope in scopes:
            yield from self._try_hooks(scope)
            yield from self._try_server(scope)
        yield self._state_folder(for_hook, for_server, set_up_again)
        yield self._firings(for_hook.state_dir, scopes)

    def _try_hooks(self, scope: Scope) -> Iterator[Finding]:
        for command in dict.fromkeys(map(tuple, scope.hooks.values())):
            try:
                self.trials.send_event(list(command))
            except TrialFailed as failure:
                detail = f"{_owner(scope)} hook failed a trial event; {failure}."
                mend = "Mend what it names. `lifeloop check` looks for damage to what is stored."
                yield Finding("hook", "fault", detail, mend)
            else:
                yield Finding("hook", "ok", f"{_owner(scope)} hook answered a trial event.")

    def _try_server(self, scope: Scope) -> Iterator[Finding]:
        if scope.server is None:
            return
        try:
            count = self.trials.count_tools(scope.server)
        except TrialFailed as failure:
            # Its own words would give the cure a second time.
            why = "an extra is missing" if '"missing_extra"' in str(failure) else failure
            detail = f"{_owner(scope)} MCP server did not start; {why}."
            commands = in_turn(install_command("mcp"), _setup_command(scope))
            yield Finding("server", "fault", detail, f"It needs the mcp extra. {commands}")
        else:
            yield Finding("server", "ok", f"{_owner(scope)} MCP server lists {count} tools.")

    def _state_folder(self, hook: Installation, server: Installation, setup: str) -> Finding:
        shell = self.context.settings.state_dir
        if len({realpath(each) for each in (hook.state_dir, server.state_dir, shell)}) > 1:
            detail = (
                f"The hook uses {hook.state_dir}, the server {server.state_dir}, and this shell"
                f" {shell}."
            )
            mend = f"Run `{setup} --state-dir {quoted(shell)}`"
            if hook.state_dir == server.state_dir:
                variable = setting("LIFELOOP_STATE_DIR", hook.state_dir)
                mend += f", or keep the hooks' folder with `{variable}`"
            return Finding("state", "fault", detail, f"{mend}.")
        if hook.cannot_write:
            detail = f"Nothing can be stored in {shell}. {hook.cannot_write}."
            return Finding("state", "fault", detail, f"Mend it, or run `{setup} --state-dir DIR`.")
        return Finding("state", "ok", f"The hook, the server and this shell all use {shell}.")

    def _firings(self, state_dir: str, scopes: list[Scope]) -> Finding:
        fired: dict[str, float] = {}
        for session in latest_sessions(self.context.in_folder(state_dir)):
            for name, at_s in session.fired.get(self.project.repository, {}).items():
                host, _, event = name.partition(" ")
                if host == self.host:
                    fired[event] = max(at_s, fired.get(event, 0))
        if not fired:
            detail = "No hook has fired in this project yet."
            return Finding("fired", "note", detail, " ".join(self.setup.next_steps))
        events = dict.fromkeys(event for scope in scopes for event in scope.hooks)
        times = (f"{e} {iso_time(fired[e]) if e in fired else 'not yet'}" for e in events)
        return Finding("fired", "ok", f"{', '.join(times)}.")

    def _reach(self, scopes: list[Scope]) -> Iterator[Finding]:
        """Whether the host finds the hooks wherever it is started, and the same ones."""
        try:
            copy = Scope(self.host, self.project.main, personal=True)
        except LifeloopError as error:
            yield Finding("settings", "fault", error.reason, f"Correct {error.fields['path']}.")
            return
        command = f"lifeloop setup {self.host}"
        if copy.is_set_up and copy.hooks != scopes[0].hooks:
            detail = f"The personal copy of the hooks in {self.project.repository} is out of step."
            yield Finding("settings", "fault", detail, f"Run `{command}` there, or add --undo.")
        if not (self.setup.looks_upward or copy.is_set_up or scopes[-1].project is None):
            detail = f"It finds these hooks only when it is started in {self.project.checkout}."
            mend = f"To start it in subfolders too, run `{command} --user`"
            if copy.paths:
                mend += f", or `{command}` in {self.project.repository}"
            yield Finding("reach", "note", detail, f"{mend}.")
        if len({frozenset(scope.shared_options().items()) for scope in scopes}) > 1:
            detail = "The project's hooks and yours carry different options, and either may act."
            mend = f"Give both the same, or run `{command} --user --undo`."
            yield Finding("reach", "note", detail, mend)


def _is_runnable(scope: Scope) -> bool:
    """A command without our launcher names its own program, which in a clone could be anything."""
    return all(each.form in FORMS for each in scope.our_commands()) and not scope.lacks_its_shell


def _mentions_us(path: str) -> bool:
    """Whether a file that cannot be parsed is likely to hold our set-up."""
    with suppress(LifeloopError):
        return "lifeloop" in (read_text(path, MAX_SETTINGS_BYTES) or "")
    return False


def _owner(scope: Scope) -> str:
    return "The project's" if scope.project else "Your own"


def _setup_command(scope: Scope) -> str:
    return f"lifeloop setup {scope.host}{'' if scope.project else ' --user'}"

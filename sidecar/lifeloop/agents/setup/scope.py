"""One place where a host is set up, a project or the user's own settings, and what is there now."""

import os
import shutil
from contextlib import suppress
from functools import partial

from lifeloop.agents.setup.edits import EditedFile
from lifeloop.hosts.catalog import setup_of
from lifeloop.hosts.command_lines import SHARED_SETTINGS, OurCommand, command_line, recognise
from lifeloop.hosts.setup_contract import Commands
from lifeloop.project.locate import Project
from lifeloop.storage.files import resolve_inside
from lifeloop.system.launchers import FORMS, USUAL_FORM, Form
from lifeloop.system.paths import is_link, realpath
from lifeloop_protocol.errors import LifeloopError

HOW_TO_GET_SH = (
    "The project's settings need sh: add Git's bin folder, such as C:\\Program Files\\Git\\bin,"
    " to the end of PATH."
)


class Scope:
    """Reads the host's files for a project, or with none, for the user. It writes nothing."""

    def __init__(self, host: str, project: Project | None, *, personal: bool = False) -> None:
        """With `personal`, the files are those of the project that are never committed."""
        self.host, self.project = host, project
        setup = setup_of(host)
        if not personal:
            self._parts = setup.project_files(project.checkout) if project else setup.user_files()
        elif project and os.path.isdir(f"{project.checkout}/.git"):
            self._parts = setup.personal_files(project.checkout)
        else:
            self._parts = []
        self.hooks: dict[str, list[str]] = {}
        self.server: list[str] | None = None
        for part in self._parts:
            found = self._open(part.path).parse(part.read)
            self.hooks |= found.hooks
            self.server = found.server or self.server

    @property
    def paths(self) -> list[str]:
        return [part.path for part in self._parts]

    @property
    def is_set_up(self) -> bool:
        server = recognise("mcp", self.server)
        return bool(self.hooks or (server and server.host in (None, self.host)))

    def our_commands(self) -> list[OurCommand]:
        found = [recognise("hook", words) for words in self.hooks.values()]
        found += [recognise("mcp", self.server)] if self.is_set_up else []
        return [command for command in found if command]

    @property
    def form(self) -> Form:
        """A project's commands stay as they are if they can work here: teammates may need them."""
        installed = {command.form for command in self.our_commands()} if self.project else set()
        return next((form for form in FORMS if installed == {form}), USUAL_FORM)

    @property
    def lacks_its_shell(self) -> bool:
        """Whether the commands were written on another platform, and cannot start here."""
        return self.form != USUAL_FORM and not shutil.which(self.form)

    def shared_options(self) -> dict[str, str]:
        """The spec and the settings that the installed commands carry."""
        return {
            name: value
            for command in self.our_commands()
            for name, value in command.options.items()
            if name in ("spec", *SHARED_SETTINGS)
        }

    def commands(self, options: dict[str, str], *, is_alone: bool = False) -> Commands:
        ordered = {name: options[name] for name in ("spec", *SHARED_SETTINGS) if name in options}
        spec = {"spec": options["spec"]} if "spec" in options else {}
        sharer = None if is_alone else self._sharer()
        servers_host = min(self.host, sharer.host) if sharer else self.host
        return Commands(
            hook=command_line("hook", self.host, ordered, user=not self.project, form=self.form),
            server=command_line("mcp", servers_host, spec, user=False, form=self.form),
        )

    def plan(self, commands: Commands | None) -> list[EditedFile]:
        """The files that would change if these commands were put in, or with none, taken out."""
        files: dict[str, EditedFile] = {}
        sharer = None if commands else self._sharer()
        for part in self._parts:
            opened, wanted = self._open(part.path), commands
            if sharer and part.path in sharer.paths:  # The server stays, as the other host's.
                wanted = sharer.commands(sharer.shared_options(), is_alone=True)
            file = files.setdefault(opened.path, opened)
            file.new = file.parse(partial(part.change, wanted))
            if file.old and not file.new and is_link(part.path):
                # Removing the file would leave the link dangling.
                file.new = "{}\n" if part.path.endswith((".json", ".jsonc")) else "\n"
        return [file for file in files.values() if file.new != file.old]

    def _sharer(self) -> "Scope | None":
        """The other host that is set up in this project with the same MCP server, if one is."""
        other = setup_of(self.host).shares_server_with
        with suppress(LifeloopError):
            if other and self.project and (scope := Scope(other, self.project)).hooks:
                return scope
        return None

    def _open(self, path: str) -> EditedFile:
        # A project's links are whatever was cloned. The user's own often lead to their dotfiles.
        if self.project:
            return EditedFile.open(resolve_inside(self.project.checkout, path))
        return EditedFile.open(realpath(path))

"""Answers, inside the MCP server, the hooks that `relay` hands over. One is answered at a time.

Invariant: a hook gets nothing done here that its own process would not have been allowed to do.
"""

import marshal
import os
import socket
import sys
import threading
from contextlib import ExitStack, chdir, suppress

from lifeloop.cli import relay
from lifeloop.cli.own.hook import answering, installed_flags
from lifeloop.config import load_settings
from lifeloop.core.context import Context
from lifeloop.hosts.hook_contract import HookRequest
from lifeloop.storage.folder import Folder
from lifeloop.system.paths import realpath

assert sys.platform != "win32"

# How long a hook may stall as it sends or reads, and how long the last may delay our end.
HOOK_WAIT_S, LAST_EVENT_WAIT_S = 1, 2
_LOOK_AT_FOLDER_S = 1


def listen_for_hooks(context: Context) -> None:
    """Answer hooks until the context is closed. Where there can be no socket, they do without.

    Call it before any thread starts, since it changes the working folder for a moment.
    """
    with suppress(OSError):
        context.closers.append(_Listener(context).close)


class _Listener:
    def __init__(self, context: Context) -> None:
        self._state_dir = context.settings.state_dir
        self._name = f"{relay.installation()}-{os.getppid()}-{os.getpid()}"
        self._opened = ExitStack()
        self._open_folders()
        with chdir(self._folder.path):  # An address must be short, and the path may not be.
            _remove_dead_sockets()
            self._listen_at(self._name)
        self._context = Context(context.settings)
        self._is_free = threading.Lock()
        threading.Thread(target=self._serve, daemon=True).start()

    def _open_folders(self) -> None:
        self._state = self._opened.enter_context(Folder.make(realpath(self._state_dir)))
        self._folder = self._opened.enter_context(Folder.make(f"{self._state_dir}/{relay.SOCKETS}"))
        if not relay.is_private(os.stat(self._folder.path)):
            raise PermissionError

    def _listen_at(self, address: str) -> None:
        self._socket = socket.create_server(address, family=socket.AF_UNIX)
        self._opened.enter_context(self._socket).settimeout(_LOOK_AT_FOLDER_S)

    def close(self) -> None:
        is_idle = self._is_free.acquire(timeout=LAST_EVENT_WAIT_S)
        with suppress(OSError):
            self._folder.remove(self._name)
        if is_idle:
            self._context.close()

    def _serve(self) -> None:
        while True:
            try:
                connection, hooks_name = self._socket.accept()
            except TimeoutError:
                with self._is_free, suppress(OSError):
                    self._follow_state_folder()
                continue
            # A hook that gets no reply answers its event itself, and reports what is wrong.
            with connection, self._is_free, suppress(Exception):
                if self._may_write_here(hooks_name):
                    self._attend_to(connection)

    def _follow_state_folder(self) -> None:
        """Listen in a new one that has taken its place. We never bring back a removed one."""
        if os.path.isdir(self._state_dir) and not self._state.is_in_place():
            old = self._opened.pop_all()
            self._open_folders()
            self._listen_at(f"{self._folder.path}/{self._name}")
            old.close()

    def _may_write_here(self, hooks_name: str) -> bool:
        """A sandbox may let a command reach our socket, but not make one beside it."""
        is_a_hooks = hooks_name.startswith(relay.HOOK_PREFIX) and "/" not in hooks_name
        return is_a_hooks and self._folder.status(hooks_name) is not None

    def _attend_to(self, connection: socket.socket) -> None:
        connection.settimeout(HOOK_WAIT_S)
        connection.sendall(b"?")
        taken, folder, environment = marshal.loads(relay.read_to_end(connection))
        arguments, event, event_id, at_epoch_s = taken
        variables = {os.fsdecode(name): os.fsdecode(value) for name, value in environment.items()}
        if (given := installed_flags(arguments)) is None:
            return
        settings = load_settings(given, variables)
        # Git, and the search for a project, go by this process's home.
        if settings.state_dir != self._state_dir or variables.get("HOME") != os.environ.get("HOME"):
            return
        if settings != self._context.settings:
            self._context.close()
            self._context = Context(settings)
        self._context.long_lived = True
        request = HookRequest(
            event=event,
            event_id=event_id,
            at_epoch_s=at_epoch_s,
            folder=folder,
            variables=variables,
        )
        with answering(self._context, given, request) as reply:
            connection.sendall(marshal.dumps(reply))
            connection.close()


def _remove_dead_sockets() -> None:
    """Those that killed processes have left in the working folder."""
    for name in os.listdir():
        with socket.socket(socket.AF_UNIX) as probe, suppress(OSError):
            probe.setblocking(False)
            try:
                probe.connect(name)
            except ConnectionRefusedError:
                os.unlink(name)

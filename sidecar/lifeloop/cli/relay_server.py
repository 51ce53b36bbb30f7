"""Answers, inside the MCP server, the hooks that `relay` hands over. One is answered at a time.

Invariant: a hook gets nothing done here that its own process would not have been allowed to do.
"""

import marshal
import os
import socket
import sys
import threading
from contextlib import chdir, suppress
from functools import lru_cache
from typing import Any

from lifeloop.cli import relay
from lifeloop.cli.own.hook import answering, hook_parser
from lifeloop.config import load_settings
from lifeloop.core.context import Context
from lifeloop.hosts.hook_contract import HookRequest
from lifeloop.storage.folder import Folder

assert sys.platform != "win32"

# How long a hook may stall as it sends or reads, and how long the last may delay our end.
HOOK_WAIT_S, LAST_EVENT_WAIT_S = 1, 2
LOOK_FOR_SOCKET_S = 1


def listen_for_hooks(context: Context) -> None:
    """Answer hooks until the context is closed. Where there can be no socket, they do without.

    Call it before any thread starts, since it changes the working folder for a moment.
    """
    with suppress(OSError):
        context.closers.append(_Listener(context).close)


class _Listener:
    def __init__(self, context: Context) -> None:
        self._state_dir = context.settings.state_dir
        self._folder = Folder.make(f"{self._state_dir}/{relay.SOCKETS}")
        self._name = f"{relay.installation()}-{os.getppid()}-{os.getpid()}"
        with chdir(self._folder.path):  # An address must be short, and the path may not be.
            if relay.is_private(os.stat(".")):
                _remove_dead_sockets()
            self._socket = _listening(".", self._name)
        self._context = Context(context.settings)
        self._is_free = threading.Lock()
        threading.Thread(target=self._serve, daemon=True).start()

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
                    self._listen_again()
                continue
            # A hook that gets no reply answers its event itself, and reports what is wrong.
            with connection, self._is_free, suppress(Exception):
                if self._may_write_here(hooks_name):
                    self._attend_to(connection)

    def _listen_again(self) -> None:
        """If the state folder was removed, make a new socket once someone has made a new folder."""
        path = self._folder.path
        if not os.path.lexists(f"{path}/{self._name}") and os.path.isdir(self._state_dir):
            folder = Folder.make(path)
            with self._folder:  # This closes the old one.
                self._folder = folder
            listening = _listening(path, self._name)
            self._socket.close()
            self._socket = listening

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
        given = _read(tuple(arguments))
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


@lru_cache(maxsize=8)
def _read(arguments: tuple[str, ...]) -> dict[str, Any]:
    return hook_parser(add_help=False).read(arguments)


def _listening(folder: str, name: str) -> socket.socket:
    if not relay.is_private(os.stat(folder)):
        raise PermissionError
    listening = socket.create_server(f"{folder}/{name}", family=socket.AF_UNIX)
    listening.settimeout(LOOK_FOR_SOCKET_S)
    return listening


def _remove_dead_sockets() -> None:
    """Those that killed processes have left in the working folder."""
    for name in os.listdir():
        with socket.socket(socket.AF_UNIX) as probe, suppress(OSError):
            probe.setblocking(False)
            try:
                probe.connect(name)
            except ConnectionRefusedError:
                os.unlink(name)

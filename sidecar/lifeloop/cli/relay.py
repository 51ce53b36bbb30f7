"""What the installed hook runs: it hands its event to an MCP server, or else answers it itself.

Starting Lifeloop takes far longer than answering an event, and the host keeps our MCP server alive
anyway. So the launcher starts this under `python -S`, and it imports only what is built in.

Each server listens in the state folder's `sockets/`, and greets a hook when it is free. The hook
sends its event only then, so a server that is busy or stopped never gets to it later. If no reply
comes, the hook answers the event itself. It has the same id, and so is still stored once.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import posix
import sys
import time

assert sys.platform != "win32"

SOCKETS, HOOK_PREFIX = "sockets", "hook-"
# Inside the ten seconds that `setup` asks a host to wait.
DEADLINE_S = 8
MAX_EVENT_BYTES = 64 * 2**20
GREETING_WAIT_S, MAX_SERVERS_WAITED_FOR = 0.025, 2
# Past the longest wait for a lock, and with time left to do without the server.
REPLY_WAIT_S = 3.5


def main() -> None:
    """The arguments are those of `lifeloop hook`, and the last is the state folder."""
    at_epoch_s, event_id = time.time(), posix.urandom(8).hex()
    _signal.signal(_signal.SIGALRM, _give_up)
    _signal.alarm(DEADLINE_S)
    arguments, event = sys.argv[2:], sys.stdin.buffer.read(MAX_EVENT_BYTES + 1)
    reply = _ask(f"{arguments[-1]}/{SOCKETS}", (arguments, event, event_id, at_epoch_s))
    if reply is None:
        import gc
        import site

        gc.disable()
        site.main()
        from lifeloop.cli.main import run_to_the_end

        status = run_to_the_end("own.hook.answer_here", arguments, event, event_id, at_epoch_s)
    else:
        status, output, complaint = reply
        for stream, data in ((sys.stdout, output), (sys.stderr, complaint)):
            stream.buffer.write(data)
            stream.flush()
    posix._exit(status)  # noqa: SLF001  All is written and closed, and the host is waiting.


def _give_up(number: int, frame: object) -> None:
    sys.exit(f"The hook gave up at its deadline of {DEADLINE_S} s; try `lifeloop doctor`")


def installation() -> str:
    """The same only for processes that run this very code, and see the same file system."""
    code, root = posix.stat(__file__), posix.stat("/")
    return f"{hash((code.st_ino, code.st_ctime_ns, root.st_dev, root.st_ino)) % 2**64:x}"


def is_private(folder: posix.stat_result) -> bool:
    return folder.st_uid == posix.geteuid() and not folder.st_mode & 0o077


def read_to_end(connection: _socket.socket) -> bytes:
    return b"".join(iter(lambda: connection.recv(2**16), b""))


def _ask(
    sockets: str, taken: tuple[list[str], bytes, str, float]
) -> tuple[int, bytes, bytes] | None:
    """The status, stdout and stderr that a server gives, or None if it gives no whole reply."""
    try:
        folder = posix.getcwd()
        posix.chdir(sockets)  # A socket's address must be short, and the folder's path may not be.
    except OSError:
        return None
    try:
        connection = _greeted_connection() if is_private(posix.stat(".")) else None
        if connection is None:
            return None
        connection.settimeout(REPLY_WAIT_S)
        connection.sendall(marshal.dumps((taken, folder, posix.environ)))
        connection.shutdown(_socket.SHUT_WR)
        status, output, complaint = marshal.loads(read_to_end(connection))
        return status, output, complaint
    except (OSError, EOFError, ValueError):
        return None
    finally:
        posix.chdir(folder)


def _greeted_connection() -> _socket.socket | None:
    """Any server of this installation will do, but that of our own host is asked first."""
    ours, waited_for = f"{installation()}-", 0
    names = [name for name in posix.listdir() if name.startswith(ours)]
    for name in sorted(names, key=lambda name: not name.startswith(f"{ours}{posix.getppid()}-")):
        connection = _socket.socket(_socket.AF_UNIX)
        connection.settimeout(GREETING_WAIT_S)
        # The name shows the server that we could write the state folder ourselves.
        own_name = f"{HOOK_PREFIX}{posix.urandom(8).hex()}"
        connection.bind(own_name)
        try:
            connection.connect(name)
            if connection.recv(1):
                return connection
        except OSError as error:
            waited_for += isinstance(error, TimeoutError)
        finally:
            posix.unlink(own_name)
        connection.close()
        if waited_for == MAX_SERVERS_WAITED_FOR:
            break
    return None

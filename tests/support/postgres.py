"""A private PostgreSQL server on loopback, with a password."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from glob import glob
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

import psycopg

from support.doors import Local, wait_until
from support.needs import need, program

PASSWORD = "s3cret-pass"
# Its default_pool_size.
PGBOUNCER_POOL_SIZE = 20
# Found before the built-in one, since the schema comes first on the search path.
_MOVABLE_CLOCK = """
CREATE TABLE {0}.clock AS SELECT 1800000000::float8 AS now;
CREATE FUNCTION {0}.clock_timestamp() RETURNS timestamptz
LANGUAGE sql AS 'SELECT to_timestamp(now) FROM {0}.clock'
"""


def server_program(name):
    found = shutil.which(
        name, path=":".join([*glob("/usr/lib/postgresql/*/bin"), os.environ["PATH"]])
    )
    need(found, "a PostgreSQL server")
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def role_of(url):
    return urlsplit(url).username


class Server:
    def __init__(self, folder):
        # The server refuses to run as root.
        self._as_user = {"user": "postgres", "cwd": folder} if os.geteuid() == 0 else {}
        self._data, initdb = folder / "data", server_program("initdb")
        (folder / "password").write_text(PASSWORD)
        if self._as_user:
            shutil.chown(folder, "postgres")
        flags = [
            "-U",
            "lifeloop",
            "-A",
            "md5",
            "--pwfile",
            folder / "password",
            "-E",
            "UTF8",
            "--no-locale",
            "-N",
        ]
        subprocess.run(
            [initdb, "-D", self._data, *flags], check=True, capture_output=True, **self._as_user
        )
        self.port = free_port()
        self.url = f"postgresql://lifeloop:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        self._process = None

    def start(self):
        flags = ["-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-c", "max_connections=200"]

        def answers():
            # It will not start until the processes of a killed one have all gone.
            if self._process is None or self._process.poll() is not None:
                command = [server_program("postgres"), "-D", self._data, *flags]
                self._process = subprocess.Popen(
                    command, stderr=subprocess.DEVNULL, **self._as_user
                )
            with suppress(psycopg.OperationalError):
                return self.sql("SELECT 1")

        wait_until(answers, 90)

    def signal_all(self, number):
        """Each backend is in a process group of its own, so each is signalled by its id."""
        pid = self._process.pid
        self._process.send_signal(signal.SIGSTOP)  # So that it starts no more meanwhile.
        children = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True).stdout.split()
        for each in [*map(int, children), pid]:
            with suppress(ProcessLookupError):
                os.kill(each, number)

    def kill(self):
        self.signal_all(signal.SIGKILL)
        self._process.wait()

    def stop(self):
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait(30)

    def sql(self, statements, url=None):
        with psycopg.connect(url or self.url, autocommit=True) as connection:
            cursor = connection.execute(statements)
            return cursor.fetchall() if cursor.description else None

    @contextmanager
    def schema(self, movable_clock=False):
        """The URL of a fresh schema."""
        name = f"test_{uuid4().hex}"
        self.sql(f"CREATE SCHEMA {name};" + (_MOVABLE_CLOCK.format(name) if movable_clock else ""))
        yield f"{self.url}?options=-csearch_path%3D{name},pg_catalog"
        ours = "FROM pg_stat_activity WHERE application_name = 'lifeloop'"
        self.sql(f"SELECT pg_terminate_backend(pid) {ours}")

    @contextmanager
    def database(self, *, is_owned=True):
        """The URL of a fresh database, as a fresh role of the same name that is no superuser."""
        name = f"test_{uuid4().hex}"
        self.sql(f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'")
        self.sql(f"CREATE DATABASE {name}" + (f" OWNER {name}" if is_owned else ""))
        yield f"postgresql://{name}:{PASSWORD}@127.0.0.1:{self.port}/{name}"
        self.sql(f"DROP DATABASE {name} WITH (FORCE)")

    def as_administrator(self, url):
        return self.url.removesuffix("/postgres") + urlsplit(url).path


@contextmanager
def pgbouncer(url, mode):
    """The same URL through a PgBouncer on loopback, whose sizes are the default ones."""
    server, port = urlsplit(url), free_port()
    with tempfile.TemporaryDirectory(prefix="lifeloop-pgbouncer-") as folder:
        Path(folder, "users").write_text(f'"{server.username}" "{server.password}"\n')
        Path(folder, "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={server.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = scram-sha-256\nauth_file = users\npool_mode = {mode}\n"
        )
        as_user = {"user": "postgres"} if os.geteuid() == 0 else {}  # It refuses to run as root.
        if as_user:
            shutil.chown(folder, "postgres")
        command = [program("pgbouncer"), "--quiet", "pgbouncer.ini"]
        pooled = url.replace(f":{server.port}/", f":{port}/")

        def answers():
            with suppress(psycopg.OperationalError), psycopg.connect(pooled):
                return True

        with subprocess.Popen(command, cwd=folder, **as_user) as process:
            try:
                wait_until(answers)
                yield pooled
            finally:
                process.kill()


@contextmanager
def private_server():
    with tempfile.TemporaryDirectory(prefix="lifeloop-postgres-") as folder:
        server = Server(Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.stop()


class WithServerClock(Local):
    def __init__(self, connection):
        self._connection = connection
        super().__init__()

    def __setattr__(self, name, value):
        if name == "now":
            self._connection.execute("UPDATE clock SET now = %s", [value])
        super().__setattr__(name, value)

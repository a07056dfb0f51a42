"""A real Postgres server on 127.0.0.1. Needs `initdb` and `postgres`, on PATH or where Debian puts them."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import pyarrow
from adbc_driver_postgresql import dbapi

USER, PASSWORD = "canary_user", "canary-password-7f3a"


class Postgres:
    def __init__(self, folder):
        self.folder, self.log, self._process = folder, folder / "log", None
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]

    def url(self, database, password=PASSWORD):
        return f"postgresql://{USER}:{password}@127.0.0.1:{self.port}/{database}"

    def database(self):
        """The URL of a new, empty database."""
        name = f"d{uuid.uuid4().hex[:12]}"
        execute(self.url("postgres"), f"create database {name}")
        return self.url(name)

    def start(self):
        settings = {"listen_addresses": "127.0.0.1", "port": self.port, "unix_socket_directories": "", "fsync": "off"}
        options = [f"--{name}={value}" for name, value in settings.items()]
        with self.log.open("a") as log:
            command = [_program("postgres"), "-D", self.folder / "data", *options]
            self._process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder, **_owner())
        deadline = time.monotonic() + 120
        while not self._is_ready():
            assert self._process.poll() is None and time.monotonic() < deadline, self.log.read_text()
            time.sleep(0.05)

    def _is_ready(self):
        try:
            execute(self.url("postgres"), "select 1")
        except dbapi.Error:
            return False
        return True

    def stop(self):
        """At once, dropping its connections, as in a crash."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()


def execute(url, *statements):
    with dbapi.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)


def insert(url, table, rows):
    """Adds a DataFrame's or an Arrow table's rows, making the table if there is none."""
    rows = rows if isinstance(rows, pyarrow.Table) else pyarrow.Table.from_pandas(rows, preserve_index=False)
    with dbapi.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.adbc_ingest(table, rows, mode="create_append")


@contextmanager
def running_postgres(parent=None):
    # Not in pytest's folder, which the server's user may not enter.
    with tempfile.TemporaryDirectory(dir=parent) as name:
        server = Postgres(Path(name))
        if owner := _owner():
            shutil.chown(name, owner["user"])
        (server.folder / "password").write_text(PASSWORD)
        command = [_program("initdb"), "-D", "data", "-U", USER, "--pwfile=password", "--auth=password", "--no-sync"]
        done = subprocess.run([*command, "-E", "UTF8", "--no-locale"], cwd=name, capture_output=True, **owner)
        assert done.returncode == 0, done.stderr
        try:
            server.start()
            yield server
        finally:
            server.stop()


def _owner():
    """Postgres refuses to run as root."""
    return {"user": "nobody"} if os.getuid() == 0 else {}


def _program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    found = debian[-1] if debian else shutil.which(name)
    assert found, f"These tests need Postgres, and `{name}` is not on PATH."
    return found

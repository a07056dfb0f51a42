"""Driving Dagster's own programs, and reading what they stored."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import dagster as dg

from kit.workspaces import REPOSITORY


def with_home(folder):
    home = folder / ".ab/dagster"
    home.mkdir(parents=True, exist_ok=True)
    shutil.copy(REPOSITORY / "dagster.yaml", home)
    return os.environ | {"DAGSTER_HOME": str(home)}


def materialize(folder, selection, days, status=0):
    arguments = [
        "asset",
        "materialize",
        "-m",
        "ab_assets.definitions",
        "--select",
        selection,
        "--partition-range",
        days,
    ]
    command = [sys.executable, "-m", "dagster", *arguments]
    done = subprocess.run(command, cwd=folder, env=with_home(folder), capture_output=True, text=True, timeout=300)
    assert done.returncode == status, done.stderr[-3000:]
    return done


def instance(folder):
    return dg.DagsterInstance.from_config(str(folder / ".ab/dagster"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def serving(folder, command, environment=None):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a server that inherits "ignore" cannot be stopped
    with (folder / "server.log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log, start_new_session=True)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(60)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_until(condition, what, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"never happened: {what}"
        time.sleep(0.5)


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0

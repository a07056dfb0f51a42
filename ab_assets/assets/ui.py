"""Dagster's webserver and daemon for one workspace, on 127.0.0.1."""

import logging
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress

from ab_assets.assets.dead_runs import fail_dead_runs
from ab_assets.assets.home import open_home
from ab_assets.assets.partitions import partition_span
from ab_assets.errors import InputError
from ab_assets.fingerprints import fingerprint
from ab_assets.host import CONFIG_VARIABLE, REGION_VARIABLE, Host
from ab_assets.locks import locked_if_free
from ab_assets.pipeline.graph import graph_of
from ab_assets.shipped import shipped

log = logging.getLogger(__name__)

HOST = "127.0.0.1"


def serve(host: Host, port: int) -> int:
    """Until it is interrupted. Returns Dagster's exit status."""
    home = host.layout.dagster_home
    _require_free(port)
    with locked_if_free(home / "ui") as free:
        if not free:
            raise InputError("`ab-assets ui` is already running for this workspace. Use that one, or stop it.")
        with open_home(home) as instance:
            fail_dead_runs(instance, "ab_assets")
        variables = {
            "DAGSTER_HOME": str(home),
            CONFIG_VARIABLE: str(host.path),
            REGION_VARIABLE: host.scope or "",
            "PYTHONWARNINGS": "ignore:Function `dev_command`",  # it recommends `dg`, which needs a project of its own
        }
        command = ["dev", "--workspace", str(shipped("workspace.yaml")), "--host", HOST, "--port", str(port)]
        command += ["--log-level", "warning", "--code-server-log-level", "warning"]
        log.info("Dagster's UI is starting at http://%s:%d. Press Ctrl+C to stop it.", HOST, port)
        # Started in the background, we ignore SIGINT. Dagster would inherit that, and then ignore SIGTERM as well.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, signal.default_int_handler)
        with subprocess.Popen(
            [sys.executable, "-m", "dagster", *command], env=os.environ | variables, cwd=home
        ) as dagster:
            try:
                _follow_config(host, port, dagster)
            except KeyboardInterrupt:
                dagster.terminate()
                return 0
    return dagster.returncode


def _require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise InputError(f"Cannot serve on port {port}: {os.strerror(error.errno or 0)}. Pass --port.") from None


def _shape(host: Host) -> str:
    """What the assets and their partitions are built from. Other edits reach sensors and runs without a reload."""
    return fingerprint(list(graph_of(host).items()), host.config.timezone, partition_span(host))


def _follow_config(host: Host, port: int, dagster: subprocess.Popen[bytes]) -> None:
    while dagster.poll() is None:
        time.sleep(1)
        # A config with a mistake shows in the sensors' ticks, and a server that is still starting is asked again.
        with suppress(InputError, OSError):
            if host.is_outdated():
                if _shape(edited := Host.load(host.path, host.scope)) != _shape(host):
                    _reload(port)
                host = edited


def _reload(port: int) -> None:
    body = b'{"query": "mutation { reloadWorkspace { __typename } }"}'
    request = urllib.request.Request(f"http://{HOST}:{port}/graphql", body, {"Content-Type": "application/json"})
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120).close()

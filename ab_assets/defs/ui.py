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

from ab_assets.defs.home import fail_orphans, open_home
from ab_assets.defs.partitions import partition_span
from ab_assets.defs.sensors import SCOPE_TAG
from ab_assets.digests import fingerprint
from ab_assets.errors import InputError
from ab_assets.locks import locked_if_free
from ab_assets.project import CONFIG_VARIABLE, REGION_VARIABLE, Project
from ab_assets.shipped import shipped

log = logging.getLogger(__name__)

HOST = "127.0.0.1"


def serve(project: Project, port: int) -> int:
    """Until it is interrupted. Returns Dagster's exit status."""
    home = project.layout.dagster_home
    _require_free(port)
    with locked_if_free(home / "ui") as free:
        if not free:
            raise InputError("`ab-assets ui` is already running for this workspace. Use that one, or stop it.")
        with open_home(home) as instance:
            fail_orphans(instance, SCOPE_TAG)
        variables = {
            "DAGSTER_HOME": str(home),
            CONFIG_VARIABLE: str(project.path),
            REGION_VARIABLE: project.scope or "",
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
                _follow_config(project, port, dagster)
            except KeyboardInterrupt:
                dagster.terminate()
                return 0
    return dagster.returncode


def _require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise InputError(f"Cannot serve on port {port}: {os.strerror(error.errno or 0)}. Pass --port.") from None


def _shape(project: Project) -> str:
    """What the assets and their partitions are built from. Other edits reach sensors and runs without a reload."""
    tables = {
        name: sorted({t for study in project.studies_in(name).values() for t in study.tables})
        for name in project.local_regions
    }
    stores = [str(project.layout.store(name)) for name in tables]
    return fingerprint(tables, stores, list(project.config.regions), project.config.timezone, partition_span(project))


def _follow_config(project: Project, port: int, dagster: subprocess.Popen[bytes]) -> None:
    shape, content = _shape(project), project.path.read_bytes()
    while dagster.poll() is None:
        time.sleep(1)
        # A config with a mistake shows in the sensors' ticks, and a server that is still starting is asked again.
        with suppress(InputError, OSError):
            if (edited := project.path.read_bytes()) != content:
                if (new := _shape(Project.load(project.path, project.scope))) != shape:
                    _reload(port)
                shape, content = new, edited


def _reload(port: int) -> None:
    body = b'{"query": "mutation { reloadWorkspace { __typename } }"}'
    request = urllib.request.Request(f"http://{HOST}:{port}/graphql", body, {"Content-Type": "application/json"})
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120).close()

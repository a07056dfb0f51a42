"""Runs whose process was killed. They would show as running for ever, and fill the queue's slots."""

import json
import os
import socket

import dagster as dg
from dagster._core.storage.tags import GRPC_INFO_TAG

from ab_assets.assets.tags import ASSET_JOB, PROCESS_TAG, SCOPE_TAG

UNFINISHED = [dg.DagsterRunStatus[name] for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED", "CANCELING")]


def this_process() -> str:
    return f"{socket.gethostname()} {os.getpid()}"


def fail_dead_runs(instance: dg.DagsterInstance, location: str | None = None) -> list[dg.RunRecord]:
    """Marks our dead runs as failed, and returns the unfinished ones that are left.

    Silence proves nothing: a pod may take minutes to start. Only a process that is known to be gone counts.
    """
    live = []
    for record in instance.get_run_records(dg.RunsFilter(statuses=UNFINISHED)):
        run = record.dagster_run
        origin = run.remote_job_origin
        ours = SCOPE_TAG in run.tags or PROCESS_TAG in run.tags or run.job_name == ASSET_JOB
        if (ours or (origin and origin.location_name == location)) and _is_dead(run):
            instance.report_run_failed(run, "The run's process is gone.")
        else:
            live.append(record)
    return live


def _is_dead(run: dg.DagsterRun) -> bool:
    if run.status == dg.DagsterRunStatus.QUEUED:
        return False
    host, _, process = run.tags.get(PROCESS_TAG, "").rpartition(" ")
    try:
        if host == socket.gethostname():
            os.kill(int(process), 0)
        elif not host and (path := json.loads(run.tags.get(GRPC_INFO_TAG, "{}")).get("socket")):
            # It never got as far as our step. The code server on this machine that was to start it must be there.
            with socket.socket(socket.AF_UNIX) as server:
                server.settimeout(5)
                server.connect(path)
    except (ProcessLookupError, FileNotFoundError, ConnectionRefusedError):
        return True
    except OSError:
        return False
    return False

"""Sensors that launch what the planner finds due: one for each region, and one for the merge."""

import json
import time
import uuid
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import dagster as dg

from ab_assets.assets.partitions import asset_key, range_tags, safe_name
from ab_assets.config.models import GLOBAL
from ab_assets.errors import InputError
from ab_assets.fingerprints import fingerprint
from ab_assets.host import Host
from ab_assets.locks import locked_if_free
from ab_assets.pipeline.steps import Step, plan_lateness, plan_merge, plan_region
from ab_assets.pipeline.work import refresh_merge, refresh_region
from ab_assets.regional.regions import open_region
from ab_assets.scorecard.merge import Merge

ASSET_JOB = "scorecards"
SCOPE_TAG = "ab-assets/scope"
UNFINISHED = [dg.DagsterRunStatus[name] for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED", "CANCELING")]

_PAUSES = (0, 15, 300)  # seconds before each attempt at the same work; after the last, it waits for a change
_SILENT_SECONDS = 180  # a started run that holds no lock and logs nothing for this long is dead

Jobs = list[Any]  # jobs, resolved or not
Due = dict[str, dg.RunRequest]  # by signature


def region_sensor(host: Host, name: str, jobs: Jobs, known: Collection[dg.AssetKey]) -> dg.SensorDefinition:
    def due(current: Host) -> tuple[Due, list[str]]:
        region = open_region(current, name)
        if not region.present:
            return {}, region.notices()
        region.require_own_store()
        read = dg.RunRequest(job_name=f"read_{safe_name(name)}")
        if changes := region.changes():
            return {fingerprint(changes): read}, []
        refresh_region(region)
        requests = _requests(plan_region(region), known) or _requests(plan_lateness(region), known)
        if region.problems:  # so that the UI has a failed run that says what to mend
            requests[fingerprint(region.problems)] = read
        return requests, region.notices()

    return _sensor(host, name, host.layout.store(name), jobs, due)


def merge_sensor(host: Host, jobs: Jobs, known: Collection[dg.AssetKey]) -> dg.SensorDefinition:
    def due(current: Host) -> tuple[Due, list[str]]:
        merge = Merge(current)
        refresh_merge(merge)
        return _requests(plan_merge(merge), known), [*merge.problems, *merge.notices()]

    return _sensor(host, GLOBAL, host.layout.global_store, jobs, due)


def _requests(steps: list[Step], known: Collection[dg.AssetKey]) -> Due:
    # A source added since the definitions were loaded has no asset yet. Its files are read all the same.
    return {
        step.fingerprint: dg.RunRequest(
            job_name=ASSET_JOB,
            asset_selection=[key for key in map(asset_key, step.assets) if key in known],
            tags=range_tags(step),
        )
        for step in steps
    }


def _sensor(
    host: Host,
    scope: str,
    store: Path,
    jobs: Jobs,
    due: Callable[[Host], tuple[Due, list[str]]],
) -> dg.SensorDefinition:
    @dg.sensor(
        name=f"{safe_name(scope)}_due",
        description="Merges each day once every region has it." if scope == GLOBAL else f"Keeps {scope} up to date.",
        jobs=jobs,
        minimum_interval_seconds=5,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        try:
            current = Host.load(host.path, host.scope)
            if scope != GLOBAL and not (scope in current.config.regions and current.layout.data(scope).exists()):
                return dg.SensorResult(skip_reason=f"The data of {scope} is not here.")
            with locked_if_free(store) as free:
                if not free or _has_live_run(context.instance, scope):
                    return dg.SensorResult(skip_reason="A run is at work.")
                requests, notices = due(current)
        except InputError as error:
            raise dg.Failure(str(error)) from None
        return _with_bounded_retries(context, scope, requests, notices)

    return sensor


def _has_live_run(instance: dg.DagsterInstance, scope: str) -> bool:
    live = False
    for run in instance.get_runs(dg.RunsFilter(tags={SCOPE_TAG: scope}, statuses=UNFINISHED)):
        latest = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
        silent = latest and time.time() - latest[0].timestamp > _SILENT_SECONDS
        if silent and run.status != dg.DagsterRunStatus.QUEUED:
            instance.report_run_failed(run, "The run's process is gone.")
        else:
            live = True
    return live


def _with_bounded_retries(
    context: dg.SensorEvaluationContext, scope: str, due: Due, notices: list[str]
) -> dg.SensorResult:
    before = json.loads(context.cursor or "{}")
    attempts = {signature: before.get(signature, (0, 0.0)) for signature in due}
    requests = []
    for signature, request in due.items():
        count, last = attempts[signature]
        if count < len(_PAUSES) and time.time() - last >= _PAUSES[count]:
            attempts[signature] = count + 1, time.time()
            tags = {**request.tags, SCOPE_TAG: scope}
            requests.append(request.with_replaced_attrs(run_key=uuid.uuid4().hex, tags=tags))
    idle = (
        f"Work that failed is tried {len(_PAUSES)} times, then again when its inputs change."
        if due
        else "Nothing is due."
    )
    return dg.SensorResult(requests, None if requests else " ".join([idle, *notices]), json.dumps(attempts))

"""Materialising planned steps in this process, as runs that Dagster's UI shows."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from ab_assets.assets.building import assets_and_checks
from ab_assets.assets.home import fail_orphans, open_home
from ab_assets.assets.partitions import EXPERIMENT_TAG, asset_key, range_tags
from ab_assets.assets.sensors import ASSET_JOB
from ab_assets.host import Host
from ab_assets.locks import locked
from ab_assets.pipeline.run import Materialise
from ab_assets.pipeline.steps import Bounds, Step

_COMMAND_TAG = "ab-assets/command"
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


@contextmanager
def materialiser(host: Host) -> Iterator[Materialise]:
    home = host.layout.dagster_home
    assets, checks = assets_and_checks(host)

    def materialise(step: Step, bounds: Bounds) -> list[str]:
        keys = set(map(asset_key, step.assets))
        job = dg.define_asset_job(ASSET_JOB, dg.AssetSelection.assets(*keys))
        definitions = dg.Definitions(
            assets=[asset for asset in assets if asset.key in keys],
            asset_checks=[check for check in checks if next(iter(check.check_keys)).asset_key in keys],
            jobs=[job],
        )
        tags = {**range_tags(step), _COMMAND_TAG: host.scope or "all"}
        tags |= {EXPERIMENT_TAG: bounds.experiment} if bounds.experiment else {}
        result = definitions.resolve_job_def(ASSET_JOB).execute_in_process(
            run_config=_QUIET, instance=instance, tags=tags, raise_on_error=False
        )
        return [_message(event) for event in result.get_step_failure_events()]

    with open_home(home) as instance, locked(home / "commands" / (host.scope or "all")):
        fail_orphans(instance, _COMMAND_TAG, host.scope or "all")
        yield materialise


def _message(event: dg.DagsterEvent) -> str:
    data = event.step_failure_data
    if data.user_failure_data and data.user_failure_data.description:
        return data.user_failure_data.description
    raise RuntimeError(f"Step {event.step_key} failed, which is a fault in ab-assets:\n{data.error}")

"""A workspace as Dagster definitions."""

import dagster as dg

from ab_assets.assets.checks import global_checks, regional_check
from ab_assets.assets.global_assets import global_assets
from ab_assets.assets.jobs import read_job, validation_jobs
from ab_assets.assets.partitions import daily_partitions
from ab_assets.assets.regional_assets import regional_assets
from ab_assets.assets.sensors import ASSET_JOB, merge_sensor, region_sensor
from ab_assets.host import Host


def assets_and_checks(host: Host) -> tuple[list[dg.AssetsDefinition], list[dg.AssetChecksDefinition]]:
    partitions = daily_partitions(host)
    assets = [asset for name in host.local_regions for asset in regional_assets(host, name, partitions)]
    checks = [regional_check(host, name) for name in host.local_regions]
    if host.merges:
        return assets + global_assets(host, partitions), checks + global_checks(host)
    return assets, checks


def definitions_of(host: Host) -> dg.Definitions:
    assets, checks = assets_and_checks(host)
    keys = {asset.key for asset in assets}
    # The executor is the job's, not the definitions', so that these can be merged into a team's own.
    everything = dg.define_asset_job(ASSET_JOB, dg.AssetSelection.assets(*keys), executor_def=dg.in_process_executor)
    reads = {name: read_job(host, name) for name in host.local_regions}
    sensors = [region_sensor(host, name, [everything, read], keys) for name, read in reads.items()]
    return dg.Definitions(
        assets=assets,
        asset_checks=checks,
        jobs=[everything, *reads.values(), *validation_jobs(host)],
        sensors=[*sensors, *([merge_sensor(host, [everything], keys)] if host.merges else [])],
    )

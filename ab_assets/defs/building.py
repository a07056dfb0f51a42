"""A workspace as Dagster definitions."""

import dagster as dg

from ab_assets.defs.checks import global_checks, regional_check
from ab_assets.defs.global_assets import global_assets
from ab_assets.defs.jobs import read_job, validation_jobs
from ab_assets.defs.partitions import daily_partitions
from ab_assets.defs.regional_assets import regional_assets
from ab_assets.defs.sensors import ASSET_JOB, merge_sensor, region_sensor
from ab_assets.project import Project


def assets_and_checks(project: Project) -> tuple[list[dg.AssetsDefinition], list[dg.AssetChecksDefinition]]:
    partitions = daily_partitions(project)
    assets = [asset for name in project.local_regions for asset in regional_assets(project, name, partitions)]
    checks = [regional_check(project, name) for name in project.local_regions]
    if project.merges:
        return assets + global_assets(project, partitions), checks + global_checks(project)
    return assets, checks


def definitions_of(project: Project) -> dg.Definitions:
    assets, checks = assets_and_checks(project)
    keys = {asset.key for asset in assets}
    # The executor is the job's, not the definitions', so that these can be merged into a team's own.
    everything = dg.define_asset_job(ASSET_JOB, dg.AssetSelection.assets(*keys), executor_def=dg.in_process_executor)
    reads = {name: read_job(project, name) for name in project.local_regions}
    sensors = [region_sensor(project, name, [everything, read], keys) for name, read in reads.items()]
    return dg.Definitions(
        assets=assets,
        asset_checks=checks,
        jobs=[everything, *reads.values(), *validation_jobs(project)],
        sensors=[*sensors, *([merge_sensor(project, [everything], keys)] if project.merges else [])],
    )

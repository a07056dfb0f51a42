"""A workspace as Dagster definitions."""

import dagster as dg

from ab_assets.assets.jobs import accept_jobs, validation_jobs
from ab_assets.assets.sensors import sensors_of
from ab_assets.assets.step import assets_of
from ab_assets.assets.tags import ASSET_JOB
from ab_assets.host import Host


def definitions_of(host: Host) -> dg.Definitions:
    assets = assets_of(host)
    # The executor is the job's, not the definitions', so that these can be merged into a team's own.
    job = dg.define_asset_job(ASSET_JOB, dg.AssetSelection.assets(assets), executor_def=dg.in_process_executor)
    return dg.Definitions(
        assets=[assets], jobs=[job, *accept_jobs(host), *validation_jobs(host)], sensors=sensors_of(host, job)
    )

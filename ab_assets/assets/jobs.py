"""Jobs that are not assets: reading a region's new files, and the two validations."""

from pathlib import Path

import dagster as dg

from ab_assets.assets.partitions import safe_name
from ab_assets.errors import AbError
from ab_assets.host import Host
from ab_assets.pipeline.work import refresh_region
from ab_assets.regional.regions import open_region
from ab_assets.scorecard.findings import Tolerances


def read_job(host: Host, name: str) -> dg.JobDefinition:
    """Which days a file holds is known only once it is read, so this comes before a run over those days."""

    @dg.op(name=f"{safe_name(name)}__read_files")
    def read_files() -> None:
        region = open_region(host, name)
        try:
            with region.working():
                refresh_region(region, retry=True)
                problems = region.problems
        except (AbError, OSError) as error:
            problems = [str(error)]
        if problems:
            raise dg.Failure("\n".join(problems), allow_retries=False)

    @dg.job(
        name=f"read_{safe_name(name)}",
        description=f"Reads the new and changed files of {name}. Fails while a file or a definition needs mending.",
        executor_def=dg.in_process_executor,
    )
    def read() -> None:
        read_files()

    return read


class InternalValidation(dg.Config):
    experiment: str


class ExternalValidation(InternalValidation):
    against: str
    region_column: str
    count_tolerance: float = Tolerances.counts
    value_tolerance: float = Tolerances.values
    z_tolerance: float = Tolerances.z


def validation_jobs(host: Host) -> list[dg.JobDefinition]:
    @dg.op
    def compare_pseudo_regions(config: InternalValidation) -> None:
        _validate(host, config)

    @dg.op
    def compare_with_global_copy(config: ExternalValidation) -> None:
        _validate(host, config)

    @dg.job(description="Pseudo-regions against the unsplit result.", executor_def=dg.in_process_executor)
    def verify_internal() -> None:
        compare_pseudo_regions()

    @dg.job(description="The merged scorecard against a global copy of the rows.", executor_def=dg.in_process_executor)
    def verify_external() -> None:
        compare_with_global_copy()

    return [*([verify_internal] if host.local_regions else []), *([verify_external] if host.merges else [])]


def _validate(host: Host, config: InternalValidation) -> None:
    from ab_assets.validation.external import verify_external
    from ab_assets.validation.internal import verify_internal

    try:
        if isinstance(config, ExternalValidation):
            tolerances = Tolerances(config.count_tolerance, config.value_tolerance, config.z_tolerance)
            copy = host.layout.root / Path(config.against)
            report = verify_external(host, config.experiment, copy, config.region_column, tolerances)
        else:
            report = verify_internal(host, config.experiment)
        faults = [f"{finding.kind}: {finding.message}" for finding in report.findings]
    except AbError as error:
        faults = [str(error)]
    if faults:
        raise dg.Failure("\n".join(faults), allow_retries=False)

"""Jobs that are not assets: `accept`, and the two validations."""

from pathlib import Path

import dagster as dg
from pydantic import Field

from ab_assets.config.calendar import parse_day
from ab_assets.errors import AbError
from ab_assets.host import Host
from ab_assets.scorecard.findings import Tolerances


class Accept(dg.Config):
    region: str
    table: str | None = Field(None, description="Default: the one that has held days.")
    first: str | None = Field(None, description="The first day, such as 2026-03-01. Default: the held days.")
    last: str | None = Field(None, description="The last day, included.")
    keep: bool = Field(False, description="Keep the stored rows, and add those of the files.")
    store: bool = Field(False, description="Adopt an older or damaged store.")
    dry_run: bool = Field(False, description="Only log what would change.")


def accept_jobs(host: Host) -> list[dg.JobDefinition]:
    @dg.op
    def accept_files(context: dg.OpExecutionContext, config: Accept) -> None:
        from ab_assets.regional import acceptance

        try:
            first, last = (parse_day(day) if day else None for day in (config.first, config.last))
            asked = acceptance.Acceptance(config.table, first, last, config.keep, config.store, config.dry_run)
            for line in acceptance.accept(host, config.region, asked):
                context.log.info(line)
        except (AbError, OSError) as error:
            raise dg.Failure(str(error), allow_retries=False) from None

    @dg.job(
        description="Takes a region's files as they are, where it holds a day.", executor_def=dg.in_process_executor
    )
    def accept() -> None:
        accept_files()

    return [accept] if any(host.config.regions[name].holds_rows for name in host.local_regions) else []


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

"""What all the assets share: daily partitions, run as one range."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from typing import Any

import dagster as dg

from ab_assets.config.calendar import ONE_DAY, Calendar, now
from ab_assets.errors import InputError
from ab_assets.host import Host
from ab_assets.pipeline.steps import AssetPath, Bounds, Step

EXPERIMENT_TAG = "ab-assets/experiment"

Metadata = Mapping[str, Any]
# For each day its metadata, or the reason that it could not be made.
Work = Callable[[list[date], Bounds], Mapping[date, Metadata | str]]

warnings.filterwarnings("ignore", category=dg.BetaWarning, message=".*backfill_policy")


def partition_span(host: Host) -> tuple[date, date | None]:
    """The first day, and the last unless the days go on: a finished workspace shows no trail of missing days."""
    today = Calendar(host.config.timezone).day_of(now())
    experiments = host.experiments.values()
    last = max((experiment.last_day or date.max for experiment in experiments), default=today)
    return min((experiment.spec.start for experiment in experiments), default=today), None if last == date.max else last


def daily_partitions(host: Host) -> dg.DailyPartitionsDefinition:
    today = Calendar(host.config.timezone).day_of(now())
    first, last = partition_span(host)
    # An experiment without times has its one day at once, even if that is yet to come.
    furthest = max(
        [today, first, *(experiment.spec.start for experiment in host.experiments.values() if not experiment.timed)]
    )
    return dg.DailyPartitionsDefinition(
        start_date=str(first),
        end_date=str(last + ONE_DAY) if last else None,
        timezone=host.config.timezone,
        end_offset=(furthest - today).days + 1,
    )


def range_tags(step: Step) -> dict[str, str]:
    return {
        "dagster/asset_partition_range_start": str(step.first),
        "dagster/asset_partition_range_end": str(step.last),
    }


def asset_key(path: AssetPath) -> dg.AssetKey:
    return dg.AssetKey(list(path))


def safe_name(text: str) -> str:
    """Dagster allows `-` in an asset's key, but not in the name of an op, group, job or sensor."""
    return text.replace("_", "__").replace("-", "_") if "-" in text else text


def daily_asset(
    path: AssetPath, partitions: dg.DailyPartitionsDefinition, deps: Iterable[AssetPath], description: str, work: Work
) -> dg.AssetsDefinition:
    key = asset_key(path)

    @dg.multi_asset(
        name="__".join(map(safe_name, path)),
        specs=[
            dg.AssetSpec(
                key,
                deps=map(asset_key, deps),
                description=description,
                group_name=safe_name(path[0]),
                partitions_def=partitions,
            )
        ],
        backfill_policy=dg.BackfillPolicy.single_run(),
    )
    def asset(context: dg.AssetExecutionContext) -> None:
        days = list(map(date.fromisoformat, context.partition_keys))
        try:
            outcomes = work(days, Bounds(experiment=context.run.tags.get(EXPERIMENT_TAG)))
        except (InputError, OSError) as error:
            outcomes = dict.fromkeys(days, str(error))
        made = {str(day): outcome for day, outcome in outcomes.items() if not isinstance(outcome, str)}
        if reasons := [outcome for outcome in outcomes.values() if isinstance(outcome, str)]:
            for day, metadata in made.items():  # so that only the other days turn red
                context.log_event(dg.AssetMaterialization(key, partition=day, metadata=metadata))
            raise dg.Failure(reasons[0], metadata={"days not made": len(reasons)}, allow_retries=False)
        for day, metadata in made.items():
            context.add_asset_metadata(metadata, asset_key=key, partition_key=day)

    return asset

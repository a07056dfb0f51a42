"""The daily partitions that the assets share, and Dagster's names for things."""

from collections.abc import Collection
from datetime import date

import dagster as dg

from ab_assets.config.calendar import ONE_DAY, Calendar, now
from ab_assets.fingerprints import fingerprint
from ab_assets.host import Host
from ab_assets.pipeline.graph import AssetPath


def partition_span(host: Host) -> tuple[date, date | None]:
    """The first day, and the last unless the days go on: a finished workspace shows no trail of missing days."""
    today = Calendar(host.config.timezone).day_of(now())
    experiments = host.experiments.values()
    last = max((experiment.last_day or date.max for experiment in experiments), default=today)
    return min((experiment.spec.start for experiment in experiments), default=today), None if last == date.max else last


def partition_days(host: Host) -> tuple[date, date]:
    """The first and the last day that has a partition today."""
    first, last = partition_span(host)
    # An experiment without times has its one day at once, even if that is yet to come.
    untimed = [experiment.spec.start for experiment in host.experiments.values() if not experiment.timed]
    return first, min(max(Calendar(host.config.timezone).day_of(now()), first, *untimed), last or date.max)


def daily_partitions(host: Host) -> dg.DailyPartitionsDefinition:
    first, last = partition_span(host)
    ahead = partition_days(host)[1] - Calendar(host.config.timezone).day_of(now())
    return dg.DailyPartitionsDefinition(
        start_date=str(first),
        end_date=str(last + ONE_DAY) if last else None,
        timezone=host.config.timezone,
        end_offset=max(ahead.days, 0) + 1,
    )


def asset_key(path: AssetPath) -> dg.AssetKey:
    return dg.AssetKey(list(path))


def safe_name(scope: str, regions: Collection[str]) -> str:
    """Dagster allows `-` in an asset's key, but not in the name of a group, job or sensor."""
    name = scope.replace("_", "__").replace("-", "_") if "-" in scope else scope
    taken = name != scope and (name in regions or "--" in scope or "_-" in scope or "-_" in scope)
    return f"{name}_{fingerprint(scope)[:6]}" if taken else name

"""Each of a region's days as on time, late or missing, and which of that Dagster has been told."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from ab_assets import documents
from ab_assets.config.calendar import ONE_DAY, Calendar, days_from, microseconds, now
from ab_assets.regional.region import Region

_HOUR = 3600 * 10**6
_MISSING_DAYS_SHOWN = 60  # an old experiment without an `end` would otherwise paint years red


@dataclass(frozen=True)
class Arrival:
    state: str  # on time | late | missing | not due | not needed
    delay_hours: float = 0.0  # from the end of the day to its arrival, or to now

    @property
    def arrived(self) -> bool:
        return self.state not in ("missing", "not due")


def arrival_of(region: Region, day: date) -> Arrival:
    experiments = [experiment for experiment in region.experiments.values() if experiment.covers(day)]
    if not experiments:
        return Arrival("not needed")
    has = all(day in region.states[experiment.name].versions for experiment in experiments)
    if has and not any(experiment.timed for experiment in experiments):
        return Arrival("on time")
    delay = max((region.arrivals[str(day)] if has else now()) - experiments[0].calendar.end_of(day), 0)
    overdue = delay > microseconds(region.config.due)
    state = ("late" if overdue else "on time") if has else ("missing" if overdue else "not due")
    return Arrival(state, round(delay / _HOUR, 1))


def _reported(region: Region) -> dict[str, bool]:
    return dict(documents.read(region.store / "reported.json").get("days", {}))


def report(region: Region, days: Iterable[date]) -> None:
    states = {str(day): arrival_of(region, day).arrived for day in days}
    documents.write(region.store / "reported.json", {"days": _reported(region) | states})


def unreported(region: Region, *, arrived: bool) -> list[date]:
    """The days that have arrived, or else the days that are missing, where the UI does not show that yet."""
    reported = _reported(region)
    if arrived:
        days = {day for state in region.states.values() for day in state.versions}
        return [day for day in days if not reported.get(str(day)) and arrival_of(region, day).arrived]
    last_due = Calendar(region.host.config.timezone).last_due(region.config.due, now())
    days = set()
    for name, experiment in region.experiments.items():
        first = max(region.states[name].versions, default=experiment.spec.start - ONE_DAY) + ONE_DAY
        days.update(
            days_from(first, min(last_due, experiment.last_day or last_due, first + _MISSING_DAYS_SHOWN * ONE_DAY))
        )
    return [day for day in days if reported.get(str(day)) is not False]

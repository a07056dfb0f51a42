"""Which days a region has."""

from collections.abc import Sequence
from datetime import date, timedelta

from ab_assets.config.calendar import ONE_DAY
from ab_assets.config.models import ASSIGNMENTS
from ab_assets.metrics.experiment import Experiment
from ab_assets.regional.tables import Table


def complete_through(
    experiment: Experiment, tables: Sequence[Table], declared: date | None, due: timedelta, now: int
) -> date | None:
    """The last day for which all of an experiment's tables are complete. It may lie outside the experiment."""
    if declared and experiment.timed:
        return min(declared, experiment.calendar.day_of(now)) if tables[0].entries else None
    if not all(table.entries for table in tables):
        return None
    if not experiment.timed:
        return experiment.spec.start
    last_due = experiment.calendar.last_due(due, now)
    timed = [table for table in tables if table.plan.table.time]
    days = []
    for table in timed:
        last = table.last_day(now)
        day = last and (last if last <= last_due else last - ONE_DAY)
        if table.plan.name == ASSIGNMENTS and len(timed) > 1:  # enrolment may have closed
            day = max(day or last_due, last_due)
        if day is None:
            return None
        days.append(day)
    return min(days)

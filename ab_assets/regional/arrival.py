"""Which days a region has: those that are due, up to the first on which a table is thin."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from statistics import median

from ab_assets.config.calendar import ONE_DAY
from ab_assets.config.models import ASSIGNMENTS
from ab_assets.metrics.experiment import Experiment
from ab_assets.regional.tables import Table

_THIN_SHARE, _DAYS_COMPARED, _FEWEST_STEADY_ROWS = 0.1, 7, 50


def _usual_rows(rows: Mapping[date, int], first: date, day: date) -> float | None:
    before = [day - back * ONE_DAY for back in range(1, _DAYS_COMPARED + 1)]
    usual = median([rows.get(past, 0) for past in before if past >= first] or [0])
    return usual if usual >= _FEWEST_STEADY_ROWS else None


def is_thin(rows: Mapping[date, int], day: date) -> bool:
    """Whether a steady table with those rows by day would wait for more on that one."""
    return rows.get(day, 0) < _THIN_SHARE * (_usual_rows(rows, min(rows), day) or 0)


class Steadiness:
    """Whether each day of one timed table has arrived, by its number of rows."""

    def __init__(self, table: Table, now: int) -> None:
        self.table, self.rows = table, table.rows_by_day(now)
        self.first, self.last = min(self.rows, default=date.max), max(self.rows, default=date.min)
        self._whole_through = date.min
        if table.plan.is_one_file and self.rows:  # what lies between its rows cannot be on its way
            least = _THIN_SHARE * median(self.rows.values())
            self._whole_through = max(day for day, rows in self.rows.items() if rows >= least)
        self._first_lacking: dict[tuple[date, bool], date] = {}

    def usual_rows(self, day: date) -> float | None:
        """The median of the days before, where the table is steady and large enough to be judged by that."""
        can_be_thin = self.table.plan.table.steady and not (self.table.plan.is_one_file and self._is_assignments)
        return _usual_rows(self.rows, self.first, day) if can_be_thin else None

    @property
    def _is_assignments(self) -> bool:
        return self.table.plan.name == ASSIGNMENTS

    def lacks(self, day: date, *, may_stop: bool = False) -> bool:
        """With `may_stop`, a table too small to be thin needs no row on or after the day."""
        if day <= self._whole_through or self.table.is_accepted_thin(day):
            return False
        usual = self.usual_rows(day)
        return day > self.last and not may_stop if usual is None else self.rows.get(day, 0) < _THIN_SHARE * usual

    def first_lacking(self, start: date, *, may_stop: bool) -> date:
        """The first such day from `start` on, or `date.max` if there is none."""
        if (start, may_stop) not in self._first_lacking:
            day, horizon = start, max(self.last, *self.table.days, start) + ONE_DAY
            while day <= horizon and not self.lacks(day, may_stop=may_stop):
                day += ONE_DAY
            self._first_lacking[start, may_stop] = day if day <= horizon else date.max
        return self._first_lacking[start, may_stop]

    def explain(self, region: str, day: date) -> str:
        plan, usual = self.table.plan, self.usual_rows(day)
        found = f"has no row on or after {day}"
        mends = [f"`ab-assets accept --region {region} --table {plan.name} --from {day} --to {day}`"]
        if usual is not None:
            found = (
                f"is thin on {day}: it has {self.rows.get(day, 0):,} rows, and about {usual:,.0f} on the days before"
            )
            mends += ["`enrol_until` on the experiment" if self._is_assignments else "`steady: false` on the table"]
        return (
            f"{region}: `{plan.name}` {found}. Send the missing rows. "
            f"If the day is right as it is, say so with {', '.join(mends)} or a `_COMPLETE` file."
        )


@dataclass(frozen=True)
class Arrival:
    through: date | None  # the last day that all of an experiment's tables have. It may lie outside the experiment
    lacking: Sequence[tuple[Steadiness, date]] = ()  # the tables that lack the next day, though it is due


def arrival_of(
    experiment: Experiment, timed: Sequence[Steadiness], declared: date | None, due: timedelta, now: int
) -> Arrival:
    """How far an experiment's timed tables have come. `declared` is the day in `_COMPLETE`."""
    calendar, spec = experiment.calendar, experiment.spec
    if declared:
        return Arrival(min(declared, calendar.day_of(now)))
    last_due, gaps, days = calendar.last_due(due, now), [], []
    for table in timed:
        is_assignments = table.table.plan.name == ASSIGNMENTS
        gap = table.first_lacking(spec.start, may_stop=is_assignments and len(timed) > 1)
        gaps.append(date.max if is_assignments and gap > (spec.enrol_until or date.max) else gap)
        is_ahead = table.table.plan.is_one_file and table.last > last_due
        days.append(min(gaps[-1] - ONE_DAY, table.last - ONE_DAY if is_ahead else last_due))
    through = min(days)
    is_overdue = through < last_due and experiment.covers(through + ONE_DAY)
    lacking = [(table, gap) for table, gap in zip(timed, gaps, strict=True) if is_overdue and gap == through + ONE_DAY]
    if through < spec.start:
        through = min(through, *(table.last for table in timed))
    return Arrival(None if through == date.min else through, lacking)

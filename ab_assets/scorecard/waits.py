"""What an experiment waits for in a region. `status`, the pages and Dagster's colours all go by this."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date

from ab_assets import figures
from ab_assets.config.calendar import ONE_DAY, days_from, microseconds, moment_of, now
from ab_assets.metrics.experiment import Experiment
from ab_assets.scorecard.manifests import Manifest
from ab_assets.scorecard.standing import Wait

_MOST_OVERDUE = 60  # days; an old experiment without an `end` would otherwise paint years red


@dataclass(frozen=True)
class Progress:
    """How far one experiment has come in one region."""

    experiment: Experiment
    region: str
    days: Collection[date] = ()  # that the region has
    problems: Sequence[str] = ()
    waiting: str | None = None  # the region's own account of why it lacks the next day
    decided: bool = False  # then no more days are awaited

    @classmethod
    def announced(cls, experiment: Experiment, region: str, manifest: Manifest, decided: bool = False) -> "Progress":
        name, listing = experiment.name, manifest.experiments.get(experiment.name)
        problems = [manifest.problem] if manifest.problem else manifest.problems.get(name, [])
        return cls(
            experiment, region, listing.parcels if listing else (), problems, manifest.waiting.get(name), decided
        )

    @property
    def next_day(self) -> date | None:
        return None if self.decided else day_after(self.experiment, self.days)

    def due_at(self, day: date) -> int:
        return self.experiment.calendar.end_of(day) + microseconds(self.experiment.config.regions[self.region].due)

    @property
    def overdue(self) -> list[date]:
        """The days that it lacks although `due` has passed."""
        experiment, first = self.experiment, self.next_day
        if first is None:
            return []
        last_due = experiment.calendar.last_due(experiment.config.regions[self.region].due, now())
        return days_from(first, min(last_due, experiment.last_day or last_due, first + _MOST_OVERDUE * ONE_DAY))

    @property
    def waits(self) -> list[Wait]:
        day, region = self.next_day, self.region
        since = self.due_at(day) if day else None
        if self.problems:
            return [Wait("stopped", region, day, since, problem) for problem in self.problems]
        if day is None or since is None:
            return []
        due = figures.moment(moment_of(since))
        if since > now():
            return [Wait("pending", region, day, since, f"Region `{region}` has until {due} for {day}.")]
        mend = self.waiting or f"Send its files, and see that `ab-assets run --region {region}` or its sensor runs."
        return [Wait("late", region, day, since, f"Region `{region}` lacks {day}, due at {due}. {mend}")]


def day_after(experiment: Experiment, days: Collection[date]) -> date | None:
    """The experiment's first day after those, unless it has ended by then."""
    day = max(days) + ONE_DAY if days else experiment.spec.start
    return day if experiment.covers(day) else None

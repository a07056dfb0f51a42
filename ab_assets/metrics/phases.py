"""Which planned split holds where and when. The units that share one are a stratum, known by its number."""

from collections.abc import Mapping
from datetime import UTC, date, datetime
from fractions import Fraction

from ab_assets.config.calendar import Calendar, microseconds, zone_info
from ab_assets.config.experiments import ExperimentConfig
from ab_assets.stats.strata import Split


class Phases:
    def __init__(self, spec: ExperimentConfig, calendar: Calendar) -> None:
        self._calendar, self._start = calendar, calendar.start_of(spec.start)
        self._closes = spec.enrol_until or spec.end
        planned = [
            self._split(spec, weights) for weights in (spec.variants, *(phase.variants for phase in spec.phases))
        ]
        self.splits: list[Split] = list(dict.fromkeys(planned))  # by stratum; 0 is that of `variants`
        self.strata = [self.splits.index(split) for split in planned]  # of `variants`, and then of each phase
        self._phases = [
            (max(self._instant(phase.since), self._start), phase.regions, stratum)
            for phase, stratum in zip(spec.phases, self.strata[1:], strict=True)
        ]

    @staticmethod
    def _split(spec: ExperimentConfig, weights: Mapping[str, float]) -> Split:
        exact = [Fraction(str(weights.get(variant, 0))) for variant in spec.variants]
        return tuple(weight / sum(exact) for weight in exact)

    def _instant(self, moment: datetime) -> int:
        zone = moment.tzinfo or zone_info(self._calendar.zone)
        return microseconds(moment.replace(tzinfo=zone) - datetime.fromtimestamp(0, UTC))

    @property
    def definition(self) -> list[object]:
        """For a fingerprint."""
        return [
            (since, sorted(regions or ()), list(map(str, self.splits[stratum])))
            for since, regions, stratum in self._phases
        ]

    def schedule(self, region: str | None) -> list[tuple[int, int]]:
        """Each instant from which a region's assignments belong to another stratum, and that stratum."""
        own = [(since, stratum) for since, regions, stratum in self._phases if not regions or region in regions]
        schedule: list[tuple[int, int]] = []
        for instant in sorted({self._start, *(since for since, _ in own)}):
            stratum = next((stratum for since, stratum in reversed(own) if since <= instant), 0)
            if not schedule or schedule[-1][1] != stratum:
                schedule.append((instant, stratum))
        return schedule

    def strata_through(self, region: str, day: date) -> list[int]:
        """The strata in which a region may have units by the end of a day."""
        end = self._calendar.end_of(min(day, self._closes or day))
        return sorted({stratum for since, stratum in self.schedule(region) if since < end})

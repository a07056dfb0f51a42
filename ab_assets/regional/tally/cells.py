"""From a shard's per-unit state to a metric's summaries: one for each stratum, segment and arm."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np

from ab_assets.boundary.parcel import Cells, MetricTally, Segment
from ab_assets.config.calendar import ONE_DAY, microseconds
from ab_assets.config.values import fold
from ab_assets.metrics.averaged import Averaged
from ab_assets.metrics.covariates import Covariates, Group, Traits
from ab_assets.metrics.experiment import Experiment
from ab_assets.metrics.measures import Measure
from ab_assets.metrics.metric import BY_DAY, Labels, Metric
from ab_assets.metrics.summary import Summary
from ab_assets.regional.key_arrays import Places
from ab_assets.regional.tally.accumulators import Accumulator
from ab_assets.regional.tally.labels import refuse_many_dummies
from ab_assets.regional.tally.units import Units


class Summariser:
    def __init__(
        self, experiment: Experiment, units: Units, accumulators: Mapping[Measure, Accumulator], days: Sequence[date]
    ) -> None:
        """The accumulators of covariates must be whole. The others may go on growing."""
        self._experiment, self._units, self._accumulators, self._days = experiment, units, accumulators, days
        self._covariates: dict[str, Covariates] = {}

    def tally(self, metric: Metric, strata: Iterable[int], end: int) -> MetricTally:
        """Of the units whose window has closed by the instant `end`."""
        before = end - metric.closes_after + 1 if metric.closes_after else end
        cells = {stratum: self._cells(metric, self._units.entered(stratum, before)) for stratum in strata}
        outcomes = {measure.fingerprint: self._accumulators[measure] for measure in metric.outcomes()}
        return MetricTally(cells, {key: (outcome.rows, outcome.nulls) for key, outcome in outcomes.items()})

    def _cells(self, metric: Metric, arms: list[slice]) -> Cells:
        batches = self._entry_days if metric.batch == BY_DAY else self._units.labels.get(metric.batch_column or "")
        cells: Cells = {
            None: [self._summary(metric, arm, batches and Labels(batches.places[arm], batches.texts)) for arm in arms]
        }
        for segment, members in self._segments.items():
            groups = [members[members.searchsorted(arm.start) : members.searchsorted(arm.stop)] for arm in arms]
            if any(map(len, groups)):
                cells[segment] = [self._summary(metric, group, None) for group in groups]
        return cells

    def _summary(self, metric: Metric, group: Group, batches: Labels | None) -> Summary:
        summarising = metric if isinstance(group, slice) else metric.unbatched
        if not metric.spec.covariates:
            per_unit = self._select(metric.measures, group)
            summary = summarising.summarise(per_unit, batches)
            if isinstance(group, slice) or not isinstance(metric, Averaged):
                return summary
            return replace(summary, nonzero=tuple(int(np.count_nonzero(each)) for each in metric.columns(per_unit)))
        return self._covariates_of(metric).summarise(
            summarising, self._select(metric.outcomes(), group), batches, group
        )

    def _select(self, measures: Sequence[Measure], group: Group) -> list[Any]:
        return [self._accumulators[measure].select(group) for measure in measures]

    def _covariates_of(self, metric: Metric) -> Covariates:
        if metric.fingerprint not in self._covariates:
            start = self._experiment.calendar.start_of(self._days[0])
            traits = Traits((self._units.assignments.instants - start) / microseconds(ONE_DAY), self._units.labels)
            before = self._select(metric.measures[len(metric.outcomes()) :], slice(None))
            self._covariates[metric.fingerprint] = covariates = Covariates(metric, before, traits)
            refuse_many_dummies(len(covariates.dummies), metric)
        return self._covariates[metric.fingerprint]

    @cached_property
    def _entry_days(self) -> Labels:
        return Labels(self._units.entries.days - self._days[0].toordinal(), [str(day) for day in self._days])

    @cached_property
    def _segments(self) -> dict[Segment, Places]:
        """The numbers of each segment's units, in ascending order."""
        segments = {}
        for column in self._experiment.segments:
            labels = self._units.labels[fold(column)]
            order = np.argsort(labels.places, kind="stable")
            edges = np.cumsum(np.bincount(labels.places, minlength=len(labels.texts)))
            for text, members in zip(labels.texts, np.split(order, edges)[:-1], strict=True):
                segments[column, text] = members
        return segments

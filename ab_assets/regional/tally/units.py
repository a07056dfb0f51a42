"""The units that have entered an experiment, numbered so that those who count on any day are ranges."""

from dataclasses import dataclass
from datetime import date
from itertools import pairwise

import numpy as np

from ab_assets.boundary.parcel import Stratum
from ab_assets.config.calendar import days_from
from ab_assets.metrics.experiment import Experiment
from ab_assets.metrics.metric import Labels
from ab_assets.regional.key_arrays import Places, stable_order
from ab_assets.regional.keys import Keys
from ab_assets.regional.tally.enrolment import Assigned
from ab_assets.regional.tally.labels import used_labels
from ab_assets.regional.tally.matched_rows import NEVER, Instants, Onsets

_BITS_OF_AN_ENTRY = 47  # microseconds since the start, within the limit on days


@dataclass(frozen=True)
class Units:
    """Units are numbered by stratum, then arm, then entry."""

    keys: Keys  # ascending
    numbers: Places  # of the unit with each key
    entries: Onsets  # by number, as are the next two
    assignments: Onsets
    labels: dict[str, Labels]
    edges: Places  # for each stratum: the first number of each arm, and the one after its last

    def entered(self, stratum: int, before: int) -> list[slice]:
        """For each arm, those that entered before an instant."""
        edges = self.edges[stratum].tolist()
        return [
            slice(first, first + int(self.entries.instants[first:stop].searchsorted(before)))
            for first, stop in pairwise(edges)
        ]


def number_units(experiment: Experiment, assigned: Assigned, entries: Instants) -> Units:
    """`entries` holds the instant at which each assigned unit entered, or `NEVER`."""
    calendar, arms, strata = experiment.calendar, len(experiment.variants), len(experiment.splits)
    entered = np.flatnonzero(entries != NEVER) if experiment.trigger else slice(None)
    groups, entries = assigned.groups[entered], entries[entered]
    since_start = entries - calendar.start_of(experiment.spec.start)
    # As high in the word as they go, since `stable_order` is quickest with the low bits free.
    free = np.uint64(64 - _BITS_OF_AN_ENTRY - (arms * strata).bit_length())
    by_number, _ = stable_order((groups << _BITS_OF_AN_ENTRY | since_start).astype(np.uint64) << free)
    numbers = np.empty_like(by_number)
    numbers[by_number] = np.arange(len(by_number))
    labels = {
        name: used_labels(Labels(column.places[entered][by_number], column.texts), experiment, name)
        for name, column in assigned.labels.items()
    }
    onsets = Onsets(entries[by_number], calendar)
    assignments = Onsets(assigned.times[entered][by_number], calendar) if experiment.trigger else onsets
    edges = groups[by_number].searchsorted(np.arange(strata)[:, None] * arms + np.arange(arms + 1))
    return Units(assigned.keys[entered], numbers, onsets, assignments, labels, edges)


class Headcount:
    """How many units each stratum and arm has on any day up to `last`."""

    def __init__(self, experiment: Experiment, assigned: Assigned, units: Units, last: date) -> None:
        self._experiment, self._units = experiment, units
        self._days = days_from(experiment.spec.start, last)
        shape = len(experiment.splits), len(experiment.variants), len(self._days)
        offsets = Onsets(assigned.times, experiment.calendar).days - experiment.spec.start.toordinal()
        counts = np.bincount(assigned.groups * len(self._days) + offsets, minlength=int(np.prod(shape)))
        self._assigned = counts.reshape(shape).swapaxes(1, 2).tolist()

    def strata(self, day: date) -> dict[int, Stratum]:
        """Those with units, and the region's first in any case, so that every metric has a summary."""
        experiment, strata = self._experiment, {}
        _, first = experiment.phases.schedule(experiment.region)[0]
        for stratum, counts in enumerate(self._assigned):
            days = zip(self._days, counts, strict=True)
            assigned = {str(own): tuple(arms) for own, arms in days if own <= day and any(arms)}
            if assigned or stratum == first:
                entered = self._units.entered(stratum, experiment.calendar.end_of(day))
                strata[stratum] = Stratum(tuple(arm.stop - arm.start for arm in entered), assigned)
        return strata

"""A draft of `phases`, from the units assigned on each day, for a split that changed without being declared."""

import re
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction

import numpy as np
import orjson

from ab_assets.boundary.parcel import ANY_DAY, Tally
from ab_assets.config import limits
from ab_assets.metrics.experiment import Experiment
from ab_assets.metrics.summary import Totals, add_totals
from ab_assets.stats.sample_ratio import Counts, sample_ratio_holds, sample_ratio_p, steady_runs

Draft = list[tuple[str, Counts]]  # each phase's first day and weights

_STEPS = (10, 20, 100, 1000, 10_000)  # into how many parts a split is cut, the roundest first
_FITS = 0.002  # the least p-value of a round split that is taken for the planned one


def draft_phases(experiment: Experiment, regions: Mapping[str, Tally]) -> str | None:
    """The list as YAML. None unless the split differs between days on which the plan says that it is the same."""
    strata = [
        [tally.strata[key].assigned for tally in regions.values() if key in tally.strata]
        for key in range(len(experiment.splits))
    ]
    if not any(len(_runs(_by_day(parts))) > 1 for own in strata for parts in (own, *([each] for each in own))):
        return None
    days = {region: _by_day(own.assigned for own in tally.strata.values()) for region, tally in regions.items()}
    shared = _draft(_by_day(days.values()))
    drafts: Mapping[str | None, Draft] = {None: shared}
    if not all(_fits(shared, own, len(days)) for own in days.values()):
        drafts = {region: _draft(own) for region, own in days.items()}
    phases = [_written(experiment, region, *phase) for region, draft in drafts.items() for phase in draft]
    return f"[{', '.join(phases[: limits.PHASES])}]"


def _by_day(parts: Iterable[Totals[str]]) -> Totals[str]:
    assigned: Totals[str] = {}
    for part in parts:
        assigned = add_totals(assigned, part)
    return {day: counts for day, counts in assigned.items() if day != ANY_DAY and any(counts)}


def _runs(assigned: Totals[str]) -> list[tuple[str, Counts]]:
    days = sorted(assigned)
    return [(days[first], counts) for first, counts in steady_runs([assigned[day] for day in days])] if days else []


def _draft(assigned: Totals[str]) -> Draft:
    return [(day, _round_weights(counts)) for day, counts in _runs(assigned)]


def _split(weights: Sequence[int]) -> tuple[Fraction, ...]:
    return tuple(Fraction(weight, sum(weights)) for weight in weights)


def _round_weights(counts: Counts) -> Counts:
    """The roundest weights that could have given these units."""
    candidates = [tuple(int(count > 0) for count in counts)]
    for steps in _STEPS:
        edges = np.rint(np.cumsum([0, *counts]) / sum(counts) * steps).astype(int)
        candidates.append(tuple(np.diff(edges).tolist()))
    return next((own for own in candidates if (sample_ratio_p([(counts, _split(own))]) or 0) >= _FITS), counts)


def _fits(draft: Draft, assigned: Totals[str], tests: int) -> bool:
    phases: Totals[int] = {}
    for day, counts in assigned.items():
        phases = add_totals(phases, {sum(first <= day for first, _ in draft) - 1: counts})
    return sample_ratio_holds([(counts, _split(draft[phase][1])) for phase, counts in phases.items()], tests)


def _written(experiment: Experiment, region: str | None, day: str, weights: Counts) -> str:
    shares = zip(experiment.variants, _split(weights), strict=True)
    variants = ", ".join(f"{_name(variant)}: {float(share * 100):.4g}" for variant, share in shares)
    return f"{{from: {day}, {f'regions: [{region}], ' if region else ''}variants: {{{variants}}}}}"


def _name(variant: str) -> str:
    return variant if re.fullmatch(r"\w+", variant) else orjson.dumps(variant).decode()

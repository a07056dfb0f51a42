"""What a reader must know of how units were chosen, weighted and matched, though no check fails."""

from collections.abc import Iterator, Sequence
from statistics import median

from ab_assets.boundary.parcel import Matches, Parcel, Tally
from ab_assets.config.lookups import lookups_mentioned
from ab_assets.config.models import ASSIGNMENTS
from ab_assets.metrics.experiment import Experiment

_COLLAPSE = 0.25  # of the usual match rate
_FEWEST_EXPECTED_MATCHES = 30  # below this, a day's collapse can be chance
_USUAL_DAYS = 7


def design_cautions(experiment: Experiment, parcels: Sequence[Parcel], tally: Tally) -> list[str]:
    """As sentences. `tally` is the parcels, merged."""
    cautions = []
    if sum(any(stratum.entered) for stratum in tally.strata.values()) > 1:
        cautions.append(
            "Arms are compared within each planned split. Units from phases with a more even split count most, "
            "so values are weighted averages."
        )
    for parcel in parcels:
        for stratum in parcel.kept_back:
            split = "/".join(f"{float(share * 100):.3g}" for share in experiment.splits[stratum])
            cautions.append(
                f"The units that {parcel.region} assigned at {split} are left out, "
                f"since an arm has fewer than {experiment.config.min_units} of them (`min_units`)."
            )
        for source, matches in parcel.tally.matches.items() if parcel.tally else ():
            if days := list(_collapsed_days(matches)):
                when = ", ".join(days) if len(days) <= 3 else f"{len(days)} days from {days[0]}"
                cautions.append(
                    f"Far fewer rows of `{source}` than usual belong to a unit in {parcel.region} on {when}. "
                    "Check that its ids are still written as in `assignments`."
                )
    cautions += _untimed_lookups(experiment)
    if experiment.trigger and any(tally.assigned) and not any(tally.units):
        cautions.append(f"None of the {sum(tally.assigned):,} assigned units has met the `trigger` yet.")
    if tally.homeless:
        cautions.append(f"{tally.homeless:,} units are left out, since their `home` is empty or names no region.")
    return cautions


def _untimed_lookups(experiment: Experiment) -> Iterator[str]:
    uses = {f"The segment `{column}`": column for column in experiment.segments}
    for use, text in (uses | {"The experiment's `where`": experiment.spec.where or ""}).items():
        for name in lookups_mentioned(experiment.config, ASSIGNMENTS, text):
            if not experiment.config.lookups[name].time:
                yield f"{use} reads the untimed lookup `{name}`, whose values the treatment may have changed."


def _collapsed_days(matches: Matches) -> Iterator[str]:
    """A collapsed day does not lower the usual rate, so a lasting fault shows on all of its days."""
    rates: list[float] = []
    for day, (rows, matched) in sorted(matches.days.items()):
        expected = rows * median(rates[-_USUAL_DAYS:]) if rates else 0
        if expected >= _FEWEST_EXPECTED_MATCHES and matched < _COLLAPSE * expected:
            yield day
        elif rows:
            rates.append(matched / rows)

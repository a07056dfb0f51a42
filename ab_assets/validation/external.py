"""External validation: the merged scorecard against a global copy of the same telemetry."""

from dataclasses import replace
from datetime import date
from pathlib import Path

from ab_assets.errors import InputError, NotReadyError
from ab_assets.host import Host
from ab_assets.scorecard.card import Card
from ab_assets.scorecard.findings import (
    Finding,
    Sides,
    Tolerances,
    Validation,
    count_findings,
    decision_findings,
    size_of,
    total_findings,
    value_findings,
)
from ab_assets.scorecard.history import History, Past
from ab_assets.scorecard.merge import Merge
from ab_assets.validation.global_copy import GlobalCopy, open_copy


def verify_external(host: Host, name: str, folder: Path, column: str, tolerances: Tolerances) -> Validation:
    experiment = host.experiment(name)
    if not host.config.assignments:
        raise InputError("Reading a global copy needs `assignments` and each metric's measure in `ab.yaml`. Add them.")
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Give --against one that is laid out like a region's `data`.")
    state = Merge(host).states[name]
    if not state.current:
        raise NotReadyError(f"`{name}` has no up-to-date global scorecard. Run `ab-assets run` first.")
    with open_copy(host, name, folder, column) as copy:
        # A copy that lags would pass for regions with too many units.
        through = copy.complete_through()
        day = max((day for day in state.current if through and day <= through), default=None)
        if day is None:
            raise NotReadyError(f"The copy in {folder} has no complete day on which `{name}` is merged.")
        cards = {own: Card.from_dict(state.store.read(own)["scorecard"]) for own in state.current}
        # The copy is read for one day, so it takes the merge's earlier looks as its own.
        findings = _findings(cards[day], History(experiment, cards.get).before(day), copy, day, tolerances)
    lag = f" The copy is complete only through {through}" if day < max(state.current) else ""
    checked = f"the scorecard of {day} against {folder}, whole and for {', '.join(experiment.regions)}"
    return Validation(f"{checked}.{lag}" if lag else checked, findings)


def _findings(merged: Card, past: Past, copy: GlobalCopy, day: date, tolerances: Tolerances) -> list[Finding]:
    known, regions = copy.host.config.regions, copy.host.experiment(copy.experiment).regions
    sides = Sides(
        {region: _regional(merged, region) for region in regions},
        {region: copy.scorecard(day, [region], among=True) for region in regions},
        frozenset(region for region in regions if known[region].summaries),
    )
    # A region too small to report is left out on both sides.
    left_out = [name for name in known if name not in regions or not any(sides.sizes(name))]
    whole = copy.scorecard(day, left_out, among=False, past=past)
    untagged = size_of(copy.scorecard(day, list(known), among=False))
    if untagged and not any(map(size_of, sides.copy.values())):
        raise InputError(f"`{copy.column}` in the copy holds none of {', '.join(regions)}. Check --region-column.")

    def shared() -> dict[str, tuple[int, int]]:
        sizes = {region: size_of(card) for region, card in sides.copy.items() if region not in left_out}
        rest = {region: size_of(copy.scorecard(day, [*left_out, region], among=False)) for region in sizes}
        return {region: (size + rest[region] - size_of(whole), size) for region, size in sizes.items()}

    findings = list(count_findings(sides, untagged, tolerances.counts))
    if not any(finding.kind in ("lost", "overlap") for finding in findings):
        findings += total_findings(size_of(merged), size_of(whole), shared, tolerances.counts)
    return [*findings, *value_findings(sides, tolerances), *decision_findings(merged, whole, sides, tolerances)]


def _regional(merged: Card, region: str) -> Card:
    """A region's side of the global scorecard, which has all that is needed after its distributions have expired."""
    if region not in merged.regions:
        return replace(merged, units={}, results=[])
    if not merged.by_region:
        return merged
    place = [own.region for own in merged.by_region].index(region)
    results = [replace(result, **result.by_region[place].figures()) for result in merged.whole]
    return replace(merged, units=merged.by_region[place].units, results=results)

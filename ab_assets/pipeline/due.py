"""What is due. `run` and the sensors both ask this, and asking writes nothing."""

from ab_assets.errors import InputError
from ab_assets.fingerprints import fingerprint
from ab_assets.pipeline.alerts import alerts_due
from ab_assets.pipeline.graph import ALERTS, PAGES, POSTERIORS, RESULTS, SCORECARD, AssetPath, raw_assets
from ab_assets.pipeline.outputs import pages_of, results_of
from ab_assets.pipeline.regional_scorecards import unscored
from ab_assets.pipeline.sides import Bounds, Sides
from ab_assets.regional.region import Region
from ab_assets.scorecard.merge import Merge
from ab_assets.scorecard.standings import standings_of
from ab_assets.scorecard.store import ScorecardStore

Reasons = dict[AssetPath, object]  # anything false where the asset is up to date


def due(sides: Sides) -> dict[AssetPath, str]:
    """The first assets that have work to do; what is made from them follows.

    Each comes with a fingerprint that stays the same for as long as the same work is due for the same reason.
    """
    reasons: Reasons = {}
    for region in sides.regions.values():
        reasons |= _in_region(region, sides.bounds)
    if sides.merge:
        reasons |= _in_merge(sides.merge, sides.bounds)
    return {path: fingerprint(reason) for path, reason in reasons.items() if reason}


def _in_region(region: Region, bounds: Bounds) -> Reasons:
    unread: object
    try:
        if not region.present:
            return {}
        if not (unread := region.changes()):
            return _unmade(region, bounds)
    except (InputError, OSError) as error:  # reading meets it too, and reports it
        unread = str(error)
    # All tables, since another may have changed by the time that the run begins.
    return dict.fromkeys(raw_assets(region.host, region.name) or [(region.name, "statistics")], unread)


def _unmade(region: Region, bounds: Bounds) -> Reasons:
    statistics, distributions, scorecards = [], [], []
    for name in bounds.experiments(region.sound):
        state = region.states[name]
        if days := bounds.needed([*state.stale, *region.unexported(name, "statistics")]):
            statistics.append((name, [state.versions[day] for day in days]))
        if days := bounds.needed(region.unexported(name, "distributions")):
            distributions.append((name, [state.versions[day] for day in days]))
        lost = set(ScorecardStore(region.store, name).days()) - state.versions.keys()
        if days := [*bounds.days(unscored(region, name)), *sorted(lost)]:
            analysis = region.experiments[name].analysis_fingerprint
            scorecards.append((name, analysis, [(day, state.versions.get(day)) for day in days]))
    return {
        (region.name, "statistics"): statistics or region.unpublished(),
        (region.name, "distributions"): distributions,
        (region.name, "scorecard"): scorecards,
    }


def _in_merge(merge: Merge, bounds: Bounds) -> Reasons:
    states = [merge.states[name] for name in bounds.experiments(merge.states)]
    mergeable = [[s.versions[day] for day in s.stale] for s in states if bounds.days(s.stale) and merge.can_merge(s)]
    standings = standings_of(merge)
    reasons: Reasons = {ALERTS: alerts_due(merge, standings)}
    if unmerged := mergeable or merge.untidy():
        return reasons | {SCORECARD: unmerged}
    return reasons | {
        POSTERIORS: [state.versions[day] for state in states for day in bounds.days(state.unfitted)],
        PAGES: pages_of(merge.host, standings).outdated(),
        RESULTS: results_of(merge.host, standings).outdated(),
    }

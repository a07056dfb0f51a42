"""How each asset stands on each day, by the stores and the exchange. Dagster's colours are made to agree with it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Literal, NamedTuple

from ab_assets.config.calendar import now
from ab_assets.fingerprints import fingerprint
from ab_assets.pipeline.alerts import alerts_version, undelivered
from ab_assets.pipeline.graph import ALERTS, PAGES, POSTERIORS, RESULTS, SCORECARD, AssetPath, raw_assets
from ab_assets.pipeline.holdings import Holding, holding_of
from ab_assets.pipeline.outputs import pages_of, results_of
from ab_assets.pipeline.sides import Sides
from ab_assets.regional.region import Region
from ab_assets.scorecard.health import CHECKS
from ab_assets.scorecard.merge import Merge
from ab_assets.scorecard.merge_state import MergeState
from ab_assets.scorecard.standing import Standing
from ab_assets.scorecard.standings import standings_of
from ab_assets.scorecard.store import ScorecardStore
from ab_assets.scorecard.waits import Progress

State = Literal[
    "failed",  # red: it is overdue, or something needs mending
    "made",  # green
    "due",  # any colour, while work on it is under way
    "absent",  # not green: it lacks for a reason that another asset shows in red
]
_PRECEDENCE: tuple[State, ...] = ("failed", "made", "due", "absent")
Check = tuple[AssetPath, str]


class Mark(NamedTuple):
    """One asset on one day. A day without one is not due, and has no colour."""

    state: State
    version: str | None = None  # of what is stored for the day
    reason: str = ""  # why it is not made


Marks = dict[date | None, Mark]  # an asset without days has the one key None
Found = Iterator[tuple[AssetPath, date | None, Mark]]


@dataclass
class Picture:
    """An asset that is not in `marks` cannot be judged from here."""

    marks: dict[AssetPath, Marks] = field(default_factory=dict)
    checks: dict[Check, list[str]] = field(default_factory=dict)  # the faults that each finds

    @property
    def assets(self) -> list[AssetPath]:
        return list(dict.fromkeys([*self.marks, *(path for path, _ in self.checks)]))

    def version(self, path: AssetPath) -> str:
        """Changes with anything that Dagster should show of the asset."""
        marks = {str(day): list(mark) for day, mark in self.marks.get(path, {}).items()}
        return fingerprint(marks, {name: faults for (of, name), faults in self.checks.items() if of == path})

    def lacks_days(self, path: AssetPath) -> bool:
        return any(mark.state in ("failed", "absent") for mark in self.marks.get(path, {}).values())

    def add(self, assets: Sequence[AssetPath], found: Found) -> None:
        """Experiments share the assets, so a day has a mark from each. One that fails turns the day red."""
        listed: dict[tuple[AssetPath, date | None], list[Mark]] = defaultdict(list)
        for path, day, mark in found:
            listed[path, day].append(mark)
        self.marks |= {path: {} for path in assets}
        for (path, day), marks in listed.items():
            state = min((mark.state for mark in marks), key=_PRECEDENCE.index)
            versions = sorted({mark.version for mark in marks if mark.version})
            reasons = dict.fromkeys(mark.reason for mark in marks if mark.state == state)
            self.marks[path][day] = Mark(state, fingerprint(versions) if versions else None, "\n".join(reasons))


def picture_of(sides: Sides) -> Picture:
    picture, host = Picture(), sides.host
    for name in sides.regions:
        holding, raw = holding_of(sides, name), raw_assets(host, name)
        picture.checks[(name, "statistics"), "all_experiments"] = holding.problems
        picture.add([(name, "arrival")], _arrivals(name, holding))
        if region := holding.at_hand:
            picture.add(raw, _tables(region, holding))
            picture.add(
                [(name, part) for part in ("statistics", "distributions", "scorecard")], _parcels(region, holding)
            )
        elif holding.problems and sides.regions[name].present:  # its store or its folder cannot be opened
            mark = Mark("failed", None, "\n".join(holding.problems))
            days = {day for each in holding.progress.values() for day in (*each.days, *each.overdue)}
            picture.add(raw, ((path, day, mark) for path in raw for day in days))
    if merge := sides.merge:
        standings = standings_of(merge)
        picture.add([SCORECARD, POSTERIORS], (found for each in standings.values() for found in _merged(merge, each)))
        picture.checks |= _global_checks(merge, standings)
        for path, output in ((PAGES, pages_of(host, standings)), (RESULTS, results_of(host, standings))):
            picture.marks[path] = {None: Mark("due") if output.outdated() else Mark("made", output.version)}
        if host.config.notify:
            failure = undelivered(host)
            picture.marks[ALERTS] = {
                None: Mark("failed", None, failure) if failure else Mark("made", alerts_version(host))
            }
    return picture


def _why_late(progress: Progress) -> str:
    return "\n".join(wait.text for wait in progress.waits)


def _arrivals(name: str, holding: Holding) -> Found:
    overdue = set()
    for progress in holding.progress.values():
        mark = Mark("failed", None, _why_late(progress))
        overdue.update(progress.overdue)
        yield from (((name, "arrival"), day, mark) for day in progress.overdue)
    for day in {day for progress in holding.progress.values() for day in progress.days} - overdue:
        yield (name, "arrival"), day, Mark("made", f"{day} {holding.arrivals.get(str(day))}")


def _tables(region: Region, holding: Holding) -> Found:
    tables = region.table_states()
    for path in raw_assets(region.host, region.name):
        table = tables[path[-1]]
        users = [each for each in holding.progress.values() if path[-1] in each.experiment.tables]
        today = users[0].experiment.calendar.day_of(now())
        days = {day for day in table.versions if day and day <= today and any(u.experiment.covers(day) for u in users)}
        days.update(day for each in users for day in each.days)
        overdue = {day: each for each in users for day in each.overdue if day not in days}
        every, red = {*days, *overdue}, set[date]()
        if table.problems:  # a file that cannot be read could hold any day
            red = every.intersection(table.held) or every or {users[0].experiment.spec.start}
        for day in every | red:
            if day in red:
                yield path, day, Mark("failed", None, "\n".join(table.problems))
            elif day in overdue:
                yield path, day, Mark("absent", None, _why_late(overdue[day]))
            else:
                yield path, day, Mark("made", f"{day} {table.versions.get(day)} {table.versions.get(None)}")


def _parcels(region: Region, holding: Holding) -> Found:
    statistics, distributions, scorecard = (
        (region.name, part) for part in ("statistics", "distributions", "scorecard")
    )
    unmade = f"The statistics of `{region.name}` are yet to be materialised for this day."
    for name, state in region.states.items():
        current, records, reason = set(state.current), state.outbox.records, "\n".join(state.problems) or unmade
        scored = ScorecardStore(region.store, name).index()
        days = {*state.versions, *(() if name in region.sound else records)}  # what is stored stays while it is held up
        for day in days:
            if day in current:
                made = Mark("made", records[day].id)
                yield from ((statistics, day, made), (distributions, day, made))
            else:
                yield statistics, day, Mark("failed" if state.problems else "due", None, reason)
                yield distributions, day, Mark("due", None, reason)
            version = scored[day]["version"] if day in scored else None
            yield scorecard, day, Mark("made" if version and day in current else "due", version, reason)
        absent = Mark("absent", None, _why_late(holding.progress[name]))
        for day in set(holding.progress[name].overdue) - days:
            yield from ((path, day, absent) for path in (statistics, distributions, scorecard))


def _merged(merge: Merge, standing: Standing) -> Found:
    state = merge.states.get(standing.name)
    if state is None or state.decided:
        for day, version in standing.versions.items():
            yield from ((path, day, Mark("made", version)) for path in (SCORECARD, POSTERIORS))
        return
    progress = [Progress.announced(state.experiment, r, merge.manifests[r]) for r in state.experiment.regions]
    shared = set.intersection(*(set(filter(state.experiment.covers, each.days)) for each in progress))
    for day in shared | standing.versions.keys():
        stored = state.index[day]["version"] if day in standing.versions else None
        if state.is_current(day):
            yield from ((SCORECARD, day, Mark("made", stored)), (POSTERIORS, day, _posteriors(state, day)))
        else:
            reason = _why_unmerged(merge, standing, day)
            yield from ((SCORECARD, day, Mark("due", stored, reason)), (POSTERIORS, day, Mark("due", None, reason)))
    overdue = {day: _why_late(each) for each in progress for day in each.overdue}
    if faults := "\n".join(wait.text for wait in standing.waits if wait.kind == "stopped"):
        overdue |= dict.fromkeys(
            shared - standing.versions.keys() - set(() if state.problems else state.versions), faults
        )
    for day, reason in overdue.items():
        yield from ((SCORECARD, day, Mark("failed", None, reason)), (POSTERIORS, day, Mark("absent", None, reason)))


def _why_unmerged(merge: Merge, standing: Standing, day: date) -> str:
    if own := [wait.text for wait in standing.waits if wait.kind == "stopped" or wait.region is None]:
        return "\n".join(own)
    listings = {
        r: merge.manifests[r].experiments.get(standing.name) for r in merge.states[standing.name].experiment.regions
    }
    if lacking := [region for region, listing in listings.items() if not listing or not listing.parcels.get(day)]:
        return f"{standing.name}: waiting for {day} from {', '.join(lacking)}."
    return f"{standing.name}: {day} is yet to be merged, which needs the regions' parcels of every day up to it."


def _posteriors(state: MergeState, day: date) -> Mark:
    fitted = state.fitted(day)
    if fitted and fitted["summary"]["failure"]:
        return Mark("failed", None, state.sampler_failure or "")
    if fitted or not state.index[day].get("posteriors"):
        return Mark("made", state.versions[day])
    return Mark("due", None, f"{state.experiment.name}: the posteriors of {day} are yet to be fitted.")


def _global_checks(merge: Merge, standings: dict[str, Standing]) -> dict[Check, list[str]]:
    """They look at the newest scorecard of each experiment that is not decided."""
    checks: dict[Check, list[str]] = {(SCORECARD, name): [] for name in CHECKS} | {(POSTERIORS, "sound"): []}
    held_up = [*merge.host.faults.values()]
    for name, standing in standings.items():
        held_up += [wait.text for wait in standing.waits if wait.kind != "pending"]
        if standing.summary and not standing.decision and name in merge.states:
            for check, message in standing.summary.failed_checks.items():
                checks[SCORECARD, check].append(f"{name}: {message}")
            if fitted := merge.states[name].fitted(max(standing.versions)):
                checks[POSTERIORS, "sound"] += [f"{name}, {text}" for text in fitted["summary"]["unsound"]]
    return checks | {(SCORECARD, "all_experiments"): list(dict.fromkeys(held_up))}

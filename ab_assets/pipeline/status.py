"""Who has which day, who is late, and what is merged. It takes no lock and writes nothing."""

from datetime import date
from typing import NamedTuple

from ab_assets.boundary.exchange import Exchange
from ab_assets.config.calendar import now
from ab_assets.config.loader import fault_text
from ab_assets.host import Host
from ab_assets.pipeline.alerts import undelivered
from ab_assets.pipeline.holdings import Holding, holding_of
from ab_assets.pipeline.sides import Sides
from ab_assets.report.status import ExperimentStatus, RegionStatus, Status
from ab_assets.scorecard.merge import Merge
from ab_assets.scorecard.standing import Standing
from ab_assets.scorecard.standings import standings_of
from ab_assets.scorecard.waits import day_after

_HOUR = 3600 * 10**6


class Findings(NamedTuple):
    """What a run or a sensor has to say once nothing more is due."""

    notices: list[str]  # what it waits for, or cannot mend from here
    problems: list[str]  # what needs mending here


def status_of(sides: Sides, *, look: bool = False) -> Status:
    """With `look`, files that no run has read yet count too."""
    host = sides.host
    holdings = {name: holding_of(sides, name, look=look) for name in host.config.regions}
    if sides.merge:
        experiments = {name: _merged(sides.merge, each, holdings) for name, each in standings_of(sides.merge).items()}
    else:
        experiments = {name: _receipted(host, name, holdings) for name in [*host.experiments, *host.faulty_experiments]}
    others = [fault for key, fault in host.faults.items() if key[0] != "experiments"]
    return Status(
        regions={name: _region(each) for name, each in holdings.items() if sides.merge or name in sides.regions},
        experiments=experiments,
        problems=[*dict.fromkeys(others), *filter(None, [undelivered(host) if sides.merge else None])],
    )


def findings_of(sides: Sides) -> Findings:
    host, bounds = sides.host, sides.bounds
    notices, problems, stopped = [], [*fault_text(host.faults).splitlines(), *sides.errors.values()], set[str]()
    for name in host.config.regions if sides.merge else sides.regions:
        holding = holding_of(sides, name)
        notices += holding.waiting
        if name not in sides.regions:
            notices += [f"{name}: {problem}" for problem in holding.problems]
        elif not holding.at_hand:
            problems += [f"{name}: {problem}" for problem in holding.problems if sides.regions[name].present]
        else:
            held = {each: holding.at_hand.states[each].problems for each in bounds.experiments(holding.progress)}
            problems += [problem for each in held for problem in held[each] + holding.at_hand.states[each].faults]
            stopped |= {each for each, its_problems in held.items() if its_problems}
    if merge := sides.merge:
        for name in bounds.experiments(merge.states):
            state = merge.states[name]
            if name not in stopped:  # what a region that is held up leaves the merge to complain of adds nothing
                problems += state.problems
            notices += filter(None, [merge.awaited_parcel(state), state.sampler_failure])
        notices += filter(None, [undelivered(host)])
    return Findings(list(dict.fromkeys(notices)), list(dict.fromkeys(problems)))


def _region(holding: Holding) -> RegionStatus:
    overdue = [(days[0], each.due_at(days[0])) for each in holding.progress.values() if (days := each.overdue)]
    day, due_at = min(overdue, default=(None, 0))
    return RegionStatus(
        complete_through=holding.through,
        late=bool(overdue),
        missing_day=str(day) if day else None,
        hours_overdue=round((now() - due_at) / _HOUR, 1) if overdue else None,
        waiting=holding.waiting,
        problems=holding.problems,
    )


def _experiment(host: Host, name: str, merged: list[date], holdings: dict[str, Holding]) -> ExperimentStatus:
    experiment = host.experiments.get(name)
    day = experiment and day_after(experiment, merged)
    progress = [holding.progress[name] for holding in holdings.values() if name in holding.progress]
    return ExperimentStatus(
        merged_through=str(max(merged)) if merged else None,
        waiting_for=[each.region for each in progress if day and day not in each.days and not each.decided],
        verdict=None,
        winner=None,
        decision=None,
        problems=list(filter(None, [host.faulty_experiments.get(name)])),
        notes=[],
    )


def _receipted(host: Host, name: str, holdings: dict[str, Holding]) -> ExperimentStatus:
    """A region's host knows of the merge only what it says in the exchange."""
    return _experiment(host, name, list(map(date.fromisoformat, Exchange.of(host.layout).receipts(name))), holdings)


def _merged(merge: Merge, standing: Standing, holdings: dict[str, Holding]) -> ExperimentStatus:
    status = _experiment(merge.host, standing.name, list(standing.versions), holdings)
    own, state = [wait for wait in standing.waits if wait.region is None], merge.states.get(standing.name)
    status["problems"] = [wait.text for wait in own if wait.kind == "stopped"]
    status["notes"] = [wait.text for wait in own if wait.kind != "stopped"]
    if summary := standing.summary:
        status["verdict"], status["winner"] = summary.verdict, summary.winner
        status["notes"] += filter(None, [summary.revision, state.sampler_failure if state else None])
    status["decision"] = standing.decision.choice if standing.decision else None
    return status

"""The facts around a scorecard's verdict, in words: its days, arms, regions, health checks and sources."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

from ab_assets import figures
from ab_assets.documents import Document
from ab_assets.report.text import joined
from ab_assets.report.view import View
from ab_assets.scorecard.card import Card, RegionVerdict
from ab_assets.scorecard.health import CHECKS


@dataclass(frozen=True)
class Arm:
    name: str
    units: str
    split: str
    verdict: str  # with `reason`, only where there are several treatments to tell apart
    reason: str


@dataclass(frozen=True)
class Region:
    name: str
    units: str
    split: str  # its arms' shares, where the sample ratio fails
    off: bool  # whether it is one of the regions in which that fails
    arrival: str
    timing: str
    late: bool
    alone: str  # the verdict that it would have had by itself


@dataclass(frozen=True)
class Check:
    name: str
    state: str  # ok, warning or failed
    finding: str
    figure: str


def progress(card: Card) -> str:
    start = date.fromisoformat(card.start)
    day = (date.fromisoformat(card.day) - start).days + 1
    return f"day {day} of {(date.fromisoformat(card.end) - start).days + 1}" if card.end else f"day {day}"


def subtitle(view: View) -> str:
    card = view.card
    scope = "Global scorecard" if view.is_global else f"Region {card.scope} alone"
    days = card.day if card.day == card.start else f"{card.start} to {card.day}"
    return f"{scope} · {days} · {progress(card)}"


def arms(view: View) -> list[Arm]:
    card, listed = view.card, []
    shares, planned = _shares(card.units), _planned_shares(view)
    for name, units in card.units.items():
        counted = figures.count(units, "unit")
        if card.assigned:
            counted = f"{units:,} entered of {card.assigned[name]:,} assigned"
        split = shares[name] + (f", planned {planned[name]}" if planned else "")
        own = card.arms.get(name) if view.has_many_arms and view.trusted else None
        listed.append(Arm(name, counted, split, own.verdict if own else "", own.reason if own else ""))
    return listed


def _planned_shares(view: View) -> dict[str, str]:
    """Over all phases. Empty where that is not known."""
    planned = view.card.health.get("sample_ratio", {}).get("planned")
    if planned and any(planned.values()):
        return _shares(planned)
    return {} if "phases" in view.sources.design else _shares(view.card.weights)


def _shares(amounts: Mapping[str, float]) -> dict[str, str]:
    total = sum(amounts.values()) or 1
    return {name: f"{amount / total:.1%}" for name, amount in amounts.items()}


def phases(view: View) -> list[str]:
    """Each planned split with its units, in the order of the arms."""
    return [
        f"Planned {' / '.join(_shares(phase.shares).values())}: "
        f"{' / '.join(f'{units:,}' for units in phase.units.values())} units"
        for phase in view.card.phases
    ]


def regions(view: View) -> list[Region]:
    card, listed = view.card, []
    alone, ratio = {own.region: own for own in card.by_region}, card.health["sample_ratio"]
    for name in dict.fromkeys([*card.regions, *card.health["withheld"]["regions"]]):
        own = alone.get(name)
        units = f"{sum((own or card).units.values()):,}" if name in card.regions else "left out"
        split = " / ".join(_shares(own.units).values()) if own and not ratio["ok"] else ""
        listed.append(Region(name, units, split, name in ratio["regions"], *_arrival(view, name), _alone(view, own)))
    return listed


def _alone(view: View, own: RegionVerdict | None) -> str:
    if own is None:
        return ""
    if not view.trusted:  # a region's `ship` would invite what the verdict forbids
        return "unhealthy" if own.verdict == "unhealthy" else "healthy"
    return joined(" ", own.verdict, view.has_many_arms and own.winner, own.differs and "(differs)")


def _arrival(view: View, region: str) -> tuple[str, str, bool]:
    """A region that is awaited is not called on time for the last day that it did send."""
    if wait := next((wait for wait in view.delays if wait.region == region), None):
        return (f"{wait.day} is overdue" if wait.kind == "late" else "held up"), "", True
    source = next((source for source in view.sources.regions if source.region == region), None)
    if source is None or source.delay_hours is None:
        return figures.MISSING, "", False
    overdue = source.delay_hours - source.due_hours
    state = f"{figures.duration(overdue)} late" if overdue > 0 else "on time"
    return state, f"(took {figures.duration(source.delay_hours)})", overdue > 0


def checks(view: View) -> list[Check]:
    """What is wrong comes first."""
    listed = [
        Check(
            name.replace("_", " ").capitalize(),
            "ok" if check["ok"] else "warning" if name == "withheld" else "failed",
            CHECKS[name] if check["ok"] else f"{check['message']}.",
            _figure(check),
        )
        for name, check in view.card.health.items()
    ]
    if view.delays:
        listed.insert(0, Check("Freshness", "warning", f"These checks cover only the days to {view.card.day}.", ""))
    return sorted(listed, key=lambda check: check.state == "ok")


def _figure(check: Document) -> str:
    if tests := [p for key in ("p", "p_assigned") if (p := check.get(key)) is not None]:
        return figures.p_clause(min(tests))
    if rates := check.get("match_rates", {}) | check.get("lookup_rates", {}):
        return ", ".join(f"{rate:.0%} of {table}" for table, rate in rates.items() if rate is not None)
    return f"{check['count']:,} found" if check.get("count") else ""


def provenance(view: View) -> str:
    sources = view.sources
    return (
        f"Made on {figures.moment(sources.made_at)} from the summary statistics of "
        f"{figures.count(len(sources.regions), 'region')}. Days begin at midnight, {sources.timezone}."
    )

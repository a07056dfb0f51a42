"""The head of a scorecard in words: the verdict, the arms, the regions and the health checks."""

from dataclasses import dataclass
from datetime import UTC, date, datetime

from ab_assets import figures
from ab_assets.config.models import GLOBAL
from ab_assets.documents import Document
from ab_assets.scorecard.health import CHECKS

SIGNS = {"ship": "✓", "stop": "✗", "wait": "…", "inconclusive": "=", "unhealthy": "!"}


@dataclass(frozen=True)
class Arm:
    name: str
    units: str
    split: str


@dataclass(frozen=True)
class Region:
    name: str
    units: str
    arrival: str
    timing: str
    late: bool
    alone: str  # the verdict that it would have had by itself
    differs: bool


@dataclass(frozen=True)
class Check:
    name: str
    state: str  # ok, warning or failed
    finding: str
    figure: str


def progress(card: Document) -> str:
    start = date.fromisoformat(card["start"])
    day = (date.fromisoformat(card["day"]) - start).days + 1
    return f"day {day} of {(date.fromisoformat(card['end']) - start).days + 1}" if card["end"] else f"day {day}"


def subtitle(card: Document) -> str:
    scope = "Global scorecard" if card["scope"] == GLOBAL else f"Region {card['scope']} alone"
    days = card["day"] if card["day"] == card["start"] else f"{card['start']} to {card['day']}"
    return f"{scope} · {days} · {progress(card)}"


def caution(card: Document) -> str | None:
    if card["verdict"] == "unhealthy":
        return "The figures below are for finding the fault. Do not decide on them."
    if card["scope"] != GLOBAL:
        return "This is one region's view. Decide on the global scorecard."
    return None


def arms(card: Document) -> list[Arm]:
    total, weight = sum(card["units"].values()), sum(card["weights"].values())
    return [
        Arm(
            name,
            figures.count(units, "unit"),
            f"{units / (total or 1):.1%}, planned {card['weights'][name] / weight:.1%}",
        )
        for name, units in card["units"].items()
    ]


def regions(card: Document, sources: Document | None = None) -> list[Region]:
    """Without `sources`, arrivals are unknown."""
    arrivals = {source["region"]: source for source in (sources or {}).get("regions", ())}
    alone = {own["region"]: own for own in card.get("by_region", ())}
    listed = []
    for name in dict.fromkeys([*card["regions"], *card["health"]["withheld"]["regions"]]):
        own = alone.get(name, {})
        units = f"{sum((own or card)['units'].values()):,}" if name in card["regions"] else "left out"
        listed.append(
            Region(name, units, *_arrival(arrivals.get(name, {})), own.get("verdict", ""), own.get("differs", False))
        )
    return listed


def _arrival(source: Document) -> tuple[str, str, bool]:
    delay = source.get("delay_hours")
    if delay is None:
        return figures.MISSING, "", False
    overdue = delay - source["due_hours"]
    state = f"{figures.duration(overdue)} late" if overdue > 0 else "on time"
    return state, f"(took {figures.duration(delay)})", overdue > 0


def checks(card: Document) -> list[Check]:
    """What is wrong comes first."""
    listed = [
        Check(
            name.replace("_", " ").capitalize(),
            "ok" if check["ok"] else "warning" if name == "withheld" else "failed",
            CHECKS[name] if check["ok"] else f"{check['message']}.",
            _figure(check),
        )
        for name, check in card["health"].items()
    ]
    return sorted(listed, key=lambda check: check.state == "ok")


def _figure(check: Document) -> str:
    if check.get("p") is not None:
        return figures.p_clause(check["p"])
    return f"{check['count']:,} found" if check.get("count") else ""


def provenance(sources: Document) -> str:
    made = datetime.fromisoformat(sources["made_at"]).astimezone(UTC)
    return (
        f"Made on {made:%Y-%m-%d at %H:%M} UTC from the summary statistics of "
        f"{figures.count(len(sources['regions']), 'region')}. Days begin at midnight, {sources['timezone']}."
    )

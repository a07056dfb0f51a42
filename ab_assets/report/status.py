"""What `status` says: its JSON, and its text."""

from typing import TypedDict

from ab_assets.figures import duration
from ab_assets.report.text import aligned, printable


class RegionStatus(TypedDict):
    complete_through: str | None
    late: bool
    missing_day: str | None
    hours_overdue: float | None
    waiting: list[str]  # why it is late, with the mends: a thin day, or files that have not come
    problems: list[str]  # held days, and files or definitions that need mending


class ExperimentStatus(TypedDict):
    merged_through: str | None
    waiting_for: list[str]  # the regions that lack the next day
    verdict: str | None  # of the newest global scorecard, where this host has it
    winner: str | None  # the arm to ship, where there are several treatments
    decision: str | None
    problems: list[str]  # other than its regions'
    notes: list[str]  # a verdict that has changed, a parcel on its way, posteriors that could not be fitted


class Status(TypedDict):
    regions: dict[str, RegionStatus]
    experiments: dict[str, ExperimentStatus]
    problems: list[str]  # of the workspace as a whole


def status_text(status: Status) -> str:
    regions = [
        {"region": name, "complete through": region["complete_through"] or "-", "state": _state(region)}
        for name, region in status["regions"].items()
    ]
    experiments = [
        {
            "experiment": name,
            "merged through": each["merged_through"] or "-",
            "waiting for": ", ".join(each["waiting_for"]) or "-",
            "verdict": verdict_text(each) or "-",
        }
        for name, each in status["experiments"].items()
    ]
    lines = [
        *(f"{name}: {text}" for name, each in status["regions"].items() for text in each["problems"] + each["waiting"]),
        *(f"{name}: {text}" for name, e in status["experiments"].items() for text in e["problems"] + e["notes"]),
        *status["problems"],
    ]
    return "\n\n".join([*(aligned(rows) for rows in (regions, experiments) if rows), *map(printable, lines)])


def verdict_text(experiment: ExperimentStatus) -> str:
    decided = experiment["decision"] and f"(decided: {experiment['decision']})"
    return " ".join(filter(None, [experiment["verdict"], experiment["winner"], decided]))


def _state(region: RegionStatus) -> str:
    late = region["late"] and f"late: {region['missing_day']} is {duration(region['hours_overdue'] or 0)} overdue"
    return ", ".join(filter(None, ["needs mending" if region["problems"] else None, late or None])) or "on time"

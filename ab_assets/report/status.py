"""`status` as text."""

from ab_assets.documents import Document
from ab_assets.report.figures import duration
from ab_assets.report.text import aligned, printable


def status_text(status: Document) -> str:
    regions = [
        {"region": name, "complete through": region["complete_through"] or "-", "state": _state(region)}
        for name, region in status["regions"].items()
    ]
    experiments = [
        {
            "experiment": name,
            "merged through": e["merged_through"] or "-",
            "waiting for": ", ".join(e["waiting_for"]) or "-",
        }
        for name, e in status["experiments"].items()
    ]
    problems = [
        f"{name}: {printable(text)}" for name, region in status["regions"].items() for text in region["problems"]
    ]
    return "\n\n".join([*(aligned(rows) for rows in (regions, experiments) if rows), *problems])


def _state(region: Document) -> str:
    if region["late"]:
        return f"late: {region['missing_day']} is {duration(region['hours_overdue'])} overdue"
    return "needs mending" if region["problems"] else "on time"

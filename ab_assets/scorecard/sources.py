"""Where a scorecard's numbers came from. Kept beside it, so that the same rows always give the same scorecard."""

from datetime import date, timedelta

from ab_assets.config.calendar import now, timestamp
from ab_assets.documents import Document
from ab_assets.metrics.experiment import Experiment

_HOUR = timedelta(hours=1)
_LONGEST_DELAY = timedelta(days=30)  # a file written later than this is a copy of old data, not a late delivery


def sources_of(experiment: Experiment, day: date, parcels: dict[str, tuple[str, int | None]]) -> Document:
    """`parcels` holds each region's parcel id, and when its data arrived."""
    regions = []
    for region, (parcel_id, arrived) in parcels.items():
        due = experiment.config.regions[region].due / _HOUR
        delay = _delay_hours(experiment, day, arrived)
        regions.append({"region": region, "parcel": parcel_id, "delay_hours": delay, "due_hours": due})
    metrics = {
        name: {"fingerprint": metric.fingerprint, "definition": metric.description}
        for name, metric in experiment.metrics.items()
    }
    return {"made_at": timestamp(now()), "timezone": experiment.config.timezone, "regions": regions, "metrics": metrics}


def _delay_hours(experiment: Experiment, day: date, arrived: int | None) -> float | None:
    if arrived is None or not experiment.timed:
        return None
    delay = timedelta(microseconds=max(arrived - experiment.calendar.end_of(day), 0))
    return delay / _HOUR if delay <= _LONGEST_DELAY else None

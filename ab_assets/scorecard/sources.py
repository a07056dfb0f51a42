"""Where a scorecard's numbers came from. Kept beside it, so that the same rows always give the same scorecard."""

from datetime import date, timedelta

from ab_assets.config.calendar import now, timestamp
from ab_assets.documents import Document
from ab_assets.metrics.study import Study

_HOUR = timedelta(hours=1)


def sources_of(study: Study, day: date, parcels: dict[str, tuple[str, int | None]]) -> Document:
    """`parcels` holds each region's parcel id, and when its data arrived."""
    regions = []
    for region, (parcel_id, arrived) in parcels.items():
        known = arrived is not None and study.timed
        delay = timedelta(microseconds=max((arrived or 0) - study.calendar.end_of(day), 0)) / _HOUR if known else None
        due = study.config.regions[region].due / _HOUR
        regions.append({"region": region, "parcel": parcel_id, "delay_hours": delay, "due_hours": due})
    metrics = {
        name: {"fingerprint": metric.fingerprint, "definition": metric.description}
        for name, metric in study.metrics.items()
    }
    return {"made_at": timestamp(now()), "timezone": study.config.timezone, "regions": regions, "metrics": metrics}

"""Where a scorecard's numbers came from. Kept beside it, so that the same rows always give the same scorecard."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import date, datetime, timedelta

from ab_assets.config.calendar import now, timestamp
from ab_assets.config.experiments import PhaseConfig
from ab_assets.config.metrics import EventConfig
from ab_assets.config.models import ASSIGNMENTS
from ab_assets.documents import Document
from ab_assets.metrics.experiment import Experiment
from ab_assets.metrics.metric import Metric

_HOUR = timedelta(hours=1)
_LONGEST_DELAY = timedelta(days=30)  # a file written later than this is a copy of old data, not a late delivery


@dataclass(frozen=True)
class RegionSource:
    region: str
    parcel: str
    delay_hours: float | None  # from the day's end until its data arrived
    due_hours: float


@dataclass(frozen=True)
class MetricSource:
    fingerprint: str
    definition: str
    steps: Sequence[str] = ()  # a funnel's, in words


@dataclass(frozen=True)
class Sources:
    made_at: datetime
    timezone: str
    regions: list[RegionSource]
    metrics: dict[str, MetricSource]
    design: dict[str, str] = field(default_factory=dict)  # the keys that choose and split its units, in words

    @classmethod
    def from_dict(cls, stored: Document) -> Sources:
        return cls(
            datetime.fromisoformat(stored["made_at"]),
            stored["timezone"],
            [RegionSource(**own) for own in stored["regions"]],
            {name: MetricSource(**own) for name, own in stored["metrics"].items()},
            stored.get("design", {}),
        )


def sources_of(experiment: Experiment, day: date, parcels: dict[str, tuple[str, int | None]]) -> Document:
    """`Sources`, as they are stored. `parcels` holds each region's parcel id, and when its data arrived."""
    regions = [
        RegionSource(name, parcel, _delay_hours(experiment, day, arrived), experiment.config.regions[name].due / _HOUR)
        for name, (parcel, arrived) in parcels.items()
    ]
    return {
        "made_at": timestamp(now()),
        "timezone": experiment.config.timezone,
        "regions": list(map(asdict, regions)),
        "metrics": {name: _metric(metric) for name, metric in experiment.metrics.items()},
        "design": _design(experiment),
    }


def _delay_hours(experiment: Experiment, day: date, arrived: int | None) -> float | None:
    if arrived is None or not experiment.timed:
        return None
    delay = timedelta(microseconds=max(arrived - experiment.calendar.end_of(day), 0))
    return delay / _HOUR if delay <= _LONGEST_DELAY else None


def _metric(metric: Metric) -> Document:
    stored: Document = {"fingerprint": metric.fingerprint, "definition": metric.description}
    steps = [_event(step, metric.spec.source) for step in metric.spec.steps]
    return stored | {"steps": steps} if steps else stored


def _design(experiment: Experiment) -> dict[str, str]:
    spec = experiment.spec
    keys = {
        "unit": spec.unit,
        "where": spec.where,
        "trigger": spec.trigger and _event(spec.trigger),
        "enrol_until": spec.enrol_until,
        "phases": "; ".join(_phase(phase, experiment.variants) for phase in spec.phases),
    }
    return {key: str(value) for key, value in keys.items() if value}


def _event(event: EventConfig, source: str | None = None) -> str:
    return " where ".join(filter(None, [event.source or source or ASSIGNMENTS, event.where]))


def _phase(phase: PhaseConfig, variants: list[str]) -> str:
    split = "/".join(f"{phase.variants.get(variant, 0):g}" for variant in variants)
    since = phase.since.isoformat(" ", "minutes").removesuffix(" 00:00")
    return f"{split} from {since}" + (f" in {', '.join(phase.regions)}" if phase.regions else "")

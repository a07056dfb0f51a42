"""Where an experiment stands, beside its figures: what it waits for, and what was decided."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from ab_assets.metrics.experiment import Experiment
from ab_assets.scorecard.store import ScorecardStore, Summary

Choice = Literal["ship", "stop", "inconclusive"]
WaitKind = Literal[
    "late",  # a region lacks a day that is overdue, perhaps because a table is thin
    "stopped",  # a held day, a bad file, a parcel that the merge refuses, or a fault in the config
    "pending",  # nothing is wrong: the day is not due yet, or its parcels are on their way
]


@dataclass(frozen=True)
class Wait:
    """One reason that an experiment's scorecard does not move on."""

    kind: WaitKind
    region: str | None  # None where the fault is the merge's or the config's
    day: date | None  # the first day that it holds up, if that is known
    since: int | None  # when that day was or will be due, in microseconds since 1970
    text: str  # whole sentences: what is the matter, and the mend. They do not change with the clock


@dataclass(frozen=True)
class Decision:
    """What `ab-assets decide` recorded."""

    choice: Choice
    variant: str | None  # the arm that ships
    why: str
    at: str  # an ISO timestamp
    day: date  # of the scorecard that it froze


@dataclass(frozen=True)
class Labels:
    """What people wrote about an experiment. For a decided one, as it stood then."""

    owner: str | None = None
    hypothesis: str | None = None
    tags: tuple[str, ...] = ()
    descriptions: dict[str, str] = field(default_factory=dict)  # by metric


@dataclass(frozen=True)
class Standing:
    """All that pages, results and alerts are made from. It is known without opening a scorecard."""

    name: str
    experiment: Experiment | None  # None if its config has a fault, or if it was decided and then removed
    labels: Labels
    store: ScorecardStore  # the global scorecards
    versions: dict[date, str]  # the days stored whole, oldest first; each changes with its figures and posteriors
    waits: tuple[Wait, ...] = ()  # the gravest first; none once it has ended or is decided
    decision: Decision | None = None
    summary: Summary | None = None  # of its newest scorecard

    @property
    def newest(self) -> date | None:
        """The day of the scorecard that it stands on."""
        return self.decision.day if self.decision else max(self.versions, default=None)

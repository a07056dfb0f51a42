"""Sensors that ask what is due and launch it: one for each region, one for the merge, and one for alerts."""

import json
import time
import uuid
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import dagster as dg

from ab_assets.assets.colours import View
from ab_assets.assets.dead_runs import fail_dead_runs
from ab_assets.assets.partitions import asset_key, partition_span, safe_name
from ab_assets.assets.tags import NEW_ASSETS_TAG, SCOPE_TAG, Request
from ab_assets.config.models import GLOBAL
from ab_assets.errors import InputError
from ab_assets.fingerprints import fingerprint
from ab_assets.host import Host
from ab_assets.pipeline.due import due
from ab_assets.pipeline.graph import ALERTS, AssetPath, graph_of, with_descendants
from ab_assets.pipeline.marks import picture_of
from ab_assets.pipeline.sides import Sides
from ab_assets.pipeline.status import findings_of

_PAUSES = (0, 15, 300)  # seconds before each attempt at the same work; after the last, it waits for a change
_PAUSES_OF_ALERTS = (0, 10, 20, 40, 80, 160, 300)  # the last is repeated until the server answers
_PATIENCE = 3600  # seconds: a run may have died on another machine, and if it lives the store's lock keeps order
_MOST_SAID = 10


@dataclass
class _Cursor:
    attempts: dict[str, tuple[int, float]] = field(default_factory=dict)  # how many, and when the last was
    agreed: str | None = None  # the state of the stores and of Dagster when they were last found to agree


def sensors_of(host: Host, job: Any) -> list[dg.SensorDefinition]:
    graph, sensors = graph_of(host), []
    for scope in [*host.local_regions, *[GLOBAL] * host.merges]:
        text = "Merges each day once every region has it." if scope == GLOBAL else f"Keeps {scope} up to date."
        assets = [path for path in graph if path[0] == scope and path != ALERTS]
        sensors.append(_sensor(host, f"{safe_name(scope, host.config.regions)}_due", text, assets, job))
    if ALERTS in graph:
        sensors.append(_sensor(host, "global_alerts", "Sends alerts, and tries until they go through.", [ALERTS], job))
    return sensors


def _sensor(host: Host, name: str, text: str, assets: list[AssetPath], job: Any) -> dg.SensorDefinition:
    scope = assets[0][0]
    own_tag = name if assets == [ALERTS] else scope

    @dg.sensor(
        name=name, description=text, job=job, minimum_interval_seconds=5, default_status=dg.DefaultSensorStatus.RUNNING
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        origin = context.code_location_origin
        live = fail_dead_runs(context.instance, origin.location_name if origin else None)
        recent = [each.dagster_run for each in live if time.time() - each.update_timestamp.timestamp() < _PATIENCE]
        if any(run.tags.get(SCOPE_TAG) in (own_tag, scope, "*") for run in recent):
            return dg.SensorResult(skip_reason="A run is at work.")
        try:
            tick = _Tick(context, host, Sides.open(Host.load(host.path, host.scope), [scope]), assets)
            requests = [tick.run_request(request, own_tag) for request in tick.requests()]
            skip_reason = None if requests else tick.skip_reason()
        except (InputError, OSError) as error:
            raise dg.Failure(str(error)) from None
        return dg.SensorResult(requests, skip_reason, json.dumps(asdict(tick.cursor)))

    return sensor


class _Tick:
    """It reads the stores and writes nothing to them. `loaded` is the config that the definitions were built from."""

    def __init__(
        self, context: dg.SensorEvaluationContext, loaded: Host, sides: Sides, assets: list[AssetPath]
    ) -> None:
        self._instance, self._loaded, self._sides, self._assets = context.instance, loaded, sides, assets
        stored = json.loads(context.cursor or "{}")
        self._before = _Cursor(**stored) if "attempts" in stored else _Cursor()
        self.cursor = _Cursor()

    def requests(self) -> list[Request]:
        """Work comes first. While there is none to launch, Dagster's colours are brought into line."""
        scope, for_alerts = self._assets[0][0], self._assets == [ALERTS]
        if reasons := {path: why for path, why in due(self._sides).items() if (path == ALERTS) == for_alerts}:
            assets = [path for path in with_descendants(graph_of(self._sides.host), reasons) if path[0] == scope]
            if launched := self._allowed([Request(tuple(assets), fingerprint(sorted(reasons.items())))]):
                return launched
        return [] if reasons and for_alerts else self._allowed(self._corrections())

    def _corrections(self) -> list[Request]:
        picture = picture_of(self._sides)
        graph = graph_of(self._loaded)
        watched = {*self._assets, *(parent for path in self._assets for parent in graph[path])}
        records = self._instance.get_asset_records(list(map(asset_key, watched)))
        entries = [record.asset_entry for record in records]
        shown = sorted(str((e.last_run_id, e.last_materialization_storage_id, e.cached_status)) for e in entries)
        state = fingerprint([picture.version(path) for path in self._assets], shown)
        if state == self._before.agreed:
            self.cursor.agreed = state
            return []
        view = View(self._instance, self._sides.host)
        requests = view.requests(picture, self._assets)
        self.cursor.agreed = state if view.settled and not requests else None
        first, last = partition_span(self._loaded)  # until a reload, no run can be asked for days outside these
        return [
            r
            for r in requests
            if not r.red_days or (first <= r.red_days[0] and r.red_days[1] <= (last or r.red_days[1]))
        ]

    def _allowed(self, requests: Sequence[Request]) -> list[Request]:
        """Those whose turn it is: the same thing is tried only a few times, with pauses."""
        allowed = []
        for request in requests:
            count, last = self._before.attempts.get(request.key, (0, 0.0))
            pause: int | None
            if request.assets == (ALERTS,):
                pause = _PAUSES_OF_ALERTS[min(count, len(_PAUSES_OF_ALERTS) - 1)]
            else:
                pause = _PAUSES[count] if count < len(_PAUSES) else None
            if pause is not None and time.time() - last >= pause:
                count, last = count + 1, time.time()
                allowed.append(request)
            self.cursor.attempts[request.key] = count, last
        return allowed

    def run_request(self, request: Request, scope_tag: str) -> dg.RunRequest:
        new: Collection[AssetPath] = [path for path in request.assets if path not in self._assets]
        return dg.RunRequest(
            run_key=uuid.uuid4().hex,
            asset_selection=[asset_key(path) for path in request.assets if path in self._assets],
            tags={**request.tags, SCOPE_TAG: scope_tag} | ({NEW_ASSETS_TAG: json.dumps(new)} if new else {}),
        )

    def skip_reason(self) -> str:
        notices, problems = findings_of(self._sides)
        tried = "Work that failed is tried again after a pause, or when its inputs change."
        return " ".join([*[*problems, *notices][:_MOST_SAID], tried if self.cursor.attempts else "Nothing is due."])

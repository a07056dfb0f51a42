"""What Dagster shows, and the runs that would make it agree with the stores.

Green needs only an event. Red needs a failed run over those days. Nothing but wiping the asset takes a colour away.
"""

import sys
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import date

import dagster as dg
from dagster._core.storage.partition_status_cache import get_and_update_asset_status_cache_value

from ab_assets.assets.partitions import asset_key, daily_partitions, partition_days
from ab_assets.assets.tags import FAULT_TAG, Request
from ab_assets.config.calendar import unbroken_runs
from ab_assets.fingerprints import fingerprint
from ab_assets.host import Host
from ab_assets.pipeline.graph import UNPARTITIONED, AssetPath, graph_of, with_descendants
from ab_assets.pipeline.marks import Check, Marks, Picture

VERSION_TAG = "dagster/data_version"
_MATERIALISED = dg.DagsterEventType.ASSET_MATERIALIZATION


@dataclass
class Shown:
    """One asset in Dagster."""

    versions: dict[date | None, str] = field(default_factory=dict)  # of each day's last materialisation
    red: set[date | None] = field(default_factory=set)
    running: set[date | None] = field(default_factory=set)
    unsynced: set[date | None] = field(default_factory=set)  # amber, since a parent's event is newer than its own

    def unreported(self, marks: Marks) -> list[date | None]:
        """The days that need an event."""
        return [
            day
            for day, mark in marks.items()
            if (mark.version and mark.version != self.versions.get(day))
            or (mark.state == "made" and (day in self.red or day in self.unsynced))
        ]

    def has_stray_colours(self, marks: Marks) -> bool:
        """Whether a day that is not due has a colour."""
        return bool((self.versions.keys() | self.red) - marks.keys() - self.running)

    def should_be_red(self, marks: Marks) -> list[date]:
        return [
            day
            for day, mark in marks.items()
            if day and (mark.state == "failed" or (mark.state == "absent" and day in self.versions))
        ]


class View:
    """Reads Dagster's storage."""

    def __init__(self, instance: dg.DagsterInstance, host: Host) -> None:
        self.instance, self._partitions = instance, daily_partitions(host)
        self._first, self._last = partition_days(host)
        self._graph, self._events = graph_of(host), dict[AssetPath, dict[str, int]]()
        records = instance.get_asset_records(list(map(asset_key, self._graph)))
        self._cached = {record.asset_entry.asset_key: record.asset_entry.cached_status for record in records}
        self.settled = True  # until it meets a day that some run is working on

    def within_partitions(self, marks: Marks) -> Marks:
        return {day: mark for day, mark in marks.items() if day is None or self._first <= day <= self._last}

    def _last_events(self, path: AssetPath) -> dict[str, int]:
        """The number of each day's last materialisation."""
        if path not in self._events:
            found = self.instance.event_log_storage.get_latest_storage_id_by_partition(asset_key(path), _MATERIALISED)
            self._events[path] = dict(found)
        return self._events[path]

    def report_on(self, path: AssetPath, marks: Marks) -> list[date | None]:
        """The days of a daily asset that need an event, which the caller is to log. Wipes the asset if it must."""
        shown = self.shown(path)
        if shown.has_stray_colours(marks):
            self.instance.wipe_assets([asset_key(path)])
            shown, self._events[path] = Shown(), {}
        days = sorted(shown.unreported(marks), key=str)
        self._events[path] |= dict.fromkeys(map(str, days), sys.maxsize)  # newer than its children's
        return days

    def shown(self, path: AssetPath) -> Shown:
        key, storage = asset_key(path), self.instance.event_log_storage
        parents = [self._last_events(parent) for parent in self._graph.get(path, ()) if parent in self._graph]
        if path in UNPARTITIONED:
            return self._shown_whole(key, max((event for each in parents for event in each.values()), default=0))
        green = self._last_events(path)
        tags = storage.get_latest_tags_by_partition(key, _MATERIALISED, [VERSION_TAG]) if green else {}
        shown = Shown({day: tags.get(str(day), {}).get(VERSION_TAG, "") for day in self._days(green)})
        shown.unsynced = self._days(day for day in green if any(each.get(day, 0) > green[day] for each in parents))
        if self._may_have_other_colours(key, len(shown.versions)) and (
            cached := get_and_update_asset_status_cache_value(self.instance, key, self._partitions)
        ):
            made = cached.deserialize_materialized_partition_subsets(self._partitions)
            failed = cached.deserialize_failed_partition_subsets(self._partitions)
            running = cached.deserialize_in_progress_partition_subsets(self._partitions)
            shown.versions = dict.fromkeys(self._days(made.get_partition_keys()), "") | shown.versions
            shown.red, shown.running = self._days(failed.get_partition_keys()), self._days(running.get_partition_keys())
            self.settled &= not shown.running
        return shown

    def _may_have_other_colours(self, key: dg.AssetKey, green: int) -> bool:
        """Whether to consult the UI's cache of colours, which is slow to fill.

        It can outlive the events that it came from: the webserver may write it back just after a wipe.
        """
        cached, partitions = self._cached.get(key), self._partitions
        if cached and cached.partitions_def_id == partitions.get_serializable_unique_identifier():
            made = cached.deserialize_materialized_partition_subsets(partitions)
            if len(made) > green or len(cached.deserialize_failed_partition_subsets(partitions)):
                return True
        storage = self.instance.event_log_storage
        return bool(storage.get_latest_asset_partition_materialization_attempts_without_materializations(key))

    def _days(self, partitions: Iterable[str]) -> set[date | None]:
        return {date.fromisoformat(day) for day in partitions if str(self._first) <= day <= str(self._last)}

    def _shown_whole(self, key: dg.AssetKey, parents_event: int) -> Shown:
        records = self.instance.get_asset_records([key])
        event = records[0].asset_entry.last_materialization if records else None
        if not event or not event.asset_materialization:
            return Shown()
        last_run = self.instance.get_run_by_id(records[0].asset_entry.last_run_id or "")
        red = last_run and last_run.run_id != event.run_id and last_run.status == dg.DagsterRunStatus.FAILURE
        unsynced = parents_event > (records[0].asset_entry.last_materialization_storage_id or 0)
        versions: dict[date | None, str] = {None: (event.asset_materialization.tags or {}).get(VERSION_TAG, "")}
        return Shown(versions, {None} if red else set(), set(), {None} if unsynced else set())

    def _outdated_checks(self, checks: dict[Check, list[str]]) -> set[AssetPath]:
        keys = {dg.AssetCheckKey(asset_key(path), name): (path, faults) for (path, name), faults in checks.items()}
        records = self.instance.event_log_storage.get_latest_asset_check_execution_by_key(list(keys))
        outdated = set()
        for key, (path, faults) in keys.items():
            evaluation = records[key].evaluation if key in records else None
            metadata = getattr(evaluation, "metadata", None)  # a check that was only planned has none
            if metadata is None and key in records and self._is_running(records[key].run_id):
                self.settled = False
            elif metadata is None or (metadata["faults"].value if metadata else "") != "\n".join(faults):
                outdated.add(path)
        return outdated

    def _is_running(self, run_id: str) -> bool:
        run = self.instance.get_run_by_id(run_id)
        return bool(run and not run.is_finished)

    def requests(self, picture: Picture, assets: Collection[AssetPath]) -> list[Request]:
        """The runs that would bring those assets into line: first one that reports, and after it those that fail."""
        outdated = self._outdated_checks(
            {check: found for check, found in picture.checks.items() if check[0] in assets}
        )
        red: dict[tuple[date, date], dict[AssetPath, object]] = defaultdict(dict)
        unpainted = set()
        for path in filter(assets.__contains__, picture.marks):
            marks, shown = self.within_partitions(picture.marks[path]), self.shown(path)
            if set(shown.unreported(marks)) - shown.running or shown.has_stray_colours(marks):
                outdated.add(path)
            days = shown.should_be_red(marks)
            for span in unbroken_runs(days):
                own = [day for day in days if span[0] <= day <= span[1]]
                red[span][path] = sorted({marks[day].reason for day in own})
                if not shown.red | shown.running >= set(own):
                    unpainted.add(span)
        if outdated:
            reason = fingerprint([picture.version(path) for path in sorted(outdated)])
            return [Request(tuple(p for p in with_descendants(self._graph, outdated) if p in picture.assets), reason)]
        failing = [Request(tuple(reasons), fingerprint([*reasons.values()]), span) for span, reasons in red.items()]
        # A day that is red for another reason than before must link to a run that gives today's.
        return [each for each in failing if each.red_days in unpainted or not self._has_run(each)]

    def _has_run(self, request: Request) -> bool:
        return bool(self.instance.get_run_records(dg.RunsFilter(tags={FAULT_TAG: request.key}), limit=1))

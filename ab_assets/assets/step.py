"""The one Dagster step that makes a run's assets, and reports how each of their days stands.

A step for each asset would not do: Dagster skips all that follows a failed step, so one bad table would stop the
experiments that never read it.
"""

import warnings
from collections.abc import Callable, Iterator
from datetime import date

import dagster as dg

from ab_assets.assets.colours import VERSION_TAG, View
from ab_assets.assets.dead_runs import this_process
from ab_assets.assets.metadata import describer, location
from ab_assets.assets.partitions import asset_key
from ab_assets.assets.specs import asset_specs, check_specs
from ab_assets.assets.tags import FAULT_TAG, PROCESS_TAG, new_assets
from ab_assets.host import Host
from ab_assets.pipeline.graph import UNPARTITIONED, AssetPath
from ab_assets.pipeline.marks import Marks, Picture, picture_of
from ab_assets.pipeline.sides import Bounds, Sides
from ab_assets.pipeline.work import make

Event = dg.AssetMaterialization | dg.AssetObservation | dg.AssetCheckResult | dg.Output[None]
_MOST_REASONS = 20

warnings.filterwarnings("ignore", category=dg.BetaWarning, message=".*backfill_policy")


def assets_of(
    host: Host, sides: Sides | None = None, reported: Callable[[Picture], None] | None = None
) -> dg.AssetsDefinition:
    """`ab-assets run` passes the `sides` that it has open, and is told what each run has reported."""
    # Numbered, since Dagster's own names for outputs are the same for `eu-west` and `eu_west`.
    assets = {f"asset_{number}": spec for number, spec in enumerate(asset_specs(host))}
    checks = {f"check_{number}": spec for number, spec in enumerate(check_specs(host))}

    @dg.op(name="ab_assets", out={name: dg.Out(dg.Nothing, is_required=False) for name in (*assets, *checks)})
    def step(context: dg.OpExecutionContext) -> Iterator[Event]:
        run = _Run(context)
        if PROCESS_TAG not in context.run.tags:
            context.instance.add_run_tags(context.run_id, {PROCESS_TAG: this_process()})
        opened = sides or Sides.open(host, run.scopes, Bounds(run.days[0], run.days[-1]) if run.days else None)
        if FAULT_TAG not in context.run.tags:
            make(opened, [*run.assets, *new_assets(context.run.tags)])
        picture = picture_of(opened.within(run.scopes))
        yield from run.report(opened, picture)
        if reported:
            reported(picture)
        if run.failures:
            lines = dict.fromkeys(line for failure in run.failures for line in failure.splitlines())
            raise dg.Failure("\n".join(list(lines)[:_MOST_REASONS]), allow_retries=False)

    return dg.AssetsDefinition(
        node_def=step,
        specs=list(assets.values()),
        keys_by_output_name={name: spec.key for name, spec in assets.items()},
        check_specs_by_output_name=checks,
        can_subset=True,
        backfill_policy=dg.BackfillPolicy.single_run(),
    )


class _Run:
    """What a run was asked for, and what it could not make."""

    def __init__(self, context: dg.OpExecutionContext) -> None:
        self._context = context
        selected = context.selected_asset_keys
        self.assets = [tuple(spec.key.path) for spec in context.assets_def.specs if spec.key in selected]
        self._checks = context.selected_asset_check_keys
        self.scopes = {key.path[0] for key in (*selected, *(check.asset_key for check in self._checks))}
        daily = any(path not in UNPARTITIONED for path in self.assets)
        has_days = daily and (context.has_partition_key or context.has_partition_key_range)
        self.days = sorted(map(date.fromisoformat, context.partition_keys)) if has_days else []
        self.failures: list[str] = []

    def report(self, sides: Sides, picture: Picture) -> Iterator[Event]:
        view, events = View(self._context.instance, sides.host), list[Event]()
        for path in self.assets:
            if path in sides.errors:
                self.failures.append(sides.errors[path])
            elif path not in picture.marks:
                self.failures += sides.regions[path[0]].notices() or [f"{path[0]} cannot be opened."]
            else:
                events += self._events(sides, view, path, view.within_partitions(picture.marks[path]))
        yield from events  # with no read between them, they are stored together
        for key in self._checks:
            faults = picture.checks[tuple(key.asset_key.path), key.name]
            yield dg.AssetCheckResult(
                asset_key=key.asset_key,
                check_name=key.name,
                passed=not faults,
                severity=dg.AssetCheckSeverity.WARN if key.name == "withheld" else dg.AssetCheckSeverity.ERROR,
                metadata={"faults": dg.MetadataValue.text("\n".join(faults))} if faults else {},
            )

    def _events(self, sides: Sides, view: View, path: AssetPath, marks: Marks) -> Iterator[Event]:
        key, days = asset_key(path), self._to_report(view, path, marks)
        if self._feeds_others(key) and days and len(days) >= len(self.days):
            yield dg.Output(None, self._context.output_for_asset_key(key))
        describe = describer(sides, path) if any(days) else None
        for day in days:
            yield dg.AssetMaterialization(
                key,
                partition=str(day) if day else None,
                metadata=describe(day) if describe and day else location(sides, path),
                tags={VERSION_TAG: marks[day].version or ""},
            )
        if FAULT_TAG in self._context.run.tags and path[1] == "scorecard":
            # A red day still shows its last materialisation, and with it the verdicts that were withdrawn.
            describe = describer(sides, path)
            for day in set(self.days) & view.shown(path).versions.keys():
                yield dg.AssetObservation(key, partition=str(day), metadata=describe(day))

    def _to_report(self, view: View, path: AssetPath, marks: Marks) -> list[date | None]:
        """Of days that were asked for, one that is not due is skipped. Otherwise only what has changed is reported."""
        if path in UNPARTITIONED:
            self.failures += [marks[None].reason] if marks[None].state == "failed" else []
            return [None] if marks[None].state == "made" else []
        if self.days:
            self.failures += [marks[day].reason for day in self.days if day in marks and marks[day].state != "made"]
            return [day for day in self.days if day in marks and marks[day].state == "made"]
        return view.report_on(path, marks)

    def _feeds_others(self, key: dg.AssetKey) -> bool:
        """Whether a team's own asset in this run waits for an output. Events alone can give each day its version."""
        layer = self._context.job_def.asset_layer
        return bool((layer.get(key).child_keys & layer.selected_asset_keys) - self._context.selected_asset_keys)

"""Seeded workspaces to time: skewed activity, rows clustered by unit, one file for each table and day."""

import json
import shutil
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import compute, csv, parquet

DATA = Path(__file__).parents[1] / "data"
START = date(2026, 3, 1)
_DAY = 86_400 * 10**6
_START = (START - date(1970, 1, 1)).days * _DAY

AVERAGES = {
    "conversion": {"kind": "proportion", "source": "events", "where": "amount > 0"},
    "revenue": {"kind": "mean", "source": "events", "sum": "amount"},
    "views": {"kind": "mean", "source": "events", "count": "*"},
    "click_rate": {"kind": "ratio", "source": "events", "sum": "clicks", "per": {"count": "*"}},
}
STANDARD = AVERAGES | {"load_p95": {"kind": "percentile", "at": 95, "source": "events", "each": "load_ms"}}


@dataclass(frozen=True)
class Rows:
    units: int = 2_000_000
    events: int = 40_000_000
    days: int = 14
    regions: int = 2
    experiments: int = 1
    share: float = 1.0  # of the units, in each experiment
    format: str = "parquet"
    text_ids: bool = False
    seed: int = 0

    @property
    def folder(self) -> Path:
        return DATA / "-".join(str(value) for value in vars(self).values())

    @property
    def last_day(self) -> date:
        return START + timedelta(self.days - 1)

    def write(self) -> None:
        if not (self.folder / "written").exists():
            for region in range(self.regions):
                self._write_region(region, np.random.default_rng([self.seed, region]))
            (self.folder / "written").touch()

    def _write_region(self, region: int, random: np.random.Generator) -> None:
        size = self.units // self.regions
        ids = pa.array(random.permutation(size * 4)[:size] * self.regions + region)
        if self.text_ids:
            noise = pa.array(random.integers(10**17, 10**18, size)).cast("string")
            ids = compute.binary_join_element_wise("user", noise, ids.cast("string"), "-")
        entries = np.sort(random.beta(1, 4, size) * self.days * _DAY).astype(np.int64)
        activity, speed = np.cumsum(random.gamma(0.8, size=size)), random.lognormal(6, 0.4, size)
        platforms = pa.array(["android", "ios", "web"]).take(random.integers(0, 3, size))
        for day in range(self.days):
            first, stop = entries.searchsorted([day * _DAY, (day + 1) * _DAY])
            chosen = [first + np.flatnonzero(random.random(stop - first) < self.share) for _ in range(self.experiments)]
            new = np.concatenate(chosen)
            names = pa.array([f"e{number}" for number in range(self.experiments)])
            assignments = {
                "user_id": ids.take(new),
                "experiment": names.take(np.repeat(np.arange(self.experiments), list(map(len, chosen)))),
                "variant": pa.array(["control", "treatment"]).take(random.integers(0, 2, len(new))),
                "platform": platforms.take(new),
                "assigned_at": pa.array(_START + entries[new], pa.timestamp("us")),
            }
            self._save(region, "assignments", day, assignments)
            count = self.events // (self.regions * self.days)
            units = random.permutation(activity.searchsorted(np.sort(random.random(count)) * activity[stop - 1]))
            events = {
                "user_id": ids.take(units),
                "session_id": units * 1000 + day * 4 + random.integers(0, 3, count),
                "load_ms": (speed[units] * random.lognormal(0, 0.5, count)).round(1),
                "clicks": random.poisson(0.2, count).astype(np.int32),
                "amount": np.where(random.random(count) < 0.01, random.lognormal(3.5, 0.8, count).round(2), 0),
                "happened_at": pa.array(
                    _START + day * _DAY + np.sort(random.integers(0, _DAY, count)), "timestamp[us]"
                ),
            }
            self._save(region, "events", day, events)

    def _save(self, region: int, table: str, day: int, columns: dict) -> None:
        path = self.folder / f"r{region}" / table / f"{START + timedelta(day)}.{self.format}"
        path.parent.mkdir(parents=True, exist_ok=True)
        if self.format == "csv":
            csv.write_csv(pa.table(columns), path)
        else:
            parquet.write_table(pa.table(columns), path, row_group_size=122_880)


@dataclass(frozen=True)
class Workload:
    rows: Rows = field(default_factory=Rows)
    metrics: dict = field(default_factory=lambda: STANDARD)
    segments: tuple[str, ...] = ()
    folder: Path = DATA / "workspace"

    def lay_out(self, days: int | None = None) -> Path:
        """A new workspace with links to the first days' files. The experiments are left running."""
        self.rows.write()
        folder = self.folder
        shutil.rmtree(folder, ignore_errors=True)
        self.deliver(folder, range(days or self.rows.days))
        experiment = {"start": str(START), "variants": {"control": 50, "treatment": 50}, "segments": self.segments}
        config = {
            "unit": "user_id",
            "regions": {f"r{region}": {"data": f"r{region}"} for region in range(self.rows.regions)},
            "assignments": {
                "files": f"assignments/*.{self.rows.format}",
                **{"experiment": "experiment", "variant": "variant", "time": "assigned_at"},
            },
            "sources": {"events": {"files": f"events/*.{self.rows.format}", "time": "happened_at"}},
            "metrics": self.metrics,
            "experiments": {
                f"e{n}": experiment | {"goals": list(self.metrics)[:1]} for n in range(self.rows.experiments)
            },
        }
        (folder / "ab.yaml").write_text(json.dumps(config, indent=1))
        return folder

    def deliver(self, folder: Path, days: range) -> None:
        for day in days:
            for source in self.rows.folder.glob(f"*/*/{START + timedelta(day)}.*"):
                target = folder / source.relative_to(self.rows.folder)
                target.parent.mkdir(parents=True, exist_ok=True)
                target.hardlink_to(source)
            for region in range(self.rows.regions):
                (folder / f"r{region}" / "_COMPLETE").write_text(str(START + timedelta(day)))

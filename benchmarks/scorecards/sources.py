"""Times the standard workload from a Delta table, MinIO and Postgres, and with a lookup, against local Parquet.

Usage: sources.py [--scale 0.01] [--repeats 3] [PLACE...]. Prints Markdown. It starts its own servers on 127.0.0.1, so
it needs the programs that the tests do, and about 10 GB of disk.
"""

import argparse
import json
import math
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
from adbc_driver_postgresql import dbapi
from deltalake import write_deltalake
from main import HERE, heading, median, row, timed
from pyarrow import compute, parquet
from workloads import DATA, START, Rows, Workload

from ab_assets import Workspace

sys.path.append(str(HERE.parents[1] / "tests"))
from kit import minio, postgres

RUN = (sys.executable, "-m", "ab_assets", "run")
COLUMNS = {
    "assignments": "user_id, experiment, variant, assigned_at",
    "events": "user_id, load_ms, clicks, amount, happened_at",
}


@dataclass
class Local:
    """The workload's files as they are. Each other place says how to deliver a day, and what to write in `ab.yaml`."""

    workload: Workload
    servers: ExitStack
    config: dict = field(init=False)

    def __post_init__(self) -> None:
        self.rows, self.folder = self.workload.rows, self.workload.lay_out()
        self.config = json.loads((self.folder / "ab.yaml").read_text())
        self.tables = {"assignments": self.config["assignments"], **self.config["sources"]}
        for region, keys in self.config["regions"].items():
            shutil.rmtree(self.folder / region)
            (self.folder / region).mkdir()
            keys["store"] = f".ab/stores/{region}"
        self.set_up()
        (self.folder / "ab.yaml").write_text(json.dumps(self.config))

    def set_up(self) -> None:
        pass

    def files(self, days: range) -> Iterator[tuple[str, str, Path]]:
        for day in days:
            for path in sorted(self.rows.folder.glob(f"*/*/{START + timedelta(day)}.*")):
                yield path.parts[-3], path.parts[-2], path

    def deliver(self, days: range) -> None:
        self.workload.deliver(self.folder, days)

    def declare(self, day: int) -> None:
        for region in self.config["regions"]:
            (self.folder / region / "_COMPLETE").write_text(str(START + timedelta(day)))

    def read_from(self, key: str, value: str) -> None:
        for name, table in self.tables.items():
            del table["files"]
            table[key] = value.format(name)

    def bare_fetch(self) -> float:
        return 0.0


class Delta(Local):
    def set_up(self) -> None:
        self.read_from("delta", "{}")

    def deliver(self, days: range) -> None:
        for region, table, path in self.files(days):
            write_deltalake(self.folder / region / table, parquet.read_table(path), mode="append")


class Lookup(Local):
    """Every event's amount is multiplied by its user's rate, which is 1."""

    def set_up(self) -> None:
        for region in self.config["regions"]:
            ids = compute.unique(parquet.read_table(self.rows.folder / region / "assignments")["user_id"])
            users = pa.table({"user_id": ids, "rate": np.ones(len(ids))})
            parquet.write_table(users, self.folder / region / "users.parquet")
        self.config["lookups"] = {"users": {"files": "users.parquet", "on": "user_id"}}
        self.tables["events"]["lookups"] = ["users"]
        self.config["metrics"]["revenue"]["sum"] = "amount * users.rate"


class Minio(Local):
    def set_up(self) -> None:
        (self.folder / "minio").mkdir()
        server = self.servers.enter_context(minio.running_minio(self.folder / "minio"))
        os.environ.update(server.environment())
        self.store = server.store(bucket := server.bucket())
        for region, keys in self.config["regions"].items():
            keys["data"] = f"s3://{bucket}/{region}"

    def deliver(self, days: range) -> None:
        for region, table, path in self.files(days):
            self.store.put(f"{region}/{table}/{path.name}", path)

    def declare(self, day: int) -> None:
        for region in self.config["regions"]:
            self.store.put(f"{region}/_COMPLETE", str(START + timedelta(day)).encode())


class Postgres(Local):
    def set_up(self) -> None:
        server = self.servers.enter_context(postgres.running_postgres())
        for keys in self.config["regions"].values():
            keys["database"] = server.database()
        self.read_from("query", "select * from {}")

    def deliver(self, days: range) -> None:
        for region, table, path in self.files(days):
            postgres.insert(self.config["regions"][region]["database"], table, parquet.read_table(path))
        for keys in self.config["regions"].values():
            indexes = (f"create index if not exists {n}_time on {n} ({t['time']})" for n, t in self.tables.items())
            postgres.execute(keys["database"], *indexes, "vacuum analyze")

    def bare_fetch(self) -> float:
        started = time.perf_counter()
        for keys in self.config["regions"].values():
            with dbapi.connect(keys["database"]) as connection, connection.cursor() as cursor:
                for table, columns in COLUMNS.items():
                    cursor.execute(f"select {columns} from {table}")
                    for _ in cursor.fetch_record_batch():
                        pass
        return time.perf_counter() - started


PLACES = {"delta": (Delta, 1.2), "minio": (Minio, 1.5), "lookup": (Lookup, 1.5), "postgres": (Postgres, 1.5)}


def measure(kind: type[Local], workload: Workload, repeats: int) -> tuple[float, float, float, list[float]]:
    """The seconds of a first run, of a bare fetch and of one more day, and the scorecard's figures."""
    with ExitStack() as servers:
        place, last = kind(workload, servers), workload.rows.days - 1
        place.deliver(range(last))
        place.declare(last - 1)
        timed(place.folder, *RUN)
        place.deliver(range(last, last + 1))
        place.declare(last)
        one_more = timed(place.folder, *RUN).seconds
        first = median(shutil.rmtree(place.folder / ".ab") or timed(place.folder, *RUN) for _ in range(repeats))
        results = Workspace(place.folder).scorecard("e0", workload.rows.last_day).to_dict()["results"]
        return first.seconds, place.bare_fetch(), one_more, [each[key] for each in results for key in ("diff", "se")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("places", nargs="*", default=list(PLACES))
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the standard workload's rows")
    parser.add_argument("--repeats", type=int, default=3)
    asked = parser.parse_args()
    rows = Rows(units=int(Rows.units * asked.scale), events=int(Rows.events * asked.scale))
    workload = Workload(rows, folder=DATA / "sources")
    local, _, one_more, expected = measure(Local, workload, asked.repeats)
    heading("Rows in", "First run", "Compared with", "Ratio", "Goal", "One more day")
    row("local Parquet", f"{local:.1f} s", "", "", "", f"{one_more:.1f} s")
    for name in asked.places:
        kind, goal = PLACES[name]
        first, fetch, one_more, figures = measure(kind, workload, asked.repeats)
        if not all(math.isclose(*pair, rel_tol=1e-9) for pair in zip(figures, expected, strict=True)):
            raise SystemExit(f"{name} gives another scorecard than local Parquet.")
        other = f"{local:.1f} s" + (f" + a bare fetch of {fetch:.1f} s" if fetch else "")
        row(name, f"{first:.1f} s", other, f"{first / (local + fetch):.2f}", goal, f"{one_more:.1f} s")
    shutil.rmtree(workload.folder)


if __name__ == "__main__":
    main()

"""Times the standard workload with a lookup of all its users, beside the same without.

Usage: lookups.py [UNITS]. Prints Markdown.
"""

import json
import sys

import duckdb
from main import OURS, REPEATS, median, timed
from workloads import Rows, Workload

JOINS = {
    "No lookup": {},
    "Joined to the assignments": {"assignments": "users.country <> 'ch'"},
    "Joined to the events": {"events": "users.country <> 'ch'"},
}


def lay_out(workload: Workload, filters: dict[str, str]):
    """Each region gets a table of its users, and those tables are filtered by it. No user fails the filter."""
    folder = workload.lay_out()
    config = json.loads((folder / "ab.yaml").read_text())
    for region in config["regions"] if filters else ():
        users = f"select user_id, ['de', 'fr', 'us'][user_id % 3 + 1] as country from '{folder / region}/assignments/*'"
        duckdb.sql(users).write_parquet(str(folder / region / "users.parquet"))
        config["lookups"] = {"users": {"files": "users.parquet", "on": "user_id"}}
    for name, where in filters.items():
        config["sources"].get(name, config["assignments"]).update(lookups=["users"], where=where)
    (folder / "ab.yaml").write_text(json.dumps(config, indent=1))
    return folder


def main(units: int = Rows().units) -> None:
    workload = Workload(Rows(units, 20 * units))
    turns = [{name: timed(lay_out(workload, JOINS[name]), OURS, "run") for name in JOINS} for _ in range(REPEATS)]
    timings = {name: median(turn[name] for turn in turns) for name in JOINS}
    print(f"| {units:,} users | From cold | Ratio | Peak memory |\n| --- | --: | --: | --: |")
    for name, timing in timings.items():
        print(f"| {name} | {timing} | {timing.seconds / timings['No lookup'].seconds:.2f}x | {timing.peak_gb:.2f} GB |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

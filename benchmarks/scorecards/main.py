"""Times whole `ab-assets` processes beside the peers, on the same files, and checks that their results agree.

Usage: main.py [SECTION...]. Prints Markdown. Needs .venv-peers and about 35 GB of disk; `make benchmarks` sets it up.
"""

import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from workloads import AVERAGES, STANDARD, START, Rows, Workload

HERE = Path(__file__).resolve().parent
OURS = Path(sys.executable).with_name("ab-assets")
PEERS = [HERE.parents[1] / ".venv-peers/bin/python", HERE / "peers.py"]
REPEATS = 3
RELEASE = "d6d9c9e"


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_gb: float
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s" if self.seconds < 2 else f"{self.seconds:.1f} s"


def timed(folder: Path, *command: object) -> Timing:
    os.sync()  # so that no one pays for the writes of the one before
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), cwd=folder, env=environment, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        output.seek(0), errors.seek(0)
        if status:
            raise SystemExit(errors.read())
        return Timing(seconds, usage.ru_maxrss / 1e6, output.read())


def median(timings: Iterable[Timing]) -> Timing:
    ordered = sorted(timings, key=lambda timing: timing.seconds)
    return ordered[len(ordered) // 2]


def ratio_of(above: Iterable[Timing], below: Iterable[Timing]) -> str:
    ratios = [one.seconds / other.seconds for one, other in zip(above, below, strict=True)]
    return f"{statistics.median(ratios):.2f}x ({min(ratios):.2f}-{max(ratios):.2f})"


def repeated(workload: Workload, command: list[str]) -> Timing:
    return median(timed(workload.folder, OURS, *command) for _ in range(REPEATS))


def cold(workload: Workload) -> Timing:
    return timed(workload.lay_out(), OURS, "run")


def one_more_day(workload: Workload, command: Sequence = (OURS, "run")) -> Timing:
    timed(workload.lay_out(workload.rows.days - 1), *command)
    return add_last_day(workload, command)


def add_last_day(workload: Workload, command: Sequence = (OURS, "run")) -> Timing:
    workload.deliver(workload.folder, range(workload.rows.days - 1, workload.rows.days))
    return timed(workload.folder, *command)


def peer(name: str, workload: Workload, first: date = START) -> Timing:
    """Call it after our run, whose scorecards it is checked against."""
    from ab_assets import Workspace

    timing = timed(workload.folder, *PEERS, name, ".", first, workload.rows.last_day)
    for day, theirs in json.loads(timing.output).items():
        for ours in Workspace(workload.folder).scorecard("e0", day).to_dict()["results"]:
            if ours["metric"] in theirs and not ours["segment"]:
                # We round a percentile's values to four digits, and interpolate its error between them.
                limits = (5e-4, 5e-4, 0.1) if ours["kind"] == "percentile" else (1e-9,) * 3
                found = (ours["control"]["value"], ours["treatment"]["value"], ours["se"])
                for figure, expected, limit in zip(found, theirs[ours["metric"]].values(), limits, strict=True):
                    if not math.isclose(figure, expected, rel_tol=limit):
                        raise SystemExit(f"{name} disagrees on {ours['metric']} of {day}: {expected}, not {figure}")
    return timing


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row("---", *["--:"] * (len(cells) - 1))


def against_peers() -> None:
    full, averages = Workload(), Workload(metrics=AVERAGES)
    heading("Work", "ab-assets", "Peer", "Its time", "Ratio (range)")
    cases = [
        ("14 daily scorecards", cold, full, ["sql"]),
        ("14 daily scorecards, no percentile", cold, averages, ["tea-tasting", "sql-averages"]),
        ("One more day", one_more_day, full, ["sql"]),
        ("One more day, no percentile", one_more_day, averages, ["tea-tasting", "sql-averages"]),
    ]
    for title, work, workload, peers in cases:
        first, repeats = (START, REPEATS) if work is cold else (workload.rows.last_day, 7)
        # In turns, so that a change in the machine's speed touches all alike.
        turns = [[work(workload), *(peer(name, workload, first) for name in peers)] for _ in range(repeats)]
        ours, *others = zip(*turns, strict=True)
        for name, theirs in zip(peers, others, strict=True):
            ratio = ratio_of(theirs, ours)
            row(title, median(ours), "tea-tasting" if name == "tea-tasting" else "plain SQL", median(theirs), ratio)


def against_release() -> None:
    """The same commands on the code of the first release, which git supplies."""
    with tempfile.TemporaryDirectory() as old:
        tree = subprocess.run(["git", "archive", RELEASE], cwd=HERE.parents[1], capture_output=True, check=True).stdout
        subprocess.run(["tar", "-x", "-C", old], input=tree, check=True)
        commands = [[OURS, "run"], ["env", f"PYTHONPATH={old}", OURS, "run"]]
        timed(Workload(Rows(1000, 14_000, seed=3)).lay_out(), *commands[1])  # compiles its sampler and its bytecode

        def both(workload: Workload, command: list) -> tuple[Timing, Timing]:
            return timed(workload.lay_out(), *command), one_more_day(workload, command)

        heading("Work", "ab-assets", "0.1.0", "Ratio of times (range)")
        turns = [[both(Workload(), command) for command in commands] for _ in range(REPEATS)]
    for place, title in enumerate(("14 daily scorecards", "One more day")):
        ours, theirs = ([turn[side][place] for turn in turns] for side in (0, 1))
        row(title, median(ours), median(theirs), ratio_of(ours, theirs))


def growth() -> None:
    heading("Rows", "Units", "From cold", "Peak memory")
    for units, events in ((2, 40), (2, 400), (20, 400)):
        timing = cold(Workload(Rows(units * 10**6, events * 10**6)))
        row(f"{events} million", f"{units} million", timing, f"{timing.peak_gb:.2f} GB")


def many_experiments() -> None:
    metrics = {
        f"{name}_{number}": metric | {"where": f"{metric.get('where', 'true')} and load_ms > {100 * number}"}
        for number in range(4)
        for name, metric in STANDARD.items()
    }
    workload = Workload(Rows(400_000, 8_000_000, experiments=200, share=0.05, seed=1), metrics)
    from_cold = timed(workload.lay_out(13), OURS, "run")
    heading("200 experiments of 20 metrics", "Time")
    row(f"13 days from cold: {60 * 200 * 13 / from_cold.seconds:,.0f} global scorecards a minute", from_cold)
    row("One more day", add_last_day(workload))
    for command in (["run"], ["show", "e0"], ["status"]):
        row(f"`{command[0]}`, with nothing due", repeated(workload, command))


def commands() -> None:
    workload = Workload()
    cold(workload)
    heading("Command, with nothing due", "Time")
    for command in (["run"], ["show", "e0"], ["show", "e0", "--format", "html"], ["status"], ["verify", "e0"]):
        row(f"`{' '.join(command)}`", repeated(workload, command))


def variations() -> None:
    rows = Rows(500_000, 10_000_000, seed=2)

    def each_with(**option: object) -> dict:
        return {name: m | option if name in AVERAGES or "window" in option else m for name, m in STANDARD.items()}

    sessions = {"kind": "ratio", "source": "events", "sum": "clicks", "per": {"distinct": "session_id"}}
    cases = {
        "As above, at a quarter of the size": (Workload(rows), True),
        "CSV input": (Workload(replace(rows, format="csv")), True),
        "Text ids": (Workload(replace(rows, text_ids=True)), True),
        "20 regions": (Workload(replace(rows, regions=20)), True),
        "90 days": (Workload(replace(rows, days=90)), True),
        "1,000 rows": (Workload(replace(rows, units=200, events=1000, days=1, regions=1), AVERAGES), True),
        "With a `distinct`": (Workload(rows, STANDARD | {"per_session": sessions}), False),
        "With `cuped: 7d`": (Workload(rows, each_with(cuped="7d")), False),
        "With `window: 7d`": (Workload(rows, each_with(window="7d")), False),
        "With a segment of 3 values": (Workload(rows, segments=("platform",)), False),
    }
    heading("Variation", "From cold", "One more day", "Plain SQL, all days")
    for title, (workload, has_peer) in cases.items():
        added = one_more_day(workload) if workload.rows.days > 1 else "-"
        from_cold = cold(workload)
        name = "sql" if "load_p95" in workload.metrics else "sql-averages"
        row(title, from_cold, added, peer(name, workload) if has_peer else "-")


def interfaces() -> None:
    python = [sys.executable, "-c", "import ab_assets; ab_assets.Workspace('.').run()"]
    dagster = [sys.executable, "-m", "dagster", "asset", "materialize", "-m", "ab_assets.definitions", "--select", "*"]
    heading("From cold", "`ab-assets run`", "`Workspace.run()`", "`dagster asset materialize`")
    for title, rows in (("14,000 rows", Rows(1000, 14_000, seed=3)), ("40 million rows", Rows())):
        workload = Workload(rows)
        ways = ([OURS, "run"], python, [*dagster, "--partition-range", f"{START}...{rows.last_day}"])
        row(title, *(timed(workload.lay_out(), *command) for command in ways))


SECTIONS = {
    f.__name__: f for f in (against_peers, against_release, commands, growth, many_experiments, variations, interfaces)
}

if __name__ == "__main__":
    cold(Workload(Rows(1000, 14_000, seed=3)))  # compiles the sampler and the bytecode
    for section in sys.argv[1:] or SECTIONS:
        SECTIONS[section]()

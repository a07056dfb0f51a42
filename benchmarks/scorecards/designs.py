"""What a trigger, a funnel and ten covariates add to the standard workload's time from cold.

Usage: designs.py [MILLIONS_OF_ROWS]. Prints Markdown.
"""

import json
import resource
import statistics
import sys

from main import OURS, REPEATS, cold, heading, row, timed
from workloads import STANDARD, Rows, Workload

STEPS = [{"where": "load_ms > 300"}, {"where": "clicks > 0"}, {"where": "amount > 0"}]
HISTORIES = {
    f"slower_than_{limit}": {"kind": "mean", "source": "events", "count": "*", "where": f"load_ms > {limit}"}
    for limit in (200, 300, 400, 600, 800, 1200)
}
COVARIATES = ["conversion", "views", "click_rate", *HISTORIES, "platform"]
# Each case's metrics, and its keys of the experiment.
CASES = {
    "The standard workload": (STANDARD, {}),
    "With a trigger": (STANDARD, {"trigger": {"source": "events", "where": "clicks > 0"}}),
    "With a funnel of three steps": (STANDARD | {"funnel": {"kind": "funnel", "source": "events", "steps": STEPS}}, {}),
    "With ten covariates": (
        STANDARD | HISTORIES | {"revenue": STANDARD["revenue"] | {"cuped": "14d", "covariates": COVARIATES}},
        {"metrics": list(STANDARD)},
    ),
}


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def seconds(rows: Rows, metrics: dict, keys: dict) -> tuple[float, float]:
    """By the clock, and of the processor."""
    file = Workload(rows, metrics).lay_out() / "ab.yaml"
    config = json.loads(file.read_text())
    config["experiments"]["e0"] |= keys
    file.write_text(json.dumps(config))
    before = processor_seconds()
    return timed(file.parent, OURS, "run").seconds, processor_seconds() - before


def main(millions: int = 40) -> None:
    cold(Workload(Rows(1000, 14_000, seed=3)))  # compiles the sampler and the bytecode
    rows = Rows(millions * 50_000, millions * 10**6)
    turns = [[seconds(rows, *case) for case in CASES.values()] for _ in range(REPEATS)]
    medians = [list(map(statistics.median, zip(*own, strict=True))) for own in zip(*turns, strict=True)]
    heading("From cold", "Time", "Processor time")
    for title, own in zip(CASES, medians, strict=True):
        row(title, *(f"{time:.1f} s ({time / plain - 1:+.0%})" for time, plain in zip(own, medians[0], strict=True)))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

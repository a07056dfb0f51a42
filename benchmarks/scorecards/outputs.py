"""The share of a run that goes to pages and results, on the rows and metrics of "Many experiments".

Usage: outputs.py [EXPERIMENTS]. Fewer than 200 get fewer rows in proportion, and as many each. Dagster is left out.
"""

import sys
import time

import numpy as np
from workloads import STANDARD, Rows, Workload

from ab_assets import Workspace
from ab_assets.pipeline.graph import PAGES, RESULTS
from ab_assets.pipeline.run import conclude, rounds
from ab_assets.pipeline.sides import Sides
from ab_assets.pipeline.work import make

OUTPUTS = (PAGES, RESULTS)


def clocks() -> np.ndarray:
    """Wall time, and this process's CPU time."""
    return np.array([time.perf_counter(), time.process_time()])


def run(title: str, workload: Workload) -> None:
    started, outputs = clocks(), np.zeros(2)
    sides = Sides.open(Workspace(workload.folder).host())
    for assets in rounds(sides):
        make(sides, [path for path in assets if path not in OUTPUTS])
        before = clocks()
        make(sides, [path for path in assets if path in OUTPUTS])
        outputs += clocks() - before
    conclude(sides)
    whole = clocks() - started
    wall, cpu = (f"{a:.1f} of {b:.1f} s ({a / b:.1%})" for a, b in zip(outputs, whole, strict=True))
    print(f"| {title} | {wall} | {cpu} |")


def main(experiments: int) -> None:
    metrics = {
        f"{name}_{number}": metric | {"where": f"{metric.get('where', 'true')} and load_ms > {100 * number}"}
        for number in range(4)
        for name, metric in STANDARD.items()
    }
    rows = Rows(2_000 * experiments, 40_000 * experiments, experiments=experiments, share=10 / experiments, seed=1)
    workload = Workload(rows, metrics)
    workload.lay_out(13)
    print("| Pages and results | Wall time | CPU time, without the sampler |\n| --- | --: | --: |")
    run("13 days from cold", workload)
    workload.deliver(workload.folder, range(13, 14))
    run("One more day", workload)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)

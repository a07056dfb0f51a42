"""Effective draws a second of `ab-assets fit`, PyMC with nutpie and NumPyro, as whole processes with warm caches.

Needs .venv-peers, made from peers-requirements.txt. ArviZ scores all three alike, after the clock has stopped.
"""

import argparse
import csv
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import arviz
import numpy as np

from ab_assets.bayes import generate_batches

HERE = Path(__file__).resolve().parent
OURS = "ab-assets fit"
PEERS = {"PyMC with nutpie": "nutpie", "NumPyro": "numpyro"}
TOLERANCE = 5  # Monte Carlo standard errors


def write_arms(path: Path, arms: int) -> None:
    """6-30 batches of about 20-20,000 trials, rates of 1-90% and concentrations of 5-1,000."""
    random = np.random.default_rng(0)
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["arm", "successes", "trials"])
        for arm in range(arms):
            size, rate, concentration = np.exp(random.uniform(np.log([20, 0.01, 5]), np.log([20_000, 0.9, 1000])))
            trials = np.ceil(size * random.lognormal(0, 0.5, random.integers(6, 31))).astype(int)
            conc1, conc0 = rate * concentration, (1 - rate) * concentration
            batches = generate_batches([conc1], [conc0], batches=len(trials), trials=trials, seed=arm)
            table.writerows((f"arm{arm}", y, n) for y, n in zip(batches["successes"], trials, strict=True))


def run(tool: str, batches: Path) -> tuple[float, np.ndarray]:
    """The seconds taken, and the draws by (rate | conc1 | conc0, chain, draw, arm)."""
    if tool == OURS:
        output = batches.with_name("draws.nc")
        command = [Path(sys.executable).with_name("ab-assets"), "fit", batches, "--format", "json", "--draws", output]
    else:
        output = batches.with_name("draws.npy")
        command = [HERE.parent / ".venv-peers/bin/python", HERE / "posteriors_peers.py", PEERS[tool], batches, output]
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""})
    seconds = time.perf_counter() - start
    if tool == OURS:
        posterior = arviz.from_netcdf(output).posterior
        conc1, conc0 = posterior["conc1"].values, posterior["conc0"].values
    else:
        conc1, conc0 = np.load(output)
    output.unlink()
    return seconds, np.stack([conc1 / (conc1 + conc0), conc1, conc0])


def score(draws: np.ndarray) -> dict[str, np.ndarray]:
    arms = np.moveaxis(draws, -1, 0)
    return {
        "ess": np.array([min(arviz.ess(parameter) for parameter in arm) for arm in arms]),
        "r_hat": np.array([max(arviz.rhat(parameter) for parameter in arm) for arm in arms]),
        "rate": np.array([arm[0].mean() for arm in arms]),
        "error": np.array([np.squeeze(arviz.mcse(arm[0])) for arm in arms]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arms", type=int, default=120)
    parser.add_argument("--repeats", type=int, default=3, help="NumPyro takes minutes, and runs once")
    options = parser.parse_args()

    seconds: dict[str, list[float]] = {tool: [] for tool in (OURS, *PEERS)}
    with tempfile.TemporaryDirectory() as folder:
        batches = Path(folder, "batches.csv")
        write_arms(batches, 2)
        for tool in seconds:  # warms the caches
            run(tool, batches)
        write_arms(batches, options.arms)
        scores = {}
        for tool in [*seconds, *[OURS, "PyMC with nutpie"] * (options.repeats - 1)]:
            taken, draws = run(tool, batches)
            seconds[tool].append(taken)
            scores[tool] = score(draws)

    speed = {tool: scores[tool]["ess"].sum() / statistics.median(times) for tool, times in seconds.items()}
    print(
        f"| {options.arms} arms | seconds (range) | effective draws | a second | ours is | R-hat ≥ 1.01 | worst gap |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    gaps = {}
    for tool, times in seconds.items():
        ours, theirs = scores[OURS], scores[tool]
        converged = theirs["r_hat"] < 1.01
        gaps[tool] = (np.abs(theirs["rate"] - ours["rate"]) / np.hypot(theirs["error"], ours["error"]))[converged].max()
        print(
            f"| {tool} | {statistics.median(times):.1f} ({min(times):.1f}-{max(times):.1f}) "
            f"| {theirs['ess'].sum():,.0f} | {speed[tool]:,.0f} | {speed[OURS] / speed[tool]:.1f}x "
            f"| {np.sum(~converged)} arms | {gaps[tool]:.1f} se |"
        )
    if max(gaps.values()) > TOLERANCE:
        sys.exit(f"a peer's mean rate is more than {TOLERANCE} Monte Carlo standard errors from ours")


if __name__ == "__main__":
    main()

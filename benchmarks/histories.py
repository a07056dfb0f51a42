"""Plays random histories of a region's files and store against the model of the rules, some with killed runs.

Usage: histories.py [HISTORIES [KILLS [FIRST_SEED]]]. Prints each history that fails, and exits 1 if any did.
"""

import gc
import logging
import os
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from kit.history import STEPS, History

from ab_assets.regional.sources import folder

_AT_ONCE = 250


def start_worker() -> None:
    folder.QUIET_SECONDS = 0  # its files are whole when a run starts
    logging.disable(logging.WARNING)
    gc.freeze()
    gc.set_threshold(50_000)


def play(seed: int, kills: float) -> Counter:
    with tempfile.TemporaryDirectory() as scratch:
        history = History(Path(scratch), seed, kills)
        try:
            return history.play() + Counter(histories=1)
        except Exception:
            print(f"Seed {seed} with kills={kills} failed after {history.log}:\n{traceback.format_exc()}", flush=True)
            return Counter(histories=1, failures=1)


def main(histories: int = 10_000, kills: int = 300, first_seed: int = 1000) -> int:
    seen: Counter = Counter()
    with ProcessPoolExecutor(os.cpu_count(), get_context("spawn"), start_worker) as pool:
        while seen["histories"] < histories or seen["kills"] < kills:
            left = max(histories - seen["histories"], 1)
            # A run may end before its kill, so more are planned than are needed.
            chance = min(2 * max(kills - seen["kills"], 0) / (left * min(STEPS)), 1)
            seeds = range(first_seed + seen["histories"], first_seed + seen["histories"] + min(left, _AT_ONCE))
            seen = sum(pool.map(play, seeds, [chance] * len(seeds)), seen)
            print(", ".join(f"{count:,} {what}" for what, count in sorted(seen.items())), file=sys.stderr, flush=True)
    print(f"{seen['histories']:,} histories and {seen['kills']:,} kills: {seen['failures']} failed.")
    return int(seen["failures"] > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))

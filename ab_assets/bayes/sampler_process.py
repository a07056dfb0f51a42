"""NUTS in a process of its own, which imports JAX on another core while a run reads and tallies."""

import atexit
import gc
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Sequence

from ab_assets.bayes.arm import ArmFit
from ab_assets.bayes.executables import child_environment
from ab_assets.bayes.fitting import fit_arms, warm_up
from ab_assets.errors import InputError
from ab_assets.stats.batches import BatchCounts


class SamplerProcess:
    """It ends with the process that started it."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.RLock()

    def start(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
                self._process = subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=child_environment(),
                    process_group=0,  # out of reach of Ctrl-C
                )
                atexit.register(self._process.kill)
            return self._process

    def fit(self, arms: Sequence[BatchCounts]) -> list[ArmFit | str]:
        """An arm past the sampler's limits gets the reason in place of a fit."""
        with self._lock:
            process = self.start()
            assert process.stdin and process.stdout
            try:
                pickle.dump(list(arms), process.stdin)
                process.stdin.flush()
                return list(pickle.load(process.stdout))
            except BaseException:  # or the next call would read this one's answer
                process.kill()
                process.wait()
                raise


sampler = SamplerProcess()


def _fit_each(arms: list[BatchCounts]) -> Sequence[ArmFit | str]:
    try:
        return fit_arms(arms)
    except InputError as error:
        return [str(error)] if len(arms) == 1 else [fit for arm in arms for fit in _fit_each([arm])]


def serve() -> None:
    gc.set_threshold(500_000)
    os.nice(5)  # its turn comes last, so it should load while a core is idle
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a library that prints must not garble them
    warm_up()
    try:
        while True:
            pickle.dump(_fit_each(pickle.load(sys.stdin.buffer)), answers)
            answers.flush()
    except (EOFError, BrokenPipeError):
        os._exit(0)

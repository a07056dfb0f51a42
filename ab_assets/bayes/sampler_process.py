"""NUTS in a process of its own, which imports JAX on another core while a run reads and tallies."""

import atexit
import contextlib
import gc
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Sequence
from typing import Any

from ab_assets.bayes.arm import ArmFit, PairedFit
from ab_assets.bayes.executables import SamplerError, child_environment
from ab_assets.bayes.fits import fit_arms, fit_pairs, warm_up
from ab_assets.stats.batches import BatchCounts, PairedCounts


class SamplerProcess:
    """It ends with the process that started it."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.RLock()

    def start(self) -> None:
        """Begin loading the sampler. If that fails, `fit` says why."""
        with self._lock, contextlib.suppress(OSError):
            self._running()

    def _running(self) -> subprocess.Popen[bytes]:
        if self._process is None or self._process.poll() is not None:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=child_environment(),
                process_group=0,  # out of reach of Ctrl-C
            )
            atexit.register(self._process.kill)
        return self._process

    def fit(self, arms: Sequence[BatchCounts], pairs: Sequence[PairedCounts]) -> tuple[list[ArmFit], list[PairedFit]]:
        """Fit each by NUTS. Raises `SamplerError` if the sampler cannot start, or dies."""
        with self._lock:
            try:
                answer = _ask(self._running(), (list(arms), list(pairs)))
            except (OSError, EOFError, pickle.UnpicklingError):
                raise SamplerError("the sampler's process could not start, or was stopped") from None
        if isinstance(answer, SamplerError):
            raise answer
        return answer[0], answer[1]


sampler = SamplerProcess()


def _ask(process: subprocess.Popen[bytes], question: object) -> Any:
    assert process.stdin and process.stdout
    try:
        pickle.dump(question, process.stdin)
        process.stdin.flush()
        return pickle.load(process.stdout)
    except BaseException:  # or the next call would read this one's answer
        process.kill()
        process.wait()
        raise


def serve() -> None:
    """Answer each request on stdin with its fits, or with the error that prevented them."""
    gc.set_threshold(500_000)
    os.nice(5)  # its turn comes last, so it should load while a core is idle
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a library that prints must not garble them
    with contextlib.suppress(SamplerError):  # the first question meets it again
        warm_up()
    try:
        while True:
            arms, pairs = pickle.load(sys.stdin.buffer)
            try:
                pickle.dump((fit_arms(arms), fit_pairs(pairs)), answers)
            except SamplerError as error:
                pickle.dump(error, answers)
            answers.flush()
    except (EOFError, BrokenPipeError):
        os._exit(0)

"""The compiled sampler's cache, seen from fresh processes."""

import json
import os
import subprocess
import sys

import pytest

from ab_assets.bayes import fit_arms
from ab_assets.stats.batches import BatchCounts

SCRIPT = """
import json, sys, threading
from ab_assets import bayes
from ab_assets.stats.batches import BatchCounts
eager = sorted({"jax", "pandas", "scipy"} & set(sys.modules))
threading.Thread(target=bayes.warm_up).start()
(fit,) = bayes.fit_arms([BatchCounts.of([3, 9], [20, 30])])
import jax
print(json.dumps([fit.draws.rate.mean(), eager, "blackjax" in sys.modules, jax.config.jax_enable_x64]))
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="moves the cache with XDG_CACHE_HOME")


def fit_in_processes(cache, processes=1):
    environment = os.environ | {"XDG_CACHE_HOME": str(cache)}
    command = [sys.executable, "-c", SCRIPT]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    running = [subprocess.Popen(command, env=environment, text=True, **pipes) for _ in range(processes)]
    (fit,) = fit_arms([BatchCounts.of([3, 9], [20, 30])])
    for stdout, stderr in [process.communicate() for process in running]:
        assert stderr == ""
        assert json.loads(stdout) == [fit.draws.rate.mean(), [], False, False]


def test_processes_fill_the_cache_together_then_reuse_and_mend_it(tmp_path):
    fit_in_processes(tmp_path, processes=2)
    nuts, ridge = sorted(tmp_path.glob("ab-assets/samplers/*/*"))
    written = nuts.stat().st_mtime_ns

    ridge.write_bytes(ridge.read_bytes()[:1000])
    fit_in_processes(tmp_path)

    assert nuts.stat().st_mtime_ns == written
    assert ridge.stat().st_size > 1000


def test_fits_work_without_a_writable_cache(tmp_path):
    (tmp_path / "a file").touch()
    fit_in_processes(tmp_path / "a file")

"""Dagster for one `run`. A run with nothing to do never imports it."""

import logging
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from importlib import import_module

from ab_assets import bayes
from ab_assets.host import Host
from ab_assets.pipeline.run import Materialise
from ab_assets.pipeline.steps import Bounds, Step

log = logging.getLogger(__name__)


class LazyDagster(ExitStack):
    def __init__(self, host: Host) -> None:
        super().__init__()
        self._host = host
        self._imported: Future[object] | None = None
        self._materialise: Materialise | None = None

    def prepare(self) -> Future[object]:
        """Imports need the interpreter and reading files does not, so the two share the cores well."""
        if self._imported is None:
            experiments = self._host.experiments.values()
            if self._host.merges and any(
                metric.batch for experiment in experiments for metric in experiment.metrics.values()
            ):
                bayes.sampler.start()
            background = self.enter_context(ThreadPoolExecutor(1))
            self._imported = background.submit(import_module, "ab_assets.assets.materialising")
        return self._imported

    def materialise(self, step: Step, bounds: Bounds) -> list[str]:
        if self._materialise is None:
            self.prepare().result()
            from ab_assets.assets.materialising import materialiser

            self._materialise = self.enter_context(materialiser(self._host))
        scopes = ", ".join(dict.fromkeys(path[0] for path in step.assets))
        log.info("Materialising %s: %s%s.", scopes, step.first, f" to {step.last}" * (step.last != step.first))
        return self._materialise(step, bounds)

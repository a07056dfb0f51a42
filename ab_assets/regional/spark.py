"""The Spark engine: executors read the files and tally the shards."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ab_assets.config.regions import SparkConfig
from ab_assets.errors import InputError
from ab_assets.regional.engines import Job, Result

_JOBS_PER_WORKER = 8  # in one Spark job, so that results do not pile up on the driver


@dataclass(frozen=True)
class Spark:
    context: Any

    @property
    def workers(self) -> int:
        return int(self.context.defaultParallelism)

    def map(self, function: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
        from py4j.protocol import Py4JError

        size = self.workers * _JOBS_PER_WORKER
        for first in range(0, len(jobs), size):
            wave = jobs[first : first + size]
            try:
                yield from self.context.parallelize(wave, len(wave)).map(function).collect()
            except Py4JError:
                raise InputError(
                    "A Spark job failed; its executors' logs say why. Each executor needs this release of ab-assets, "
                    "and the region's `data` and `store` at the same paths as here."
                ) from None


@contextmanager
def spark_engine(config: SparkConfig | None, scratch: Path) -> Iterator[Spark]:
    """Starts Spark and stops it afterwards. A session that this process already has is used, and left running."""
    if not find_spec("pyspark"):
        raise InputError('`engine: spark` needs PySpark. Install ab-assets with its extra: pip install ".[spark]".')
    if not shutil.which(Path(os.environ["JAVA_HOME"], "bin", "java") if os.environ.get("JAVA_HOME") else "java"):
        raise InputError("`engine: spark` needs Java 17 or later. Install it, and put it on PATH or set JAVA_HOME.")
    from py4j.protocol import Py4JError
    from pyspark import SparkConf, SparkContext
    from pyspark.errors import PySparkException

    config = config or SparkConfig.model_validate({})
    if running := _running_context():
        if "master" in config.model_fields_set and config.master != running.master:
            raise InputError(
                f"This process has a Spark session on {running.master}, but the region's rows are to go to "
                f"{config.master}. Stop that session, or change `spark.master`."
            )
        yield Spark(running)
        return
    settings = {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false", "spark.log.level": "ERROR"}
    if config.master.startswith("local"):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        settings |= {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
    settings |= {"spark.local.dir": str(scratch), **config.settings}
    scratch.mkdir(parents=True, exist_ok=True)
    try:
        context = SparkContext(config.master, "ab-assets", conf=SparkConf().setAll(list(settings.items())))
    except (Py4JError, PySparkException, ValueError) as error:
        reason = " ".join(str(error).splitlines()[:2])
        raise InputError(f"Spark did not start: {reason} Check the region's `spark` keys, and Java 17+.") from None
    with context:
        yield Spark(context)


def _running_context() -> Any:
    """PySpark's public way to ask, `getOrCreate`, does not say whether it created one."""
    from pyspark import SparkContext

    return getattr(SparkContext, "_active_spark_context", None)

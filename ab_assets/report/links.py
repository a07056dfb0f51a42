"""Where each file of the site lies, and how one page refers to another."""

from collections.abc import Collection
from dataclasses import dataclass

from ab_assets.fingerprints import folder_name

INDEX = "index.html"


def experiment_file(experiment: str, suffix: str = "html") -> str:
    return f"experiments/{folder_name(experiment)}.{suffix}"


def day_file(experiment: str, day: object) -> str:
    return f"experiments/{folder_name(experiment)}/{day}.html"


def region_file(experiment: str, region: str) -> str:
    return f"experiments/{folder_name(experiment)}/regions/{folder_name(region)}.html"


def metric_file(metric: str) -> str:
    return f"metrics/{folder_name(metric)}.html"


@dataclass(frozen=True)
class Links:
    """The addresses that one page may use. Those of pages that do not exist are None."""

    page: str  # its own file
    regions: Collection[str] = ()
    metrics: Collection[str] = ()
    days: Collection[str] = ()

    def _to(self, file: str) -> str:
        return "../" * self.page.count("/") + file

    @property
    def index(self) -> str:
        return self._to(INDEX)

    def experiment(self, name: str, suffix: str = "html") -> str:
        return self._to(experiment_file(name, suffix))

    def day(self, experiment: str, day: str) -> str | None:
        return self._to(day_file(experiment, day)) if day in self.days else None

    def region(self, experiment: str, region: str) -> str | None:
        return self._to(region_file(experiment, region)) if region in self.regions else None

    def metric(self, name: str) -> str | None:
        return self._to(metric_file(name)) if name in self.metrics else None

"""Opening a region, whatever its kind."""

from ab_assets.project import Project
from ab_assets.regional.data_region import DataRegion
from ab_assets.regional.region import Region
from ab_assets.regional.summaries_region import SummariesRegion


def open_region(project: Project, name: str) -> Region:
    return SummariesRegion(project, name) if project.config.regions[name].summaries else DataRegion(project, name)

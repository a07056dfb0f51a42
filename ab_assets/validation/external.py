"""External validation: the merged scorecard against a global copy of the same telemetry."""

import tempfile
from dataclasses import replace
from datetime import date
from pathlib import Path

from ab_assets.config.layout import Layout
from ab_assets.config.models import RegionConfig
from ab_assets.config.values import fold
from ab_assets.documents import Document
from ab_assets.errors import InputError, NotReadyError
from ab_assets.metrics.study import build_studies
from ab_assets.project import Project
from ab_assets.regional.data_region import DataRegion
from ab_assets.regional.engines import CORES
from ab_assets.regional.reading.sql import identifier, literal
from ab_assets.regional.tallying.splitting import shards_for
from ab_assets.scorecard.analysis import regional_scorecard
from ab_assets.scorecard.findings import Tolerances, Validation, count_findings, decision_findings, value_findings
from ab_assets.scorecard.merge import Merge
from ab_assets.validation.afresh import parcel_afresh

_COPY = "copy"


def verify_external(project: Project, experiment: str, copy: Path, column: str, tolerances: Tolerances) -> Validation:
    study = project.study(experiment)
    if not project.config.assignments:
        raise InputError("Reading a global copy needs `assignments` and each metric's measure in `ab.yaml`. Add them.")
    if not copy.is_dir():
        raise InputError(f"There is no folder {copy}. Give --against one that is laid out like a region's `data`.")
    outlook = Merge(project).outlooks[experiment]
    if not outlook.current:
        raise NotReadyError(f"`{experiment}` has no up-to-date global scorecard. Run `ab-assets run` first.")
    day = max(outlook.current)
    merged = outlook.store.read(day)["scorecard"]
    regions = merged["regions"]
    # Ids of all regions pass through this store, so it lies in the copy, where they already are.
    with tempfile.TemporaryDirectory(prefix=".ab-verify-", dir=copy) as store:
        copies = _Copies(project, experiment, day, copy.absolute(), Path(store).absolute(), column)
        own = {region: copies.scorecard([region], among=True) for region in regions}
        whole = copies.scorecard([name for name in project.config.regions if name not in regions], among=False)
    ours = {region: _regional(merged, region) for region in regions}
    sizes = [{region: sum(card["units"].values()) for region, card in cards.items()} for cards in (ours, own)]
    findings = count_findings(sizes[0], sizes[1], sum(whole["units"].values()), tolerances.counts)
    for region in regions:
        if abs(sizes[0][region] - sizes[1][region]) <= tolerances.counts * sizes[1][region]:
            findings += value_findings(region, ours[region], own[region], tolerances)
    findings += decision_findings(merged, whole, tolerances)
    return Validation(f"the scorecard of {day} against {copy}, whole and for {', '.join(study.regions)}", findings)


def _regional(merged: Document, region: str) -> Document:
    """A region's side of the global scorecard, which has all that is needed after its distributions have expired."""
    if not merged["by_region"]:
        return merged
    place = [own["region"] for own in merged["by_region"]].index(region)
    results = [result | result["by_region"][place] for result in merged["results"] if not result["segment"]]
    return {"units": merged["by_region"][place]["units"], "results": results}


class _Copies:
    """The copy as a region of its own, with its assignments filtered by the region column."""

    def __init__(self, project: Project, experiment: str, day: date, copy: Path, store: Path, column: str) -> None:
        self.project, self.experiment, self.day, self.column = project, experiment, day, column
        self.region = RegionConfig.model_validate({"data": str(copy), "store": str(store)})

    def _project(self, regions: list[str], among: bool) -> Project:
        config = self.project.config
        assert config.assignments
        tag = f"coalesce(lower(trim({identifier(self.column)}::varchar)), '')"
        listed = " or ".join(f"{tag} = {literal(fold(region))}" for region in regions) or "false"
        filters = [config.assignments.where, listed if among else f"not ({listed})"]
        assignments = config.assignments.model_copy(
            update={
                "where": " and ".join(f"({text}\n)" for text in filters if text),
                "text": (*config.assignments.text, self.column),
            }
        )
        spec = config.experiments[self.experiment].model_copy(update={"regions": None, "segments": ()})
        config = config.model_copy(
            update={"regions": {_COPY: self.region}, "assignments": assignments, "experiments": {self.experiment: spec}}
        )
        layout = Layout(self.project.layout.root, config)
        return replace(self.project, config=config, layout=layout, studies=build_studies(config), scope=None)

    def scorecard(self, regions: list[str], *, among: bool) -> Document:
        """Of the units tagged with those regions, or of all others."""
        project = self._project(regions, among)
        region = DataRegion(project, _COPY)
        region.read()
        inputs = region.inputs[self.experiment]
        for table in inputs.tables.values():
            if not table.entries and not table.failures:
                raise InputError(
                    f"No file in {region.data} matches `{table.plan.key}.files`. Lay it out like a region."
                )
        for name, entry in inputs.tables["assignments"].entries.items():
            if fold(self.column) in map(fold, entry.contents.absent.get("where", ())):
                raise InputError(f"{region.data / name} has no column `{self.column}`. Check --region-column.")
        parcel = parcel_afresh(region, self.experiment, self.day, shards_for(inputs, self.day, CORES))
        return regional_scorecard(inputs.study, parcel)

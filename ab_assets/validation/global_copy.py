"""A global copy of the telemetry, read as a region of its own with its assignments filtered by the region column."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from ab_assets.config.layout import Layout
from ab_assets.config.models import ASSIGNMENTS
from ab_assets.config.regions import RegionConfig
from ab_assets.config.tables import FilesConfig
from ab_assets.config.values import fold
from ab_assets.errors import InputError
from ab_assets.host import Host
from ab_assets.metrics.experiment import build_experiments
from ab_assets.regional.data_region import DataRegion
from ab_assets.regional.engines import CORES
from ab_assets.regional.reader.sql import identifier, literal
from ab_assets.regional.tally.requests import shards_for
from ab_assets.scorecard.analysis import regional_scorecard
from ab_assets.scorecard.card import Card
from ab_assets.scorecard.history import Past
from ab_assets.validation.afresh import parcel_afresh

_COPY = "copy"


@contextmanager
def open_copy(host: Host, experiment: str, folder: Path, column: str) -> Iterator[GlobalCopy]:
    """Ids of all regions pass through its store, so that lies in the copy, where they already are."""
    try:
        scratch = tempfile.TemporaryDirectory(prefix=".ab-verify-", dir=folder)
    except OSError as error:
        raise InputError(
            f"Cannot make a scratch folder in {folder} ({error.strerror}), and its ids may go nowhere else. "
            "Give --against a folder that you can write to; it may hold links to the files."
        ) from None
    with scratch as store:
        place = {"data": str(folder.absolute()), "store": str(Path(store).absolute())}
        yield GlobalCopy(host, experiment, RegionConfig.model_validate(place), column)


def _as_files(name: str, table: FilesConfig) -> FilesConfig:
    """The copy has no database, so a query's rows are the files in a folder with the table's name."""
    return table.model_copy(update={"query": None, "files": (f"{name}/**",)}) if table.query else table


@dataclass(frozen=True)
class GlobalCopy:
    host: Host
    experiment: str
    place: RegionConfig
    column: str

    def complete_through(self) -> date | None:
        region = self._read(self._tagged([], among=False))
        inputs = region.inputs[self.experiment]
        for table in inputs.tables.values():
            if not table.has_arrived:
                raise InputError(
                    f"No file in {region.data} matches `{table.plan.key}.files`. Lay it out like a region."
                )
        for part in inputs.tables[ASSIGNMENTS].parts.values():
            if fold(self.column) in map(fold, part.absent.get("where", ())):
                raise InputError(f"{region.data / part.file} has no column `{self.column}`. Check --region-column.")
        state = region.states[self.experiment]
        if state.problems:
            raise InputError("\n".join(state.problems))
        return state.through

    def scorecard(self, day: date, regions: Sequence[str], *, among: bool, past: Past | None = None) -> Card:
        """Of the units tagged with those regions, or of those with any other tag. `past` sets its thresholds."""
        region = self._read(self._tagged(regions, among=among))
        inputs = region.inputs[self.experiment]
        parcel = parcel_afresh(region, self.experiment, day, shards_for(inputs, day, CORES))
        return regional_scorecard(inputs.experiment, parcel, past)

    def _tagged(self, regions: Sequence[str], *, among: bool) -> str:
        """Always names the column, so that its absence is noticed."""
        tag = f"coalesce(lower(trim({identifier(self.column)}::varchar)), '')"
        listed = " or ".join(f"{tag} = {literal(fold(region))}" for region in regions) or f"{tag} is null"
        return listed if among else f"not ({listed})"

    def _read(self, condition: str) -> DataRegion:
        config = self.host.config
        assert config.assignments
        where = " and ".join(f"({text}\n)" for text in (config.assignments.where, condition) if text)
        assignments = _as_files(ASSIGNMENTS, config.assignments).model_copy(
            update={"where": where, "text": (*config.assignments.text, self.column)}
        )
        spec = config.experiments[self.experiment].model_copy(update={"regions": None, "segments": ()})
        config = config.model_copy(
            update={
                "regions": {_COPY: self.place},
                "assignments": assignments,
                "sources": {name: _as_files(name, table) for name, table in config.sources.items()},
                "lookups": {name: _as_files(name, lookup) for name, lookup in config.lookups.items()},
                "experiments": {self.experiment: spec},
            }
        )
        layout = Layout(self.host.layout.root, config)
        experiments = {
            name: replace(experiment, region_column=self.column, copied_regions=tuple(self.host.config.regions))
            for name, experiment in build_experiments(config).items()
        }
        host = replace(self.host, config=config, layout=layout, experiments=experiments, scope=None)
        region = DataRegion(host, _COPY)
        region.read()
        return region

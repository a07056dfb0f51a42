"""What `check` learns from the rows of a region's tables: who is assigned, whose ids match, and which rows repeat."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ab_assets.errors import InputError
from ab_assets.onboarding.census import Census, rows_of, take_census
from ab_assets.onboarding.findings import Findings
from ab_assets.onboarding.repeats import may_be_key, row_key
from ab_assets.onboarding.samples import sampled
from ab_assets.regional.engines import CORES
from ab_assets.regional.keys import NO_KEY
from ab_assets.regional.listing import Listing
from ab_assets.regional.reader.connection import Allowance
from ab_assets.regional.reader.joins import Lookups
from ab_assets.regional.reader.table_lookups import TableLookups
from ab_assets.regional.store.facts import Rows
from ab_assets.regional.tables import Table


@dataclass
class TableCheck:
    """For a table whose files can all be read."""

    findings: Findings
    region: str
    listing: Listing
    table: Table

    def __post_init__(self) -> None:
        self._plan, self._memory = self.listing.plan, self.findings.host.config.memory
        self._key = tuple(self._plan.key.split("."))

    @property
    def _files(self) -> dict[str, Path]:
        return {name: file.path for name, file in self.listing.files.items()}

    @cached_property
    def _lookups(self) -> Lookups:
        allowance = Allowance(None, CORES, self._memory)
        return TableLookups.read(self._plan, self.listing.lookups, allowance).usable()

    def census(self) -> Census:
        return take_census(self._plan, self._files, self._memory, self._lookups)

    def rows_with(self, column: str) -> Iterator[Rows]:
        return rows_of(self._plan, self._files, self._memory, self._lookups, column)

    def check_ids(self, census: Census) -> None:
        assigned = np.concatenate([group.keys for groups in census.values() for group in groups.values()])
        has_rows = has_ids = False
        for rows in rows_of(self._plan, self._files, self._memory, self._lookups):
            if np.isin(rows.keys, assigned).any():
                return
            has_rows, has_ids = True, has_ids or bool((rows.keys != NO_KEY).any())
        place, unit = f"in `{self.region}`", self._plan.unit
        if has_ids and len(assigned):
            self.findings.problem(
                self._key,
                f"{place}, no id in column `{unit}` matches an assignment. Ids are text, so 7 is not 007. "
                "Export them the same way, or name the right column in this source's `unit`.",
            )
        elif has_rows and not has_ids:
            mend = "Name the id column in this source's `unit`."
            self.findings.problem(self._key, f"{place}, column `{unit}` is empty in every row. {mend}")

    def propose_key(self) -> None:
        plan, headers = self._plan, (part.header for part in self.table.parts.values())
        if plan.table.key or not plan.is_measured or not any(may_be_key(name) for header in headers for name in header):
            return
        key = None
        # A fault in a column that is not in use is no fault of the table.
        with (
            suppress(InputError),
            sampled(self._files, plan.table.model_copy(update={"columns": {}}), nested=False) as sample,
        ):
            key = row_key(sample, plan.unit)
        if key and key.repeats:
            self.findings.note(
                self._key,
                f"in `{self.region}`, {key.repeats:,} of {key.rows:,} rows repeat the `{key.name}` of another, "
                f"and each counts again. If they were delivered twice, set `key: {key.name}` on the table.",
            )

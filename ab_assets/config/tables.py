"""The keys of `assignments` and of each source."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field

from ab_assets.config.section import Section
from ab_assets.config.values import (
    Duration,
    Folder,
    Name,
    Names,
    Patterns,
    Share,
    Text,
    Word,
)


class FilesConfig(Section):
    """The keys that tables and lookups share."""

    files: Patterns = Field((), description="Parquet, CSV, TSV or JSON Lines files, as patterns inside `data`.")
    delta: Folder | None = Field(None, description="In place of `files`: a Delta table's folder inside `data`.")
    query: Text | None = Field(None, description="In place of `files`: a select for the region's `database`.")
    poll: Duration | None = Field(None, description="How often sensors ask its server. Default: 1m, or 1h for a query.")
    time: Name | None = Field(None, description="The column that dates a row.")
    time_format: Text | None = Field(None, description="A strptime format such as %m/%d/%Y, epoch_s or epoch_ms.")
    where: Text | None = Field(None, description="SQL: only rows that pass are read.")
    encoding: Annotated[Literal["utf-8", "utf-16", "latin-1"], Word] = Field("utf-8", description="Of CSV files.")
    delimiter: str | None = Field(None, min_length=1, max_length=1, description="Of CSV files. Default: sniffed.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark. The other mark groups thousands.")
    nulls: Names = Field((), description="Texts that mean no value, such as NA. An empty cell always does.")
    text: Names = Field((), description="Columns that SQL should see as text, whatever they look like.")
    columns: dict[Name, Text] = Field({}, description="SQL by name, usable wherever a column is.")

    @property
    def kind(self) -> str:
        """The key that says where its rows are."""
        return "delta" if self.delta else "query" if self.query else "files"

    @property
    def places(self) -> tuple[str, ...]:
        """That key's values."""
        return self.files or (self.delta or self.query or "",)

    @property
    def is_one_file(self) -> bool:
        return len(self.files) == 1 and not any(mark in self.files[0] for mark in "*?[")


class TableConfig(FilesConfig):
    unit: Name | None = Field(None, description="The id column, where this table calls it something else.")
    lookups: Names = Field((), description="The lookups to join. Their columns are `<lookup>.<column>`.")
    lookback: Duration | None = Field(None, description="For how long a query's days are fetched again. Default: 3d.")
    key: Name | None = Field(
        None, description="The column that identifies a row. A day's rows that share it count once."
    )
    repeats: bool = Field(False, description="Whether equal rows in two files are different events.")
    steady: bool = Field(True, description="Whether a day with under a tenth of the usual rows is yet to arrive.")
    retention: Duration | None = Field(None, description="How long files keep a day's rows. Default: the top level's.")
    tolerance: Share | None = Field(None, description="The share of a day's rows that may go or repeat unasked.")


class AssignmentsConfig(TableConfig):
    experiment: Name | None = Field(None, description="The column that names the experiment. Default: all of them.")
    variant: Name = Field(description="The column that names the variant.")
    home: Name | None = Field(None, description="The column that names a unit's home region, which alone enrols it.")

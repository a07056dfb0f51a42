"""A scorecard in each of its formats. Each imports its own library, so that `show` pays only for the one in use."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Literal, get_args

from ab_assets.errors import InputError
from ab_assets.report import rows
from ab_assets.report.view import view_of
from ab_assets.scorecard.card import Card
from ab_assets.scorecard.scorecard import StoredScorecard

if TYPE_CHECKING:
    import pandas

Format = Literal["table", "json", "csv", "markdown", "html"]


class Scorecard(StoredScorecard):
    def render(self, format: Format = "table") -> str:
        """The scorecard as text, just as `ab-assets show --format` prints it."""
        match format:
            case "table":
                from ab_assets.report.terminal import terminal_text

                return terminal_text(view_of(self))
            case "json":
                return json.dumps(self.card, indent=2, allow_nan=False) + "\n"
            case "csv":
                return rows.csv_text(Card.from_dict(self.card))
            case "markdown":
                from ab_assets.report.markdown import markdown

                return markdown(view_of(self, history=False))
            case "html":
                from ab_assets.report.html import scorecard_page

                return scorecard_page(view_of(self))
        raise InputError(f"There is no format `{format}`. There are: {', '.join(get_args(Format))}.")

    def to_pandas(self) -> pandas.DataFrame:
        """One row a result, with the columns of the CSV."""
        import pandas

        nullable = {"float64": "float64", "int64": "Int64", "bool": "boolean"}
        types = {column: nullable[kind] for column, kind in rows.TYPES.items() if kind in nullable}
        types |= {"control_units": "int64", "treatment_units": "int64"}
        return pandas.DataFrame(rows.rows(Card.from_dict(self.card)), columns=rows.COLUMNS).astype(types)

    def _repr_html_(self) -> str:
        from ab_assets.report.html import notebook_frame

        return notebook_frame(view_of(self))

    def __str__(self) -> str:
        return self.render()

    def __repr__(self) -> str:
        card = self.card
        return f"<Scorecard {card['experiment']!r}, {card['scope']}, {card['day']}: {card['verdict']}>"

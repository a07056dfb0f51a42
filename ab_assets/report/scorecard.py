"""A scorecard in each of its formats."""

import json
from typing import Literal

from ab_assets.scorecard.scorecard import StoredScorecard

Format = Literal["table", "json", "csv", "markdown", "html"]


class Scorecard(StoredScorecard):
    def render(self, format: Format) -> str:
        return json.dumps(self.card, allow_nan=False)

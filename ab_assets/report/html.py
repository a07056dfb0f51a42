"""Pages that are each one file, with no script and no request."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from ab_assets import figures
from ab_assets.documents import Document
from ab_assets.report import effects, overview, plots, posteriors
from ab_assets.report.text import printable
from ab_assets.scorecard.scorecard import StoredScorecard


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(effects=effects, figures=figures, overview=overview, plots=plots, posteriors=posteriors)
    return environment


def scorecard_page(scorecard: StoredScorecard) -> str:
    template = _templates().get_template("scorecard.html")
    return template.render(card=scorecard.card, sources=scorecard.sources, trends=plots.trends(scorecard))


def index_page(entries: Sequence[Document], pending: Sequence[str]) -> str:
    """Each entry has a `card` and its `link`. `pending` names the experiments without a scorecard."""
    return _templates().get_template("index.html").render(entries=entries, pending=pending)


def notebook_frame(scorecard: StoredScorecard) -> str:
    """A frame keeps the page's styles and the notebook's apart. The line above it stays where frames are stripped."""
    card = scorecard.card
    frame = Markup(
        '<p><b>{0}: {1}.</b> {2}</p><iframe title="Scorecard of {0}" sandbox srcdoc="{3}" '
        'style="width:100%;height:720px;border:0;resize:vertical"></iframe>'
    ).format(printable(card["experiment"]), card["verdict"], printable(card["reason"]), scorecard_page(scorecard))
    return str(frame)  # Markup would escape whatever it is joined to

"""HTML pages. Each is one file that makes no request, and only the index has a script."""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from markupsafe import Markup, escape

from ab_assets import figures
from ab_assets.report import advice, listings, marks, overview, panels, plots, posteriors
from ab_assets.report.links import Links
from ab_assets.report.text import RIGHT_TO_LEFT_NAME, printable
from ab_assets.report.view import View

if TYPE_CHECKING:
    from jinja2 import Environment

_TEMPLATES = Path(__file__).with_name("templates")


def scorecard_page(view: View, links: Links | None = None) -> str:
    """Without `links` it stands alone, and refers to no other file."""
    return _render("scorecard.html", view=view, card=view.card, links=links)


def day_page(view: View, links: Links) -> str:
    """An earlier day, without its breakdowns."""
    return _render("day.html", view=view, card=view.card, links=links)


def region_page(whole: View, region: str, view: View | None, links: Links) -> str:
    """`view` is None for a region that sent no figures."""
    return _render("region.html", card=whole.card, region=region, view=view, links=links)


def metric_page(
    metric: str, definition: str, description: str | None, uses: Sequence[listings.Use], links: Links
) -> str:
    return _render("metric.html", metric=metric, definition=definition, description=description, uses=uses, links=links)


def index_page(entries: Sequence[listings.Entry], links: Links) -> str:
    script = _source("find.js")
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return _render("index.html", entries=entries, links=links, script=script, script_hash=script_hash)


def notebook_frame(view: View) -> str:
    """A frame keeps the page's styles and the notebook's apart. The line above it stays where frames are stripped."""
    card = view.card
    frame = Markup(
        '<p><b>{0}: {1}.</b> {2}</p><iframe title="Scorecard of {3}" sandbox srcdoc="{4}" '
        'style="width:100%;height:720px;border:0;resize:vertical"></iframe>'
    ).format(_name(card.experiment), card.verdict, _shown(card.reason), _plain(card.experiment), scorecard_page(view))
    return str(frame)  # Markup would escape whatever it is joined to


def _render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: str(_source(name))),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(name=_name, plain=_plain, code=_code)
    environment.globals.update(
        advice=advice,
        figures=figures,
        listings=listings,
        overview=overview,
        panels=panels,
        plots=plots,
        posteriors=posteriors,
        bar=marks.bar,
        marks=marks.marks,
        source=_source,
    )
    return environment


@cache
def _source(name: str) -> Markup:
    """A file of `templates`, without the indentation that would stand in every page."""
    return Markup(re.sub(r"(?m)^ +", "", (_TEMPLATES / name).read_text("utf-8")))


def _shown(value: object) -> object:
    """Every value on its way into a page. In a sentence, each right-to-left name is set apart from the rest."""
    if type(value) is not str or (value.isascii() and value.isprintable()):
        return value
    parts = RIGHT_TO_LEFT_NAME.split(printable(value))
    if len(parts) == 1:
        return parts[0]
    return Markup().join(_name(part) if place % 2 else part for place, part in enumerate(parts))


def _name(text: str) -> Markup:
    """A text that is all a user's own, and runs in its own direction."""
    return _plain(text) if text.isascii() else Markup(f"<bdi>{_plain(text)}</bdi>")


def _plain(text: str) -> Markup:
    """For attributes and titles, which hold no elements."""
    return escape(printable(text))


def _code(text: str) -> Markup:
    """A message, with what it has between backticks as code."""
    parts = re.split(r"`([^`]+)`", text)
    return Markup().join(
        Markup("<code>{}</code>").format(_shown(part)) if place % 2 else escape(_shown(part))
        for place, part in enumerate(parts)
    )

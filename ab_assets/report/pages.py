"""The static site that a run keeps: each of its files, with a version and the means to make it.

Listing them opens no open experiment's scorecard and loads no template, since every run and sensor tick does it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import orjson

from ab_assets.errors import NotReadyError
from ab_assets.fingerprints import fingerprint, quick_checksum
from ab_assets.report import html, links, listings, rows
from ab_assets.report.links import Links
from ab_assets.report.view import View, history_of, region_view, view_of
from ab_assets.scorecard.scorecard import StoredScorecard
from ab_assets.scorecard.sources import Sources
from ab_assets.scorecard.standing import Standing


class Page(NamedTuple):
    path: str  # inside the site's folder
    version: str  # changes with anything that the page shows
    render: Callable[[], str | bytes]


def page_path(folder: Path, experiment: str) -> Path:
    """The page of an experiment's newest scorecard."""
    return folder / links.experiment_file(experiment)


@dataclass(eq=False)
class _Scorecards:
    """The stored scorecards of one experiment that has any."""

    standing: Standing
    newest: date

    @cached_property
    def contents(self) -> tuple[list[str], dict[str, str]]:
        """Its regions, if there are several, and the definition of each of its metrics."""
        experiment = self.standing.experiment
        if experiment and not self.standing.decision:
            regions, metrics = experiment.regions, {name: m.description for name, m in experiment.metrics.items()}
        else:
            sources = Sources.from_dict(self.open(self.newest).sources)
            regions = [source.region for source in sources.regions]
            metrics = {name: metric.definition for name, metric in sources.metrics.items()}
        return regions * (len(regions) > 1), metrics

    @cached_property
    def version(self) -> str:
        """Of the newest scorecard, and what is said beside it."""
        standing = self.standing
        return fingerprint(standing.versions[self.newest], standing.labels, standing.waits, standing.decision)

    def open(self, day: date) -> StoredScorecard:
        if scorecard := StoredScorecard.open(self.standing.store, day, self.standing):
            return scorecard
        raise NotReadyError(f"The scorecard of `{self.standing.name}` for {day} has just been withdrawn. Run again.")

    @cached_property
    def digest(self) -> View:
        """The newest without its breakdowns, so that those of a thousand experiments can be held at once."""
        view = _newest(self).view
        results = [replace(result, by_region=[], posterior=None) for result in view.card.whole]
        return replace(view, card=replace(view.card, results=results))


class _Opened(NamedTuple):
    stored: StoredScorecard
    view: View


@lru_cache(maxsize=1)  # an experiment's files are made one after the other
def _newest(scorecards: _Scorecards) -> _Opened:
    stored = scorecards.open(scorecards.newest)
    return _Opened(stored, view_of(stored, history=False))


def site(standings: Sequence[Standing]) -> Iterator[Page]:
    """Every file of the site, each after those that it links down to."""
    stored = {standing.name: _Scorecards(standing, standing.newest) for standing in standings if standing.newest}
    users: dict[str, list[_Scorecards]] = {}
    for scorecards in stored.values():
        yield from _experiment_pages(scorecards)
        for metric in scorecards.contents[1]:
            users.setdefault(metric, []).append(scorecards)
    yield from (_metric_page(metric, own) for metric, own in users.items())

    def index() -> str:
        views = {name: scorecards.digest for name, scorecards in stored.items()}
        entries = [listings.entry_of(standing, views.get(standing.name)) for standing in standings]
        return html.index_page(entries, Links(links.INDEX, metrics=sorted(users, key=str.casefold)))

    shown = [(s.name, stored[s.name].version if s.name in stored else (s.labels, s.waits)) for s in standings]
    yield _page(links.INDEX, [shown, sorted(users)], index)


def _page(path: str, shown: object, render: Callable[[], str | bytes]) -> Page:
    return Page(path, fingerprint(_design(), shown), render)


@cache
def _design() -> str:
    """A checksum of the code and templates that make pages, so that another release makes them all again."""
    here = Path(__file__).parent
    files = sorted([*here.glob("*.py"), *here.glob("templates/*"), here.parent / "figures.py"])
    return quick_checksum(b"".join(file.read_bytes() for file in files))


def _experiment_pages(scorecards: _Scorecards) -> Iterator[Page]:
    """An earlier day's page depends on no later day, so one more day leaves it as it is."""
    standing, (regions, metrics) = scorecards.standing, scorecards.contents
    name, earlier = standing.name, [day for day in sorted(standing.versions) if day < scorecards.newest]
    for previous, day in zip([None, *earlier], earlier, strict=False):
        own = Links(links.day_file(name, day), days=[str(previous)] if previous else [])
        yield _page(own.page, [standing.versions[day], standing.labels, previous], partial(_day, scorecards, day, own))
    for region in regions:
        own = Links(links.region_file(name, region), regions)
        yield _page(own.page, [scorecards.version, regions], partial(_region, scorecards, region, own))
    data = standing.versions[scorecards.newest]
    yield _page(links.experiment_file(name, "csv"), data, lambda: rows.csv_text(_newest(scorecards).view.card))
    yield _page(links.experiment_file(name, "json"), data, lambda: orjson.dumps(_newest(scorecards).stored.card))
    own = Links(links.experiment_file(name), regions, metrics, list(map(str, earlier)))
    yield _page(
        own.page, [scorecards.version, standing.versions, regions, list(metrics)], partial(_main, scorecards, own)
    )


def _main(scorecards: _Scorecards, own: Links) -> str:
    stored, view = _newest(scorecards)
    return html.scorecard_page(replace(view, history=history_of(stored)), own)


def _day(scorecards: _Scorecards, day: date, own: Links) -> str:
    return html.day_page(view_of(scorecards.open(day), history=False), own)


def _region(scorecards: _Scorecards, region: str, own: Links) -> str:
    view = _newest(scorecards).view
    return html.region_page(view, region, region_view(view, region), own)


def _metric_page(metric: str, users: list[_Scorecards]) -> Page:
    """Its definition is that of an open experiment, if it has any, since a decided one keeps the one it had."""
    model = min(users, key=lambda own: own.standing.experiment is None or own.standing.decision is not None)
    definition, description = model.contents[1][metric], model.standing.labels.descriptions.get(metric)
    own = Links(links.metric_file(metric))

    def render() -> str:
        uses = listings.uses_of(metric, definition, (user.digest for user in users))
        return html.metric_page(metric, definition, description, uses, own)

    shown = [(user.standing.name, user.version) for user in users]
    return _page(own.page, [definition, description, shown], render)

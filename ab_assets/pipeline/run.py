"""The course of `run` and `backfill`: ask what is due, have it made, and ask again until nothing is."""

import logging
from collections.abc import Iterator
from contextlib import suppress

from ab_assets.errors import InputError
from ab_assets.locks import locked
from ab_assets.pipeline.due import due
from ab_assets.pipeline.graph import ALERTS, AssetPath, graph_of, with_descendants
from ab_assets.pipeline.sides import Sides
from ab_assets.pipeline.status import findings_of, status_of
from ab_assets.report.status import verdict_text
from ab_assets.report.text import printable
from ab_assets.scorecard.merge import Merge
from ab_assets.scorecard.standings import standings_of
from ab_assets.scorecard.store import ScorecardStore

log = logging.getLogger(__name__)

_MOST_LISTED = 10


def rounds(sides: Sides) -> Iterator[list[AssetPath]]:
    """The assets to make, round by round. The caller makes each round before it asks for the next.

    One is not always enough: the merge may ask the regions for distributions that have expired.
    """
    graph, tried = graph_of(sides.host), set[tuple[AssetPath, str]]()
    _recheck(sides)
    while True:
        reasons = due(sides).items()
        fresh = {(path, reason) for path, reason in reasons if path not in sides.errors} - tried
        if others := {(path, reason) for path, reason in fresh if path != ALERTS}:
            tried |= others
            yield with_descendants(graph, (path for path, _ in others))
            continue
        if fresh:
            yield [ALERTS]
        return


def _recheck(sides: Sides) -> None:
    """Where no file has changed, tries those again that could not be read, and notes those that were only touched."""
    for region in sides.regions.values():
        with suppress(InputError, OSError):  # the raw assets meet it too, and report it
            if region.present:
                with region.working():
                    region.ask_at_once()
                    if not region.changes():
                        region.read(retry=True)


def invalidate(sides: Sides) -> None:
    """Makes the days within the bounds due again."""
    bounds = sides.bounds
    for region in sides.regions.values():
        if region.present:
            with region.working():
                region.fetch_again(bounds.first, bounds.last)
                for name in bounds.experiments(region.experiments):
                    outbox, store = region.states[name].outbox, ScorecardStore(region.store, name)
                    outbox.invalidate(bounds.days(outbox.records))
                    store.invalidate(bounds.days(store.days()))
    if sides.merge:
        with locked(sides.host.layout.global_store):
            states = Merge(sides.host).states
            for state in (states[name] for name in bounds.experiments(states) if not states[name].decided):
                state.store.invalidate(bounds.days(state.index))


def sum_up(sides: Sides) -> None:
    """Logs each experiment's verdict, and every verdict that has changed."""
    if not sides.merge:
        return
    experiments = status_of(sides)["experiments"]
    for name, each in list(experiments.items())[:_MOST_LISTED]:
        merged = (
            f"{verdict_text(each)}, merged through {each['merged_through']}"
            if each["verdict"]
            else "nothing merged yet"
        )
        waiting = f", waiting for {', '.join(each['waiting_for'])}" if each["waiting_for"] else ""
        log.info("%s", printable(f"{name}: {merged}{waiting}."))
    if len(experiments) > _MOST_LISTED:
        log.info("`ab-assets status` lists all %d experiments.", len(experiments))
    for name, standing in standings_of(sides.merge).items():
        if standing.summary and standing.summary.revision and not standing.decision:
            log.warning("%s", printable(f"{name}: {standing.summary.revision}"))
    if any(each["verdict"] for each in experiments.values()):
        log.info("Read one with `ab-assets show EXPERIMENT`, or open %s", sides.host.layout.pages / "index.html")


def conclude(sides: Sides) -> None:
    """Logs what is being waited for. Raises for what needs mending: at the end, so that it stops nothing else."""
    notices, problems = findings_of(sides)
    for notice in notices:
        log.warning("%s", printable(notice))
    if problems:
        raise InputError("\n".join(problems))

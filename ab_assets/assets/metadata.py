"""What a materialisation says of itself. It reaches Dagster's storage, so it holds only what a parcel may."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import dagster as dg

from ab_assets.boundary.exchange import Part
from ab_assets.config.calendar import Calendar
from ab_assets.pipeline.graph import PAGES, POSTERIORS, RESULTS, SCORECARD, AssetPath
from ab_assets.pipeline.holdings import holding_of
from ab_assets.pipeline.sides import Sides
from ab_assets.regional.region import Region, TableState
from ab_assets.report.pages import page_path
from ab_assets.report.text import printable
from ab_assets.scorecard.day_files import Entry
from ab_assets.scorecard.merge import Merge
from ab_assets.scorecard.store import ScorecardStore, Summary

Metadata = Mapping[str, Any]
Stores = dict[str, tuple[ScorecardStore, dict[date, Entry]]]  # each experiment's, with its index

SCHEMA = "dagster/column_schema"
_MOST_LINKED = 20
_HOUR = 3600 * 10**6


def schema_of(columns: Mapping[str, str]) -> dg.TableSchema:
    return dg.TableSchema([dg.TableColumn(name, kind) for name, kind in columns.items()])


def describer(sides: Sides, path: AssetPath) -> Callable[[date], Metadata]:
    """For a daily asset, a function that gives one day's metadata."""
    if sides.merge and path == SCORECARD:
        stores = {name: (state.store, state.index) for name, state in sides.merge.states.items()}
        return partial(_scorecards, stores, sides.host.layout.pages)
    if sides.merge and path == POSTERIORS:
        return partial(_posteriors, sides.merge)
    region = sides.regions[path[0]]
    match path[1]:
        case "raw":
            return partial(_table, region.table_states()[path[2]])
        case "arrival":
            return partial(_arrival, region, holding_of(sides, region.name).arrivals)
        case "scorecard":
            own = {name: ScorecardStore(region.store, name) for name in region.experiments}
            return partial(_scorecards, {name: (store, store.index()) for name, store in own.items()}, None)
    return partial(_exported, region, "statistics" if path[1] == "statistics" else "distributions")


def location(sides: Sides, path: AssetPath) -> Metadata:
    """The metadata of an asset without days."""
    layout = sides.host.layout
    found = {PAGES: layout.pages / "index.html", RESULTS: layout.results}.get(path)
    return {"path": dg.MetadataValue.path(found)} if found else {}


def _table(table: TableState, day: date) -> Metadata:
    rows = table.rows.get(day, table.rows.get(None, 0))
    return {"files": table.files, "dagster/partition_row_count": rows, SCHEMA: schema_of(table.columns)}


def _arrival(region: Region, arrivals: Mapping[str, int], day: date) -> Metadata:
    timed = any(each.timed and each.covers(day) for each in region.experiments.values())
    delay = max(arrivals.get(str(day), 0) - Calendar(region.host.config.timezone).end_of(day), 0) / _HOUR * timed
    due = region.config.due.total_seconds() / 3600
    return {"state": "late" if delay > due else "on time", "delay (hours)": round(delay, 1), "due (hours)": due}


def _exported(region: Region, part: Part, day: date) -> Metadata:
    records = [record for state in region.states.values() if (record := state.outbox.records.get(day))]
    return {"experiments": len(records), "files": sum(part in record.checksums for record in records)}


def _scorecards(stores: Stores, pages: Path | None, day: date) -> Metadata:
    summaries = {name: store.summary(day, index[day]) for name, (store, index) in stores.items() if day in index}
    verdicts = Counter(summary.verdict for summary in summaries.values())
    lines = [_line(name, summary, pages) for name, summary in summaries.items()]
    metadata: dict[str, Any] = {
        "experiments": len(summaries),
        "verdicts": ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()) or "none",
        "preview": dg.MetadataValue.md("\n".join(lines) or "No experiment has a scorecard for this day."),
    }
    if pages:
        metadata["all pages"] = dg.MetadataValue.path(pages / "index.html")
        for name in list(summaries)[:_MOST_LINKED]:
            metadata[f"page of {name}"] = dg.MetadataValue.path(page_path(pages, name))
    return metadata


def _line(name: str, summary: Summary, pages: Path | None) -> str:
    page = f" Page: `{page_path(pages, name).relative_to(pages.parent)}`" if pages else ""
    return f"- **{_inert(name)}: {_inert(summary.headline)}**. {_inert(summary.reason)}{page}"


def _inert(text: str) -> str:
    """Users' text stays text in Markdown."""
    return re.sub(r"[\\`*_\[\]<>&~|$@]|:(?=//)|(?<=www)\.", r"\\\g<0>", printable(text))


def _posteriors(merge: Merge, day: date) -> Metadata:
    fits = [fitted["summary"] for state in merge.states.values() if (fitted := state.fitted(day))]
    return {"posteriors": sum(fit["posteriors"] for fit in fits), "not sound": sum(len(fit["unsound"]) for fit in fits)}

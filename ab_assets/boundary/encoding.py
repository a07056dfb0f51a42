"""Writing and reading a parcel's two files: statistics in JSON, and distributions in Parquet. See docs/parcels.md."""

from collections.abc import Collection, Mapping
from datetime import date
from pathlib import Path

import numpy as np

from ab_assets import documents
from ab_assets.boundary.distribution_table import (
    Distributions,
    Place,
    read_format_1,
    read_table,
    write_table,
)
from ab_assets.boundary.parcel import Cells, Matches, MetricTally, Parcel, Stratum, Tails, Tally
from ab_assets.boundary.parcel_files import ParcelFiles, distributions_named_in
from ab_assets.documents import Document
from ab_assets.errors import InputError
from ab_assets.fingerprints import checksum
from ab_assets.metrics.experiment import Experiment
from ab_assets.metrics.metric import Metric
from ab_assets.metrics.summary import Summary, Totals
from ab_assets.stats.batches import BATCH_COUNTS, BatchCounts
from ab_assets.stats.moments import Moments

_COUNTS = ("mixed_units", "unknown_variants", "left_out", "homeless")


def encode(parcel: Parcel, experiment: Experiment) -> ParcelFiles:
    head = {
        **{key: getattr(parcel, key) for key in ("region", "experiment", "day", "definition")},
        "variants": experiment.variants,
        "withheld": parcel.tally is None,
        "sample_ratio_holds": parcel.sample_ratio_holds,
    }
    if parcel.tally is None:
        return ParcelFiles(documents.encode(head), None)
    tally = parcel.tally
    metrics = dict(sorted(tally.metrics.items()))
    distributions = write_table(
        {
            Place(key, cell, number): arm
            for key, metric in metrics.items()
            for cell, arms in enumerate(arms for cells in metric.strata.values() for arms in cells.values())
            for number, arm in enumerate(arms)
        }
    )
    body = {
        **{key: getattr(tally, key) for key in ("units", *_COUNTS, "tables", "strata", "matches", "lookups")},
        "kept_back": parcel.kept_back,
        "metrics": {key: _statistics(experiment.summarised[key].name, metric) for key, metric in metrics.items()},
        "omitted": parcel.omitted,
        "segmented": parcel.segmented,
        "distributions": distributions and checksum(distributions),
    }
    return ParcelFiles(documents.encode(head | body), distributions)


def _statistics(name: str, metric: MetricTally) -> Document:
    cells = [
        {"stratum": stratum, "segment": segment, "arms": list(map(_moments, arms))}
        for stratum, cells in metric.strata.items()
        for segment, arms in cells.items()
    ]
    return {"name": name, "values": metric.values, "partial": metric.partial, "folded": metric.folded, "cells": cells}


def _moments(arm: Summary) -> Document:
    moments = arm.moments
    parts = ("means", "residuals", "comoments") if len(moments.means) else ()
    written = {"units": moments.count} | {part: getattr(moments, part).tolist() for part in parts}
    return written | {"dummies": arm.dummies} if arm.dummies else written


def decode(files: ParcelFiles, experiment: Experiment, path: Path | str) -> Parcel:
    """Keeps the metrics that `experiment` has. Another system may have written the files, so their shape is checked."""
    try:
        return _parcel(files, experiment, path)
    except (AttributeError, KeyError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"{path} does not follow the parcel format ({error!r}). Write it again.") from None


def _parcel(files: ParcelFiles, experiment: Experiment, path: Path | str) -> Parcel:
    body = documents.decode(files.statistics, path)
    head = (body["region"], body["experiment"], date.fromisoformat(body["day"]), body["definition"])
    if body["withheld"]:
        return Parcel(*head, None, body["sample_ratio_holds"])
    if body["variants"] != experiment.variants or len(body["units"]) != len(experiment.variants):
        raise ValueError("its variants are not the experiment's")
    read = read_format_1 if distributions_named_in(files.statistics)[1] == 1 else read_table
    held = read(files.distributions) if files.distributions else {}
    units, strata = tuple(map(int, body["units"])), _strata(body, experiment)
    metrics = {
        key: MetricTally(
            _cells(experiment, metric, written["cells"], held, strata),
            _totals(written.get("values", {})),
            bool(written.get("partial")),
            Tails(*(limit and float(limit) for limit in written.get("folded", ()))),
        )
        for key, metric in experiment.summarised.items()
        if (written := body["metrics"].get(key))
    }
    counts = {key: int(body.get(key, 0)) for key in _COUNTS}
    if "left_out" not in body and experiment.config.assignments and not experiment.config.assignments.time:
        counts["left_out"] = counts["mixed_units"]  # without times, no mixed unit has a first variant
    matches = {
        source: Matches(_totals(own["days"]), own["foreign_ids"] and int(own["foreign_ids"]))
        for source, own in body.get("matches", {}).items()
    }
    tables, lookups = (_totals(body.get(key, {})) for key in ("tables", "lookups"))
    tally = Tally(units, tables=tables, metrics=metrics, strata=strata, matches=matches, lookups=lookups, **counts)
    kept_back = tuple(_stratum(key, experiment) for key in body.get("kept_back", ()))
    holds = body.get("sample_ratio_holds", True)
    return Parcel(*head, tally, holds, body.get("omitted", {}), body.get("segmented", False), kept_back)


def _stratum(written: str | int, experiment: Experiment) -> int:
    return range(len(experiment.splits)).index(int(written))


def _strata(body: Document, experiment: Experiment) -> dict[int, Stratum]:
    """Format 1 has none: all its units share the one split that the region has had."""
    units = tuple(map(int, body["units"]))
    if "strata" not in body:
        only, *others = experiment.phases.strata_through(body["region"], date.fromisoformat(body["day"]))
        if others:
            raise ValueError("it lacks `strata`, which several planned splits need")
        return {only: Stratum.undated(units)}
    strata = {
        _stratum(key, experiment): Stratum(tuple(map(int, own["entered"])), _totals(own["assigned"]))
        for key, own in body["strata"].items()
    }
    listed = [counts for own in strata.values() for counts in (own.entered, *own.assigned.values())]
    entered = tuple(map(sum, zip(*(own.entered for own in strata.values()), strict=True)))
    if entered != units or any(len(counts) != len(units) or min(counts) < 0 for counts in listed):
        raise ValueError("its strata do not add up to `units`")
    return strata


def _totals(written: dict[str, list[int]]) -> Totals[str]:
    return {name: tuple(map(int, totals)) for name, totals in written.items()}


def _cells(
    experiment: Experiment,
    metric: Metric,
    written: list[Document],
    held: Mapping[Place, Distributions],
    strata: Collection[int],
) -> dict[int, Cells]:
    by_stratum: dict[int, Cells] = {}
    for place, cell in enumerate(written):
        stratum = int(cell["stratum"]) if len(strata) > 1 else min(strata)
        summaries = [
            _summary(metric, arm, held.get(Place(metric.fingerprint, place, number)) or Distributions())
            for number, arm in zip(range(len(experiment.variants)), cell["arms"], strict=True)
        ]
        by_stratum.setdefault(stratum, {})[cell["segment"] and tuple(cell["segment"])] = summaries
    if not by_stratum or not all(None in cells and stratum in strata for stratum, cells in by_stratum.items()):
        raise ValueError(f"`{metric.name}` has no cell for all units, or one of an unlisted stratum")
    return by_stratum


def _summary(metric: Metric, arm: Document, held: Distributions) -> Summary:
    dummies = tuple((str(column), str(value)) for column, value in arm.get("dummies", ()))
    size = metric.moment_count + len(dummies)
    means = np.array(arm.get("means", []), float).reshape(size)
    residuals = np.array(arm.get("residuals", [0] * size), float).reshape(size)
    moments = Moments(
        int(arm["units"]), means, residuals, np.array(arm.get("comoments", []), float).reshape(size, size)
    )
    if moments.count < 0 or not np.isfinite(means.sum() + moments.comoments.sum()):
        raise ValueError(f"`{metric.name}` has a negative count or a number that is not finite")
    if metric.has_distribution != bool(held.values):
        raise ValueError(f"`{metric.name}` lacks its distribution, or has one that it should not")
    counts = BatchCounts(*(held.unit_batches[name] for name in BATCH_COUNTS)) if held.unit_batches else None
    return Summary(moments, held.values, counts, held.named_batches, dummies)

"""A parcel as two JSON files: statistics, which stay, and distributions, which expire. See docs/parcels.md."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from ab_assets import documents
from ab_assets.boundary.parcel import Cells, Matches, MetricTally, Parcel, Stratum, Tally
from ab_assets.documents import Document
from ab_assets.errors import InputError
from ab_assets.fingerprints import checksum
from ab_assets.metrics.experiment import Experiment
from ab_assets.metrics.metric import Metric
from ab_assets.metrics.summary import Summary, Totals
from ab_assets.stats.batches import BatchCounts
from ab_assets.stats.buckets import to_buckets, to_values
from ab_assets.stats.frequencies import Frequencies
from ab_assets.stats.moments import Moments

_RANK_SUMS = ("rows", "odd_ranks", "unit_rows")
_BATCH_COUNTS = ("successes", "failures", "trials")
_COUNTS = ("mixed_units", "unknown_variants", "left_out", "homeless")


@dataclass(frozen=True)
class ParcelFiles:
    statistics: bytes
    distributions: bytes | None

    @property
    def id(self) -> str:
        """The statistics hold the checksum of the distributions, so this vouches for both."""
        return checksum(self.statistics)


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
    held = {
        key: [list(map(_distributions, arms)) for cells in metric.strata.values() for arms in cells.values()]
        for key, metric in metrics.items()
    }
    held = {key: cells for key, cells in held.items() if any(map(any, cells))}
    distributions = documents.encode({"metrics": held}) if held else None
    body = {
        **{key: getattr(tally, key) for key in ("units", *_COUNTS, "tables", "strata", "matches")},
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
    return {"name": name, "values": metric.values, "partial": metric.partial, "cells": cells}


def _moments(arm: Summary) -> Document:
    moments = arm.moments
    parts = ("means", "residuals", "comoments") if len(moments.means) else ()
    written = {"units": moments.count} | {part: getattr(moments, part).tolist() for part in parts}
    return written | {"dummies": arm.dummies} if arm.dummies else written


def _distributions(arm: Summary) -> Document:
    held: Document = {}
    if arm.distribution:
        sums = dict(zip(_RANK_SUMS, np.ascontiguousarray(arm.distribution.counts.T), strict=True))
        held |= {"values": to_values(arm.distribution.values), **sums}
    if arm.unit_batches:
        held |= {name: vars(getattr(arm.unit_batches, name)) for name in _BATCH_COUNTS}
    if arm.named_batches is not None:
        held["batches"] = arm.named_batches
    return held


def distributions_checksum(statistics: bytes, path: Path) -> str | None:
    return documents.decode(statistics, path).get("distributions")


def decode(files: ParcelFiles, experiment: Experiment, path: Path) -> Parcel:
    """Keeps the metrics that `experiment` has. Another system may have written the files, so their shape is checked."""
    try:
        return _parcel(files, experiment, path)
    except (AttributeError, KeyError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"{path} does not follow the parcel format ({error!r}). Write it again.") from None


def _parcel(files: ParcelFiles, experiment: Experiment, path: Path) -> Parcel:
    body = documents.decode(files.statistics, path)
    head = (body["region"], body["experiment"], date.fromisoformat(body["day"]), body["definition"])
    if body["withheld"]:
        return Parcel(*head, None, body["sample_ratio_holds"])
    if body["variants"] != experiment.variants or len(body["units"]) != len(experiment.variants):
        raise ValueError("its variants are not the experiment's")
    held = documents.decode(files.distributions, path)["metrics"] if files.distributions else {}
    units, strata = tuple(map(int, body["units"])), _strata(body, experiment)
    metrics = {
        key: MetricTally(
            _cells(experiment, metric, written["cells"], held.get(key), strata),
            _totals(written.get("values", {})),
            bool(written.get("partial")),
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
    tables = _totals(body.get("tables", {}))
    tally = Tally(units, tables=tables, metrics=metrics, strata=strata, matches=matches, **counts)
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
    held: list[list[Document]] | None,
    strata: Collection[int],
) -> dict[int, Cells]:
    by_stratum: dict[int, Cells] = {}
    for place, cell in enumerate(written):
        stratum = int(cell["stratum"]) if len(strata) > 1 else min(strata)
        arms = zip(cell["arms"], held[place] if held else [{}] * len(cell["arms"]), experiment.variants, strict=True)
        summaries = [_summary(metric, arm, extra) for arm, extra, _ in arms]
        by_stratum.setdefault(stratum, {})[cell["segment"] and tuple(cell["segment"])] = summaries
    if not by_stratum or not all(None in cells and stratum in strata for stratum, cells in by_stratum.items()):
        raise ValueError(f"`{metric.name}` has no cell for all units, or one of an unlisted stratum")
    return by_stratum


def _summary(metric: Metric, arm: Document, held: Document) -> Summary:
    dummies = tuple((str(column), str(value)) for column, value in arm.get("dummies", ()))
    size = metric.moment_count + len(dummies)
    means = np.array(arm.get("means", []), float).reshape(size)
    residuals = np.array(arm.get("residuals", [0] * size), float).reshape(size)
    moments = Moments(
        int(arm["units"]), means, residuals, np.array(arm.get("comoments", []), float).reshape(size, size)
    )
    if moments.count < 0 or not np.isfinite(means.sum() + moments.comoments.sum()):
        raise ValueError(f"`{metric.name}` has a negative count or a number that is not finite")
    distribution = None
    if metric.has_distribution:
        buckets = to_buckets(np.fromiter(held["values"], float))
        distribution = _frequencies(buckets, np.stack([np.fromiter(held[name], np.int64) for name in _RANK_SUMS]).T)
    counts = [_frequencies(**held[name]) for name in _BATCH_COUNTS if name in held]
    named = _totals(held["batches"]) if "batches" in held else None
    return Summary(moments, distribution, BatchCounts(*counts) if counts else None, named, dummies)


def _frequencies(values: Any, counts: Any) -> Frequencies:
    frequencies = Frequencies(np.asarray(values, np.int64), np.asarray(counts, np.int64))
    if len(values) != len(counts) or (np.diff(frequencies.values) <= 0).any():
        raise ValueError("a distribution's values must ascend, with four significant digits and one count each")
    return frequencies

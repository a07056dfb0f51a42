"""A parcel as two JSON files: statistics, which stay, and distributions, which expire. See docs/parcels.md."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from ab_assets import documents
from ab_assets.boundary.parcel import Cells, MetricTally, Parcel, Tally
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
    }
    if parcel.tally is None:
        return ParcelFiles(documents.encode(head | {"sample_ratio_holds": parcel.sample_ratio_holds}), None)
    tally = parcel.tally
    metrics = dict(sorted(tally.metrics.items()))
    held = {key: [list(map(_distributions, arms)) for arms in metric.cells.values()] for key, metric in metrics.items()}
    held = {key: cells for key, cells in held.items() if any(map(any, cells))}
    distributions = documents.encode({"metrics": held}) if held else None
    body = {
        **{key: getattr(tally, key) for key in ("units", "mixed_units", "unknown_variants", "tables")},
        "metrics": {key: _statistics(experiment.summarised[key].name, metric) for key, metric in metrics.items()},
        "omitted": parcel.omitted,
        "segmented": parcel.segmented,
        "distributions": distributions and checksum(distributions),
    }
    return ParcelFiles(documents.encode(head | body), distributions)


def _statistics(name: str, metric: MetricTally) -> Document:
    cells = [
        {"segment": segment, "arms": [_moments(arm.moments) for arm in arms]} for segment, arms in metric.cells.items()
    ]
    return {"name": name, "values": metric.values, "cells": cells}


def _moments(moments: Moments) -> Document:
    parts = ("means", "residuals", "comoments") if len(moments.means) else ()
    return {"units": moments.count} | {part: getattr(moments, part).tolist() for part in parts}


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
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"{path} does not follow the parcel format ({error!r}). Write it again.") from None


def _parcel(files: ParcelFiles, experiment: Experiment, path: Path) -> Parcel:
    body = documents.decode(files.statistics, path)
    head = (body["region"], body["experiment"], date.fromisoformat(body["day"]), body["definition"])
    if body["withheld"]:
        return Parcel(*head, None, body["sample_ratio_holds"])
    if body["variants"] != experiment.variants or len(body["units"]) != len(experiment.variants):
        raise ValueError("its variants are not the experiment's")
    held = documents.decode(files.distributions, path)["metrics"] if files.distributions else {}
    metrics = {
        key: MetricTally(
            _cells(experiment, metric, written["cells"], held.get(key)), _totals(written.get("values", {}))
        )
        for key, metric in experiment.summarised.items()
        if (written := body["metrics"].get(key))
    }
    mixed, unknown = (int(body.get(key, 0)) for key in ("mixed_units", "unknown_variants"))
    tally = Tally(tuple(map(int, body["units"])), mixed, unknown, _totals(body.get("tables", {})), metrics)
    return Parcel(*head, tally, omitted=body.get("omitted", {}), segmented=body.get("segmented", False))


def _totals(written: dict[str, list[int]]) -> Totals[str]:
    return {name: tuple(map(int, totals)) for name, totals in written.items()}


def _cells(experiment: Experiment, metric: Metric, written: list[Document], held: list[list[Document]] | None) -> Cells:
    cells: Cells = {}
    for place, cell in enumerate(written):
        arms = zip(cell["arms"], held[place] if held else [{}] * len(cell["arms"]), experiment.variants, strict=True)
        cells[cell["segment"] and tuple(cell["segment"])] = [_summary(metric, arm, extra) for arm, extra, _ in arms]
    if None not in cells:
        raise ValueError(f"`{metric.name}` has no cell for all units")
    return cells


def _summary(metric: Metric, arm: Document, held: Document) -> Summary:
    size = metric.moment_count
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
    return Summary(moments, distribution, BatchCounts(*counts) if counts else None, named)


def _frequencies(values: Any, counts: Any) -> Frequencies:
    frequencies = Frequencies(np.asarray(values, np.int64), np.asarray(counts, np.int64))
    if len(values) != len(counts) or (np.diff(frequencies.values) <= 0).any():
        raise ValueError("a distribution's values must ascend, with four significant digits and one count each")
    return frequencies

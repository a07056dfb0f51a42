"""A parcel's distributions as one Parquet table, with a row for each list of counts. See docs/parcels.md."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import orjson

from ab_assets.metrics.summary import Summary, Totals
from ab_assets.stats.batches import BATCH_COUNTS
from ab_assets.stats.buckets import from_digits, to_buckets, to_digits
from ab_assets.stats.frequencies import Frequencies
from ab_assets.stats.rank_runs import Integers, RankRuns

_LISTS = ("digits", "exponents", "counts", "run_lengths", "odd_ranks", "unit_rows")
_BATCH_FIELDS = ("name", "units", "successes", "trials")
_NONE = np.zeros(0, np.int64)


class Place(NamedTuple):
    """Which arm of the statistics a distribution belongs to."""

    metric: str
    cell: int
    arm: int


@dataclass
class Distributions:
    """What the file holds for one arm."""

    values: Frequencies | None = None
    unit_batches: dict[str, Frequencies] = field(default_factory=dict)
    named_batches: Totals[str] | None = None


def write_table(arms: Mapping[Place, Summary]) -> bytes | None:
    """None if no arm has a distribution."""
    rows = [place._asdict() | row for place, arm in arms.items() for row in _rows(arm)]
    if not rows:
        return None

    import pyarrow as pa
    from pyarrow import parquet

    columns = {name: [row[name] for row in rows] for name in (*Place._fields, "holds")}
    for name in _LISTS:
        lists = [row.get(name, _NONE) for row in rows]
        columns[name] = pa.ListArray.from_arrays(
            np.cumsum([0, *map(len, lists)], dtype=np.int32), np.concatenate(lists)
        )
    batch = pa.struct(zip(_BATCH_FIELDS, [pa.string(), *[pa.int64()] * 3], strict=True))
    columns["batches"] = pa.array([row.get("batches", []) for row in rows], pa.list_(batch))
    sink = pa.BufferOutputStream()
    parquet.write_table(
        pa.table(columns),
        sink,
        compression="zstd",
        use_dictionary=False,
        column_encoding={f"{name}.list.element": "DELTA_BINARY_PACKED" for name in _LISTS},
        write_statistics=False,
        store_schema=False,
    )
    return bytes(sink.getvalue())


def _rows(arm: Summary) -> Iterator[dict[str, Any]]:
    if ranks := arm.distribution:
        digits, exponents = to_digits(ranks.values)
        yield {
            "holds": "values",
            "digits": digits,
            "exponents": exponents,
            "counts": ranks.counts[:, 0],
            **_runs(ranks),
        }
    for name in BATCH_COUNTS if arm.unit_batches else ():
        counted = getattr(arm.unit_batches, name)
        yield {"holds": name, "digits": counted.values, "counts": counted.counts}
    if arm.named_batches is not None:
        yield {
            "holds": "batches",
            "batches": [(name, *totals[:3]) for name, totals in sorted(arm.named_batches.items())],
        }


def _runs(ranks: Frequencies) -> dict[str, Integers]:
    if np.array_equal(ranks.counts[:, 0], ranks.counts[:, 2]):
        return {}
    ends = ranks.ends if isinstance(ranks, RankRuns) else np.arange(len(ranks.values))
    odd_ranks, unit_rows = np.add.reduceat(ranks.counts[:, 1:3], np.append(0, ends[:-1] + 1)).T
    return {"run_lengths": np.diff(ends, prepend=-1), "odd_ranks": odd_ranks, "unit_rows": unit_rows}


def read_table(content: bytes) -> dict[Place, Distributions]:
    """Raises `ValueError`, `KeyError` or `TypeError` if the table does not follow the format."""
    import pyarrow as pa
    from pyarrow import parquet

    try:
        table = parquet.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
        lists = {name: _split(table[name].combine_chunks().cast(pa.list_(pa.int64()))) for name in _LISTS}
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"its distributions are not such a Parquet table: {error}") from None
    arms: dict[Place, Distributions] = {}
    for number, row in enumerate(table.select([*Place._fields, "holds", "batches"]).to_pylist()):
        arm = arms.setdefault(Place(row["metric"], row["cell"], row["arm"]), Distributions())
        own = {name: lists[name][number] for name in _LISTS}
        if row["holds"] == "values":
            arm.values = _ranks(**own)
        elif row["holds"] == "batches":
            arm.named_batches = {
                each["name"]: tuple(int(each[f]) for f in _BATCH_FIELDS[1:]) for each in row["batches"]
            }
        else:
            arm.unit_batches[row["holds"]] = _checked(own["digits"], own["counts"])
    return arms


def _split(column: Any) -> list[Integers]:
    values = column.values.to_numpy()
    return [values[start:stop] for start, stop in pairwise(column.offsets.to_pylist())]


def _ranks(
    digits: Integers,
    exponents: Integers,
    counts: Integers,
    run_lengths: Integers,
    odd_ranks: Integers,
    unit_rows: Integers,
) -> Frequencies:
    buckets = _checked(from_digits(digits, exponents), counts).values
    if not len(run_lengths):
        return Frequencies(buckets, np.tile(counts, (3, 1)).T)
    if run_lengths.sum() != len(counts) or min(run_lengths.min(), counts.min(), unit_rows.min()) < 1:
        raise ValueError("a distribution's runs must cover its values, and each value must have a row")
    return RankRuns.of_runs(buckets, counts, np.cumsum(run_lengths) - 1, np.column_stack([odd_ranks, unit_rows]))


def read_format_1(content: bytes) -> dict[Place, Distributions]:
    """Format 1 has the same in JSON, with the rank sums of every value."""
    arms = {}
    for metric, cells in orjson.loads(content)["metrics"].items():
        for cell, written in enumerate(cells):
            for number, held in enumerate(written):
                arms[Place(metric, cell, number)] = arm = Distributions()
                if "values" in held:
                    sums = np.stack([np.fromiter(held[name], np.int64) for name in ("rows", "odd_ranks", "unit_rows")])
                    arm.values = _checked(to_buckets(np.fromiter(held["values"], float)), sums.T)
                arm.unit_batches = {name: _checked(**held[name]) for name in BATCH_COUNTS if name in held}
                if "batches" in held:
                    arm.named_batches = {name: tuple(map(int, totals)) for name, totals in held["batches"].items()}
    return arms


def _checked(values: Any, counts: Any) -> Frequencies:
    frequencies = Frequencies(np.asarray(values, np.int64), np.asarray(counts, np.int64))
    if len(values) != len(counts) or (np.diff(frequencies.values) <= 0).any() or (frequencies.counts < 0).any():
        raise ValueError("a distribution's values must ascend, with four significant digits and one count each")
    return frequencies

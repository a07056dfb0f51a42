"""Rank sums by run, and their Parquet table."""

import io

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from ab_assets.boundary.distribution_table import Place, read_table, write_table
from ab_assets.metrics.summary import Summary
from ab_assets.stats.batches import BatchCounts, without_outliers
from ab_assets.stats.buckets import to_buckets
from ab_assets.stats.moments import Moments
from ab_assets.stats.rank_runs import in_runs
from ab_assets.stats.ranks import UnitRows, rank_sums

PLACE = Place("metric", 0, 0)
VALUES = st.sampled_from([0.0, 1.0, -1e-200, 9.999e99]) | st.floats(-50, 50)


def ranks_of(units):
    buckets = [to_buckets(np.sort(values)) for values in units]
    return rank_sums(UnitRows(np.array(list(map(len, units))), np.concatenate(buckets)))


def table_of(ranks):
    return write_table({PLACE: Summary(Moments.counted(0), ranks)})


@given(st.lists(st.lists(VALUES, min_size=1, max_size=30), min_size=5, max_size=40), st.sampled_from([1, 5]))
def test_the_table_gives_back_sums_that_are_exact_at_the_ends_of_runs(units, least):
    exact = ranks_of(units)
    sent = in_runs(exact, least)
    read = read_table(table_of(sent))[PLACE].values
    assert np.array_equal(read.values, exact.values)
    assert np.array_equal(read.counts, sent.counts)
    ends = getattr(sent, "ends", slice(None))
    assert np.array_equal(read.counts.cumsum(axis=0)[ends], exact.counts[:, :3].cumsum(axis=0)[ends])


@pytest.mark.parametrize(("rows", "alike"), [(3, 0.4), (400, 0.0), (400, 0.4), (50, 5.0)])
def test_between_the_ends_a_shares_error_stays_within_3_percent(rows, alike):
    random = np.random.default_rng(0)
    sizes = 1 + random.poisson(random.gamma(0.8, rows, 1000))
    units = [random.lognormal(random.normal(6, alike), 0.5, size) for size in sizes]
    sent = in_runs(ranks_of(units), 5)
    for at in (0.05, 0.5, 0.95):
        place = sent.counts[:, 0].cumsum().searchsorted(at * sizes.sum())
        below = np.array([np.sum(to_buckets(values) <= sent.values[place]) for values in units])
        share, (_, squares, by_size) = below.sum() / sizes.sum(), sent.counts[: place + 1].sum(axis=0)
        error = np.sqrt(squares - 2 * share * by_size + share**2 * (sizes @ sizes))
        assert error == pytest.approx(np.linalg.norm(below - share * sizes), rel=0.03)


@pytest.mark.parametrize(
    "change",
    [{"digits": [12, 2000]}, {"digits": [3000, 2000]}, {"counts": [1]}, {"run_lengths": [5]}, {"counts": [1, None]}],
)
def test_a_table_that_breaks_the_format_is_refused(change):
    table = parquet.read_table(io.BytesIO(table_of(in_runs(ranks_of([[1.0, 2.0]] * 5), 5))))
    broken = io.BytesIO()
    parquet.write_table(pa.Table.from_pylist([table.to_pylist()[0] | change]), broken)
    for content in (broken.getvalue(), b"not Parquet"):
        with pytest.raises(ValueError, match="distribution"):
            read_table(content)


def test_a_rare_number_of_trials_becomes_one_that_five_units_share():
    trials = np.array([10] * 40 + [11, 500, 600, 700, 800, 9000])
    control, treatment = without_outliers([BatchCounts.of(trials[n::2] // 5, trials[n::2]) for n in (0, 1)], 5)
    both = control + treatment
    assert (both.trials.values.tolist(), both.trials.counts.tolist()) == ([10, 500], [41, 5])
    assert (both.successes.values.tolist(), both.successes.counts.tolist()) == ([2, 100], [41, 5])

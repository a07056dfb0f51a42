"""The peers, on all regions' files pooled, each day from scratch. Runs in the peers' environment.

Usage: peers.py (sql | sql-averages | tea-tasting) FOLDER FIRST_DAY LAST_DAY. Prints each day's results as JSON.
"""

import json
import math
import sys
from datetime import date, timedelta
from pathlib import Path

import duckdb

ENTRIES = """
create or replace temp table entries as
select user_id, arg_min(variant, assigned_at) = 'treatment' as treated, min(assigned_at) as entered_at
from read_{format}({assignments})
where experiment = 'e0'
group by user_id
"""
COUNTED = """
select user_id, treated, amount, clicks, load_ms
from read_{format}({events}) join entries using (user_id)
where happened_at >= entered_at
"""
UNITS = """
create or replace temp table units as
with totals as (
    select user_id, max(amount > 0)::int as conversion, sum(amount) as revenue, count(*) as views,
        sum(clicks)::bigint as clicks {more}
    from ({counted}) {join}
    group by user_id
)
select treated, coalesce(columns(* exclude (user_id, treated, entered_at)), 0) as '\\0'
from entries left join totals using (user_id)
"""


def per_unit(connection, folder: Path, day: date, percentile: bool) -> str:
    """Makes the table `units`, and returns the query for the rows that count."""
    files = {
        table: [str(path) for path in sorted(folder.glob(f"*/{table}/*")) if path.stem <= str(day)]
        for table in ("assignments", "events")
    }
    files["format"] = Path(files["events"][0]).suffix[1:]
    connection.execute(ENTRIES.format(**files))
    counted, more, join = COUNTED.format(**files), "", ""
    if percentile:
        connection.execute(f"create or replace temp table counted as {counted}")
        counted = "from counted"
        connection.execute(
            "create or replace temp table p95 as "
            "select treated, quantile_disc(load_ms, 0.95) as q from counted group by 1"
        )
        more, join = ", count(*) filter (load_ms <= q) as below", "join p95 using (treated)"
    connection.execute(UNITS.format(counted=counted, more=more, join=join))
    return counted


def arms_of(connection, top: str) -> list[dict]:
    """Each arm's value and squared standard error of the three means, and of `top` over views."""
    columns = ["conversion", "revenue", "views", top]
    figures = ", ".join([*(f"avg({c})" for c in columns), *(f"var_samp({c})" for c in columns)])
    query = f"select count(*), covar_samp({top}, views), {figures} from units group by treated order by treated"
    arms = []
    for count, covariance, *rest in connection.sql(query).fetchall():
        means, variances = rest[:4], rest[4:]
        ratio = means[3] / means[2]
        spread = (variances[3] - 2 * ratio * covariance + ratio**2 * variances[2]) / means[2] ** 2
        pairs = [*zip(means[:3], variances[:3], strict=True), (ratio, spread)]
        names = [*columns[:3], "click_rate"]
        arms.append({name: (value, variance / count) for name, (value, variance) in zip(names, pairs, strict=True)})
    return arms


def plain_sql(connection, folder: Path, day: date, percentile: bool) -> dict:
    counted = per_unit(connection, folder, day, percentile)
    arms = arms_of(connection, "clicks")
    if percentile:
        values = connection.sql("select q from p95 order by treated").fetchall()
        for treated, (arm, below) in enumerate(zip(arms, arms_of(connection, "below"), strict=True)):
            reach = 1.96 * math.sqrt(below["click_rate"][1])
            bounds = f"quantile_disc(load_ms, [{0.95 - reach}, {0.95 + reach}])"
            low, high = connection.sql(f"select {bounds} {counted} where treated = {treated == 1}").fetchall()[0][0]
            arm["load_p95"] = (values[treated][0], ((high - low) / (2 * 1.96)) ** 2)
    control, treatment = arms
    return {
        name: {"control": value, "treatment": treatment[name][0], "se": math.sqrt(variance + treatment[name][1])}
        for name, (value, variance) in control.items()
    }


def tea_tasting(folder: Path, days: list[date]) -> dict:
    import ibis
    import tea_tasting as tt

    backend = ibis.duckdb.connect()
    means = {name: tt.Mean(name) for name in ("conversion", "revenue", "views")}
    experiment = tt.Experiment(means | {"click_rate": tt.RatioOfMeans("clicks", "views")}, variant="treated")
    results = {}
    for day in days:
        per_unit(backend.con, folder, day, percentile=False)
        results[str(day)] = {
            name: {"control": r.control, "treatment": r.treatment, "se": r.effect_size / r.statistic}
            for name, r in experiment.analyze(backend.table("units")).items()
        }
    return results


def main(peer: str, folder: str, first: str, last: str) -> None:
    start = date.fromisoformat(first)
    days = [start + timedelta(offset) for offset in range((date.fromisoformat(last) - start).days + 1)]
    if peer == "tea-tasting":
        results = tea_tasting(Path(folder), days)
    else:
        connection = duckdb.connect()
        connection.execute("set enable_progress_bar = false")
        results = {str(day): plain_sql(connection, Path(folder), day, peer == "sql") for day in days}
    print(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])

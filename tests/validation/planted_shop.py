"""A shop's telemetry, as regions and as a global copy, for planting faults in either."""

import numpy as np
import pandas as pd
from kit.workspaces import run, write_config, write_table

START = pd.Timestamp("2026-03-01")
DAYS = 3
REGION_OF = {"dublin": "eu", "paris": "eu", "ohio": "us", "tokyo": "jp"}
METRICS = {
    "conversion": {"kind": "proportion", "source": "orders"},
    "revenue": {"kind": "mean", "source": "orders", "sum": "amount"},
    "order_value": {"kind": "ratio", "source": "orders", "sum": "amount", "per": {"count": "*"}},
    "order_p90": {"kind": "percentile", "at": 90, "source": "orders", "each": "amount"},
    "capped": {"kind": "mean", "source": "orders", "sum": "amount", "cap": "p99"},
    "first_day": {"kind": "mean", "source": "orders", "sum": "amount", "window": "1d", "cuped": {"sum": "past"}},
}


def telemetry(size=6000, seed=0):
    random = np.random.default_rng(seed)
    users = pd.DataFrame(
        {
            "user": [f"customer-{number}" for number in range(size)],
            "variant": random.choice(["a", "b"], size),
            "entered": START + pd.to_timedelta(random.integers(DAYS * 86400, size=size), unit="s"),
            "centre": random.choice(list(REGION_OF), size, p=[0.35, 0.1, 0.35, 0.2]),
            "platform": random.choice(["ios", "web"], size),
            "past": random.lognormal(size=size),
            "balance": 1e8 + random.normal(size=size),
        }
    )
    users["region"] = users.centre.map(REGION_OF)
    orders = users.loc[users.index.repeat(random.poisson(1.5, size))].reset_index(drop=True)
    left = START + pd.Timedelta(days=DAYS) - orders.entered
    orders["ordered"] = (orders.entered + left * random.random(len(orders))).dt.floor("s")
    orders["amount"] = random.lognormal(3, 0.7, len(orders)).round(2)
    return users, orders[["user", "ordered", "amount"]]


def write_place(folder, users, orders):
    write_table(folder / "assignments.parquet", users)
    write_table(folder / "orders.parquet", orders[orders.user.isin(users.user)])


def shop(folder, users, orders, metrics=METRICS, places=None, top=None, **experiment):
    """Writes and runs the regions, each with the users whose `region` names it."""
    for region, own in users.groupby("region"):
        write_place(folder / region, own.drop(columns="region"), orders)
    spec = {"start": "2026-03-01", "end": "2026-03-03", "variants": {"a": 1, "b": 1}, "segments": ["platform"]}
    config = {
        "unit": "user",
        "regions": {name: {"data": name} for name in ("eu", "us", "jp")} | (places or {}),
        "assignments": {"files": "assignments*.parquet", "variant": "variant", "time": "entered"},
        "sources": {"orders": {"files": "orders*.parquet", "time": "ordered"}},
        "metrics": metrics,
        "experiments": {"trial": spec | {"goals": ["revenue"]} | experiment},
    }
    return run(write_config(folder, config | (top or {})))


def run_job(folder, job, **config):
    """The failure's text, or None."""
    from ab_assets import build_definitions

    definition = build_definitions(folder).resolve_job_def(job)
    (op,) = definition.graph.node_names()
    run_config = {"ops": {op: {"config": config}}, "loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
    done = definition.execute_in_process(run_config, raise_on_error=False)
    return None if done.success else done.failure_data_for_node(op).error.message

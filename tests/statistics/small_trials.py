"""One experiment, `trial`, from data frames through regional files to its scorecard."""

import numpy as np
import pandas as pd
from kit.workspaces import run, write_config, write_table

START = pd.Timestamp("2026-03-01")
MEAN = {"x": {"kind": "mean", "sum": "x"}}
SPEND = {"kind": "mean", "source": "orders", "sum": "amount"}


def day(number):
    """Noon of the experiment's day of that number, counting from 1."""
    return START + pd.Timedelta(days=number - 0.5)


def arms(**values):
    """One row for each unit, with its `x`."""
    variants = np.repeat(list(values), [len(own) for own in values.values()])
    return pd.DataFrame({"user": range(len(variants)), "variant": variants, "x": np.concatenate(list(values.values()))})


def orders_of(*rows):
    return pd.DataFrame(rows, columns=["user", "placed", "amount"])


def write_trial(folder, users, orders=None, metrics=MEAN, top=None, complete=None, **experiment):
    """Units go to the region in their `region` column, or else to three in turn. `entered` dates them."""
    if "region" not in users:
        users = users.assign(region=np.array(["eu", "us", "jp"])[users.user % 3])
    for region, own in users.groupby("region"):
        write_table(folder / region / "assignments.parquet", own)
        if orders is not None:
            write_table(folder / region / "orders.parquet", orders[orders.user.isin(own.user)])
        if complete:
            (folder / region / "_COMPLETE").write_text(str(day(complete).date()))
    config = {
        "unit": "user",
        "min_units": 1,
        "min_segment_units": 1,
        "regions": {region: {"data": region} for region in users.region.unique()},
        "assignments": {"files": "assignments.parquet", "variant": "variant"},
        "metrics": metrics,
        "experiments": {"trial": {"start": "2026-03-01", "variants": {"a": 1, "b": 1}} | experiment},
    }
    if "entered" in users:
        config["assignments"]["time"] = "entered"
    if orders is not None:
        config["sources"] = {"orders": {"files": "orders.parquet", "time": "placed"}}
    return write_config(folder, config | (top or {}))


def trial(*arguments, **options):
    return run(write_trial(*arguments, **options)).scorecard("trial").to_dict()


def with_z(z, units=3000):
    """Values of sd 1 whose mean is `z` standard errors from that of `with_z(0)`, in every third too."""
    return 10 + np.tile([-1, 1], units // 2) + z * np.sqrt(2 / (units - 1))

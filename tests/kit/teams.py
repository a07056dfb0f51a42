"""A small company: two regions, four days, and a treatment that plainly raises revenue."""

import numpy as np
import pandas as pd

from kit import shop
from kit.workspaces import write_config

DAYS = [str(shop.day(offset)) for offset in range(4)]


def tables(seed, gain=5.0):
    random, units = np.random.default_rng(seed), 320
    ids, arms = seed * 1000 + np.arange(units), np.tile(["a", "b"], units // 2)
    at = pd.Timestamp(shop.START) + pd.to_timedelta(np.arange(units) // 80 * 24 + 9, unit="h")
    amounts = random.normal(20, 3, units).round(2) + gain * (arms == "b")
    return {
        "assignments": pd.DataFrame({"user_id": ids, "variant": arms, "assigned_at": at}),
        "orders": pd.DataFrame({"user_id": ids, "amount": amounts, "ordered_at": at + pd.Timedelta(hours=1)}),
    }


def config(regions=("eu", "us"), **top):
    settings = shop.config(regions, metrics={"revenue": shop.METRICS["revenue"]}, **top)
    del settings["sources"]["views"], settings["experiments"]["trial"]["segments"]
    return settings


def deliver(folder, region, seed, gain=5.0, **days):
    shop.deliver(folder / region, tables(seed, gain), **days)


def company(folder, settings, gain=5.0):
    for seed, region in enumerate(settings["regions"]):
        deliver(folder, region, seed, gain)
    return write_config(folder, settings)

"""The small shop under every part of a design: phases, a trigger, `where`, another unit, funnels and covariates."""

import numpy as np
import pandas as pd
from kit import shop

VARIANTS = ("a", "b", "c")
REGIONS = ["eu", "us"]
PHASES = [
    {"from": "2026-03-01", "variants": {"a": 80, "b": 20}},
    {"from": "2026-03-02 14:00", "variants": {"a": 1, "b": 1, "c": 2}},
    {"from": "2026-03-03", "regions": ["eu"], "variants": {"a": 20, "b": 50, "c": 30}},
]
TRIGGER = {"source": "views", "where": "session >= 2"}
STEPS = [{"where": "session < 4"}, {"where": "clicked"}, {"source": "orders", "where": "amount > 5"}]
METRICS = shop.METRICS | {
    "checkout": {"kind": "funnel", "source": "views", "window": "2d", "steps": STEPS},
    "order_value_capped": {
        **{"kind": "ratio", "source": "orders", "sum": "amount", "cap": 60},
        **{"per": {"count": "*", "cap": 2}, "cuped": "2d"},
    },
}
ADJUSTED = {
    "revenue_adjusted": METRICS["revenue"] | {"cuped": "2d", "covariates": ["click_rate", "platform", "age"]},
    "checkout_adjusted": METRICS["checkout"] | {"cuped": "2d", "covariates": ["conversion"]},
}


def shares(assigned, phases):
    """Each row's planned shares of the arms."""
    planned = pd.DataFrame(1 / 3, assigned.index, VARIANTS)
    for phase in phases:
        covered = (assigned.assigned_at >= phase["from"]) & assigned.region.isin(phase.get("regions", REGIONS))
        weights = pd.Series(phase["variants"]).reindex(VARIANTS, fill_value=0)
        planned.loc[covered] = (weights / weights.sum()).to_numpy()
    return planned


def rows(seed, units=1500, phases=PHASES):
    """Every table has `region`, and `account_id`, which a few users of one region share."""
    random, tables = np.random.default_rng(seed), shop.rows(seed, units, variants=VARIANTS)
    for table in tables.values():
        table["account_id"] = table.user_id // 4
        table["region"] = np.array(REGIONS)[table.account_id % 2]
    assignments = tables["assignments"]
    firsts = assignments[assignments.assigned_at >= str(shop.START)].sort_values("assigned_at")
    firsts = firsts.drop_duplicates("user_id").set_index("user_id")
    arms = (shares(firsts, phases).cumsum(axis=1) > random.random((len(firsts), 1))).idxmax(axis=1)
    assignments["variant"] = assignments.user_id.map(arms).fillna("a")
    assignments["age"] = (18 + assignments.user_id % 50).mask(assignments.user_id % 17 == 0)
    return tables


def by_region(tables):
    return {region: {name: own[own.region == region] for name, own in tables.items()} for region in REGIONS}


def config(regions=REGIONS, metrics=METRICS, top=None, **experiment):
    settings = shop.config(regions, variants=VARIANTS, metrics=metrics, **top or {})
    settings["experiments"]["trial"] |= experiment
    return settings

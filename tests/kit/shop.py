"""Small random rows with every awkwardness that the counting rules name, and a config with every kind and option."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from kit.workspaces import write_config, write_table

START = date(2026, 3, 1)
TIMES = {"assignments": "assigned_at", "orders": "ordered_at", "views": "viewed_at"}
METRICS = {
    "conversion": {"kind": "proportion", "source": "orders", "where": "amount > 5"},
    "conversion_cuped": {"kind": "proportion", "source": "orders", "cuped": "2d"},
    "day_two_return": {"kind": "proportion", "source": "views", "window": ["1d", "2d"], "posterior": "day"},
    "revenue": {"kind": "mean", "source": "orders", "sum": "amount"},
    "revenue_capped": {"kind": "mean", "source": "orders", "sum": "amount", "cap": 40, "cuped": "2d"},
    "revenue_p90_cap": {"kind": "mean", "source": "orders", "sum": "amount", "cap": "p90"},
    "exposures": {"kind": "mean", "count": "*"},
    "clicks_per_session": {"kind": "ratio", "source": "views", "sum": "clicked", "per": {"distinct": "session"}},
    "click_rate": {
        **{"kind": "ratio", "source": "views", "sum": "clicked", "per": {"count": "*"}},
        **{"posterior": "unit", "cuped": "2d"},
    },
    "load_p90": {"kind": "percentile", "at": 90, "source": "views", "each": "load_ms", "better": "lower"},
    "first_day_load": {"kind": "percentile", "at": 50, "source": "views", "each": "load_ms", "window": "1d"},
    "spend_p75": {"kind": "percentile", "at": 75, "source": "orders", "sum": "amount"},
}


def day(offset):
    return START + timedelta(offset)


def rows(seed, units=400, days=4, variants=("a", "b"), text_ids=False):
    random = np.random.default_rng(seed)
    ids = random.permutation(units * 3)[:units]
    ids = np.array([f"user-{n:x}" for n in ids]) if text_ids else ids

    def times(count, first):
        # Whole hours, so that rows often fall on the very instant of an entry, a window's edge or midnight.
        return pd.Timestamp(START) + pd.to_timedelta(random.integers(first * 24, days * 24, count), unit="h")

    who = np.concatenate([np.arange(units), random.integers(0, units, units // 2)])
    arms = random.choice(variants, units)[who]
    strays = random.random(len(who)) < 0.004
    arms = np.where(strays, random.choice([*variants, "retired"], len(who)), arms)
    platforms = random.choice(np.array(["ios", "web", None]), units)[who]
    buyers, viewers = random.integers(0, units, units * 2), (random.random(units * 10) ** 2 * units).astype(int)
    amounts = random.lognormal(2.5, 1, len(buyers)).round(2)
    return {
        "assignments": pd.DataFrame(
            {"user_id": ids[who], "variant": arms, "platform": platforms, "assigned_at": times(len(who), -1)}
        ),
        "orders": pd.DataFrame(
            {
                "user_id": ids[buyers],
                "amount": np.where(random.random(len(buyers)) < 0.02, np.nan, amounts),
                "ordered_at": times(len(buyers), -2),
            }
        ),
        "views": pd.DataFrame(
            {
                "user_id": ids[viewers],
                "session": random.integers(0, 6, len(viewers)),
                "clicked": random.random(len(viewers)) < 0.3,
                "load_ms": random.lognormal(5 + viewers % 3 / 2, 0.6),
                "viewed_at": times(len(viewers), -2),
            }
        ),
    }


def config(regions, days=4, variants=("a", "b"), metrics=METRICS, **top):
    return {
        "unit": "user_id",
        "min_units": 1,
        "min_segment_units": 1,
        "regions": {name: {"data": name} for name in regions},
        "assignments": {"files": "assignments/*", "variant": "variant", "time": "assigned_at"},
        "sources": {name: {"files": f"{name}/*", "time": TIMES[name]} for name in ("orders", "views")},
        "metrics": dict(metrics),
        "experiments": {
            "trial": {
                **{"start": START, "end": day(days - 1), "variants": dict.fromkeys(variants, 1)},
                **{"goals": list(metrics)[:1], "segments": ["platform"]},
            }
        },
        **top,
    }


def split(tables, regions, seed=0):
    """Each region's tables, with units dealt out at random."""
    ids = pd.concat([table.user_id for table in tables.values()]).unique()
    homes = pd.Series(np.random.default_rng(seed).choice(list(regions), len(ids)), ids)
    return {r: {name: t[t.user_id.map(homes) == r] for name, t in tables.items()} for r in regions}


def daily_files(tables, suffix="parquet"):
    return {
        f"{name}/{when}.{suffix}": part
        for name, table in tables.items()
        for when, part in table.groupby(table[TIMES[name]].dt.date)
    }


def deliver(folder, tables, first=None, last=None, suffix="parquet"):
    for name, part in daily_files(tables, suffix).items():
        if str(first or "") <= name.split("/")[1][:10] <= str(last or "9"):
            write_table(folder / name, part)


def lay_out(folder, by_region, settings, suffix="parquet"):
    for region, tables in by_region.items():
        deliver(folder / region, tables, suffix=suffix)
    return write_config(folder, settings)


def figures(card):
    """What must not depend on how units are split, or on the order in which rows came."""
    card = card if isinstance(card, dict) else card.to_dict()
    found = {("units", name): units for name, units in card["units"].items()}
    found |= {("health", name): check["count"] for name, check in card["health"].items() if "count" in check}
    for r in card["results"]:
        key = (r["metric"], r["variant"], str(r["segment"]))
        found |= {(*key, arm, f): r[arm][f] for arm in ("control", "treatment") for f in ("units", "value", "sd")}
        found |= {(*key, f): r[f] for f in ("diff", "se", "z", "p", "lift", "lift_low", "p_sequential")}
    return {key: figure for key, figure in found.items() if figure is not None}


def assert_same(card, expected):
    # The absolute part is for differences that are exactly 0, which no relative tolerance can meet.
    assert figures(card) == pytest.approx(figures(expected), rel=1e-9, abs=1e-12)


def assert_same_days(workspace, expected, days, experiment="trial"):
    for offset in range(days):
        assert_same(workspace.scorecard(experiment, day(offset)), expected.scorecard(experiment, day(offset)))

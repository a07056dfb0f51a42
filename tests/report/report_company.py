"""A company's 40 experiments, with one in each state that a page has to tell apart. Its last day is yesterday."""

import os

import numpy as np
import pandas as pd
import pytest
from kit.workspaces import run, write_config, write_table

from ab_assets.errors import InputError

TODAY = pd.Timestamp.now("UTC").tz_localize(None).normalize()
DAYS = 6
START = TODAY - pd.Timedelta(days=DAYS)
HEBREW, HEBREW_GOAL, ARABIC_GOAL, ARABIC_ARM = "קופה חדשה", "המרה", "الإيرادات", "صفحة واحدة"
CITIES = [f"city {number}" for number in range(30)]
SHOWN = [f"metric_{number}" for number in range(23)]


def day(number):
    """The first is 1."""
    return str((START + pd.Timedelta(days=number - 1)).date())


def _units(random, region, experiment, count, rates, shares=None, slow=(), days=DAYS):
    """`rates` has each arm's conversion, and `slow` the arms that load slowly."""
    arms = random.choice(list(rates), count, p=shares) if shares else np.resize(list(rates), count)
    before = random.gamma(2, 20, count)
    bought = random.random(count) < pd.Series(arms).map(rates).to_numpy()
    return pd.DataFrame(
        {
            "id": [f"{region}-{experiment}-{number}" for number in range(count)],
            "experiment": experiment,
            "variant": arms,
            "at": START + pd.to_timedelta(random.integers(0, days * 86_400 - 60, count), unit="s"),
            "city": random.choice(CITIES, count),
            "bought": bought.astype(int),
            "before": before,
            "spend": before + random.normal(0, 8, count) + 10 * bought,
            "load": random.gamma(9, np.where(np.isin(arms, slow), 125, 100)),
        }
    )


def _events(random, units):
    """Seven in ten open the cart, and those who buy pay after that."""
    cart = units[random.random(len(units)) < 0.7]
    steps = {
        "cart": cart,
        "address": cart[(random.random(len(cart)) < 0.4) | (cart.bought > 0)],
        "paid": cart[cart.bought > 0],
    }
    return pd.concat(
        pd.DataFrame({"id": own.id, "page": page, "at": own["at"] + pd.Timedelta(seconds=10 * number)})
        for number, (page, own) in enumerate(steps.items(), 1)
    )


def _tables(random, region):
    def units(*arguments, **options):
        return _units(random, region, *arguments, **options)

    level, gain = {"control": 0.2, "new": 0.2}, {"control": 0.2, "new": 0.3}
    if region == "apac":
        return {"units": units("late", 400, level, days=1)}
    ramp = units("shipped", 5000, {"control": 0.2, "one_page": 0.3})
    ramp = ramp[(ramp["at"] >= day(3)) | (ramp.variant == "control") | (random.random(len(ramp)) < 0.25)]
    four = {"control": 0.2, "one_page": 0.32, "express": 0.29, "carousel": 0.2}
    imbalanced = units("imbalanced", 2000, gain)
    imbalanced.loc[imbalanced.variant == "new", ["before", "spend"]] -= 4
    triggered = units("triggered", 1000, gain)
    held = units("held", 1200, gain)
    frames = [
        ramp,
        imbalanced,
        held,
        triggered,
        units("waiting", 1500, {"control": 0.2, "new": 0.22}),
        units("futile", 3000, {"control": 0.2, "new": 0.19}),
        units("late", 1200, level),
        units("unhealthy", 3000, gain, [0.58, 0.42] if region == "us" else None),
        units("four_arms", 8000, four, slow=["carousel"]),
        units("regional_harm", 9000 if region == "eu" else 300, gain, slow=["new"] * (region == "us")),
        units("decided", 600, gain),
        units(HEBREW, 1500, {"ביקורת": 0.2, ARABIC_ARM: 0.3}),
        *(units(f"trial_{number:02}", 200, gain if number % 3 else level, days=1) for number in range(27)),
    ]
    return {
        "units": pd.concat(frames),
        "views": _events(random, pd.concat([ramp, triggered])),
        "refunds": held[["id", "at", "spend"]],
    }


def _experiments():
    def experiment(*variants, end=DAYS, **options):
        usual = {"start": day(1), "end": day(end), "regions": ["eu", "us"], "goals": ["conversion"], "metrics": []}
        return {**usual, "variants": dict.fromkeys(variants or ("control", "new"), 1), **options}

    guarded = {"guardrails": ["load"], "margins": {"load": "5%"}}
    return {
        "shipped": experiment(
            *("control", "one_page"),
            **guarded,
            owner="payments",
            tags=["checkout", "web"],
            hypothesis="Fewer steps, more orders",
            phases=[
                {"from": day(1), "variants": {"control": 80, "one_page": 20}},
                {"from": day(3), "variants": {"control": 50, "one_page": 50}},
            ],
            metrics=["checkout", "spend", "two_days"],
        ),
        "triggered": experiment(goals=["checkout"], trigger={"source": "views", "where": "page = 'cart'"}),
        "waiting": experiment(end=21, effect="10%", owner="growth", guardrails=["load"], metrics=["spend"]),
        "futile": experiment(end=7, effect="10%", owner="growth"),
        "late": experiment(end=21, regions=["eu", "us", "apac"], owner="search"),
        "held": experiment(end=21, metrics=["refunds"], owner="payments", tags=["checkout"]),
        "unhealthy": experiment(metrics=["spend"]),
        "four_arms": experiment(
            *("control", "one_page", "express", "carousel"), **guarded, metrics=SHOWN, segments=["city"]
        ),
        "regional_harm": experiment(**guarded),
        "imbalanced": experiment(goals=["spend"]),
        "decided": experiment(end=21, owner="growth"),
        "next_month": experiment(start=day(30), end=40),
        HEBREW: experiment(
            "ביקורת", ARABIC_ARM, goals=[HEBREW_GOAL, ARABIC_GOAL], hypothesis="פחות צעדים, יותר הזמנות"
        ),
        **{f"trial_{number:02}": experiment(end=1, regions=["eu"], tags=["trial"]) for number in range(27)},
    }


def company(folder):
    random = np.random.default_rng(15)
    conversion = {"kind": "proportion", "where": "bought > 0", "posterior": "none"}
    steps = [{"where": f"page = '{page}'"} for page in ("cart", "address", "paid")]
    metrics = {
        "conversion": conversion | {"description": "The share of users who ordered."},
        HEBREW_GOAL: conversion,
        ARABIC_GOAL: {"kind": "mean", "sum": "bought * 30"},
        "load": {"kind": "mean", "sum": "load", "better": "lower"},
        "spend": {"kind": "mean", "sum": "spend", "cuped": {"sum": "before"}},
        "checkout": {"kind": "funnel", "source": "views", "steps": steps, "posterior": "none"},
        "two_days": {"kind": "mean", "source": "views", "count": "*", "window": "2d"},
        "refunds": {"kind": "mean", "source": "refunds", "sum": "spend"},
        **{name: {"kind": "mean", "sum": "before"} for name in SHOWN},
    }
    config = {
        "unit": "id",
        "min_units": 1,
        "min_segment_units": 1,
        "regions": {region: {"data": region, "due": "1d"} for region in ("eu", "us", "apac")},
        "assignments": {"files": "units.parquet", "experiment": "experiment", "variant": "variant", "time": "at"},
        "sources": {name: {"files": f"{name}.parquet", "time": "at"} for name in ("views", "refunds")},
        "metrics": metrics,
        "experiments": _experiments(),
    }
    for region in config["regions"]:
        for table, frame in _tables(random, region).items():
            write_table(folder / region / f"{table}.parquet", frame)
        (folder / region / "_COMPLETE").write_text(day(1 if region == "apac" else DAYS))
        for path in (folder / region).iterdir():
            os.utime(path, (START.timestamp(),) * 2)
    workspace = run(write_config(folder, config))
    workspace.decide("decided", "stop", why="The supplier withdrew the offer")
    refunds = pd.read_parquet(folder / "eu" / "refunds.parquet")
    write_table(folder / "eu" / "refunds.parquet", refunds[refunds["at"].dt.strftime("%F") != day(2)])
    with pytest.raises(InputError, match="held"):
        run(folder, posteriors=True)
    return workspace

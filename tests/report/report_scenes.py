"""Workspaces whose scorecards between them show all that a format has to cope with."""

import os

import numpy as np
import pandas as pd
from kit.workspaces import run, write_config, write_table

START = pd.Timestamp("2026-03-01")
HOSTILE = ["<b>x</b>", "=1+1", "it's", "a|b", "[red]", "\x1b[31mred", "two\nlines", '"><img src=x>', "@a *b* [c](d)"]
HOSTILE_EXPERIMENT = "</title><script>alert(1)</script>"
LONG = "a_name_that_goes_on_and_on_with_nowhere_to_break_" * 2


def _units(random, experiment, count, variants, shares=None, days=6, **segments):
    entered = START + pd.to_timedelta(random.integers(0, days * 86_400, count), unit="s")
    chosen = random.choice(variants, count, p=shares) if shares else np.resize(variants, count)
    columns = {name: random.choice(np.array(values, object), count) for name, values in segments.items()}
    frame = pd.DataFrame({"experiment": experiment, "variant": chosen, "at": entered, **columns})
    return frame.assign(
        bought=(random.random(count) < np.where(chosen == "one_page", 0.3, 0.2)).astype(int),
        spend=random.gamma(2, 20, count),
        load=random.gamma(9, np.where(chosen == "carousel", 130, 100)),
        only_treated=(chosen != variants[0]) * random.random(count),
        big=1e9 + random.normal(size=count),
    )


def _write(folder, frames, **config):
    for region, frame in frames.items():
        write_table(folder / region / "units.parquet", frame)
        (folder / region / "_COMPLETE").write_text("2026-03-06")
        arrived = (pd.Timestamp("2026-03-07", tz="UTC") + pd.Timedelta(hours=29 if region == "us" else 3)).timestamp()
        for path in (folder / region).iterdir():
            os.utime(path, (arrived, arrived))
    assignments = {"files": "units.parquet", "experiment": "experiment", "variant": "variant", "time": "at"}
    regions = {region: {"data": region} for region in frames}
    return write_config(folder, {"regions": regions, "assignments": assignments, "min_segment_units": 5, **config})


def _experiment(variants, **options):
    usual = {"start": "2026-03-01", "end": "2026-03-06", "goals": ["conversion"], "guardrails": ["load_p95"]}
    return {**usual, "variants": dict.fromkeys(variants, 1), "metrics": ["spend"], **options}


def shop(folder):
    random = np.random.default_rng(7)
    platforms = {"platform": ["ios", "android", "web", None]}
    arms = {
        "shipped": ["control", "one_page", "carousel"],
        "waiting": ["control", "new_copy"],
        "stopped": ["control", "carousel"],
        "unhealthy": ["control", "one_page"],
        "degenerate": ["control", "treated"],
        "empty": ["control", "treated"],
        HOSTILE_EXPERIMENT: HOSTILE,
    }

    def region(name, count):
        frames = [_units(random, e, count, arms[e], **platforms) for e in ("shipped", "waiting", "stopped")]
        shares = [0.58, 0.42] if name == "us" else None
        frames.append(_units(random, "unhealthy", count, arms["unhealthy"], shares, **platforms))
        frames.append(_units(random, "degenerate", 4 if name == "us" else 200, arms["degenerate"], **platforms))
        frames.append(_units(random, HOSTILE_EXPERIMENT, 1800, HOSTILE, platform=[*HOSTILE, "-5"]))
        return pd.concat(frames)

    metrics = {
        "conversion": {"kind": "proportion", "where": "bought > 0"},
        "by_day": {"kind": "proportion", "where": "bought > 0", "posterior": "day"},
        "load_p95": {"kind": "percentile", "at": 95, "sum": "load", "better": "lower"},
        "spend": {"kind": "mean", "sum": "spend"},
        "from_zero": {"kind": "mean", "sum": "only_treated"},
        "constant": {"kind": "mean", "count": "*"},
        "big": {"kind": "mean", "sum": "big"},
        "loss": {"kind": "mean", "sum": "-spend"},
        "hit_rate": {"kind": "ratio", "sum": "bought", "per": {"sum": "2"}, "posterior": "unit"},
        "<i>m</i>|[bold]": {"kind": "proportion", "where": "'</code><b>' <> '' and spend > 10"},
    }
    experiments = {name: _experiment(variants, segments=["platform"]) for name, variants in arms.items()}
    experiments["waiting"] |= {"end": "2026-03-21", "metrics": ["spend", "by_day"]}
    experiments["degenerate"]["metrics"] = ["from_zero", "constant", "big", "loss", "hit_rate"]
    experiments[HOSTILE_EXPERIMENT] |= {"goals": ["<i>m</i>|[bold]"], "guardrails": [], "metrics": []}
    experiments["pending"] = _experiment(["control", "treated"], start="2026-04-01", end="2026-04-14")
    frames = {"eu": region("eu", 9000), "us": region("us", 6000)}
    return run(_write(folder, frames, metrics=metrics, experiments=experiments), posteriors=True)


def crowded(folder):
    """20 regions, 20 metrics, 4 arms and 30 segments, with long names."""
    random = np.random.default_rng(8)
    variants = ["control", "b", "日本語の長い名前" * 3, LONG]
    cities = [LONG, *(f"city {number}" for number in range(29))]
    names = [LONG[:60], *(f"region-{number}" for number in range(19))]
    frames = {name: _units(random, LONG, 1600, variants, days=2, city=cities) for name in names}
    metrics = {name: {"kind": "mean", "sum": "spend"} for name in (LONG, *(f"metric_{n}" for n in range(18)))}
    metrics["big"] = {"kind": "mean", "sum": "big"}
    experiment = _experiment(variants, end="2026-03-02", goals=[LONG], guardrails=[], segments=["city"])
    del experiment["metrics"]
    return run(_write(folder, frames, min_units=1, metrics=metrics, experiments={LONG: experiment}))

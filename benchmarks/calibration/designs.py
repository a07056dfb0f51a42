"""Triggers and funnels, from files through a whole run. Each segment of one large experiment is a small experiment."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator

from ab_assets import Workspace
from ab_assets.scorecard.card import Card, Result
from benchmarks.calibration.fixed_horizon import GAIN, Rates, rates_of
from benchmarks.calibration.simulation import START

_TRIGGERED, _CHECKS_OUT, _PAYS, _IN_TIME = 0.4, 0.5, 0.6, 0.75
_AT_ONCE = 250
_ARMS = {"control": 1, "same": 1, "planted": 1 + GAIN}  # each one's scale on the chance of paying
_STEPS = [{"source": "events", "where": f"step = {step}"} for step in (1, 2)]
_METRICS = {
    "mean, `trigger`": {"kind": "mean", "source": "events", "sum": "amount"},
    "funnel, `trigger`": {"kind": "funnel", "steps": _STEPS, "posterior": "none"},
}
# In the control. Payments before the trigger, or out of order, must not count.
_TRUE_VALUES = [_CHECKS_OUT * _PAYS * np.exp(3.5), _CHECKS_OUT * _PAYS * _IN_TIME]
DATA = ["40% trigger; skewed, 70% zeros", "40% trigger; some steps out of order"]


def measure(experiments: int, arm_units: int, random: Generator) -> dict[str, Rates]:
    """`arm_units` are those that enter."""
    results: list[Result] = []
    for first in range(0, experiments, _AT_ONCE):
        with tempfile.TemporaryDirectory() as folder:
            _write(Path(folder), min(_AT_ONCE, experiments - first), round(arm_units / _TRIGGERED), random)
            workspace = Workspace(folder)
            workspace.run()
            results += [own for own in Card.from_dict(workspace.scorecard("trial").to_dict()).results if own.segment]
    return {
        name: rates_of(
            *([own for own in results if (own.metric, own.variant) == (name, arm)] for arm in ("same", "planted")),
            value,
            value * (1 + GAIN),
        )
        for name, value in zip(_METRICS, _TRUE_VALUES, strict=True)
    }


def _write(folder: Path, experiments: int, arm_units: int, random: Generator) -> None:
    count = experiments * arm_units * len(_ARMS)
    users, arms, start = np.arange(count), random.integers(len(_ARMS), size=count), np.datetime64(START, "h")
    triggered = users[random.random(count) < _TRIGGERED]
    checking_out = triggered[random.random(len(triggered)) < _CHECKS_OUT]
    paying = checking_out[random.random(len(checking_out)) < _PAYS * np.array(list(_ARMS.values()))[arms[checking_out]]]
    early = users[random.random(count) < 0.05]
    steps = [
        (early, 2, 1, 50.0),
        (triggered, 0, 2, 0.0),
        (checking_out, 1, 4, 0.0),
        (paying, 2, np.where(random.random(len(paying)) < _IN_TIME, 5, 3), random.lognormal(3, 1, len(paying))),
    ]
    events = [
        pd.DataFrame({"user": who, "step": step, "ts": start + hour, "amount": x}) for who, step, hour, x in steps
    ]
    variants = pd.Categorical.from_codes(arms, list(_ARMS))
    (data := folder / "data").mkdir()
    pd.concat(events).to_parquet(data / "events.parquet", index=False)
    pd.DataFrame({"user": users, "variant": variants, "ts": start, "part": users % experiments}).to_parquet(
        data / "users.parquet"
    )
    (data / "_COMPLETE").write_text(str(START))
    trial = {"start": str(START), "end": str(START), "variants": dict.fromkeys(_ARMS, 1), "segments": ["part"]}
    config = {
        "unit": "user",
        "regions": {"eu": {"data": "data"}},
        "assignments": {"files": "users.parquet", "variant": "variant", "time": "ts"},
        "sources": {"events": {"files": "events.parquet", "time": "ts"}},
        "metrics": _METRICS,
        "experiments": {"trial": trial | {"trigger": {"source": "events", "where": "step = 0"}}},
    }
    (folder / "ab.yaml").write_text(json.dumps(config))

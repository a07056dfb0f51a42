"""How many units CUPED and `covariates` need, as a share of a t-test's: on a generated shop, and on RAND.

Usage: covariates.py [RAND_HIE_CSV]. Prints Markdown. Units needed go with the variance of the difference.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from ab_assets import Workspace

START = pd.Timestamp("2026-03-01")
Tables = dict[str, pd.DataFrame]

SHOP_METRICS = {
    "conversion": {"kind": "proportion", "source": "orders"},
    "revenue": {"kind": "mean", "source": "orders", "sum": "amount"},
    "sessions": {"kind": "mean", "source": "sessions", "count": "*"},
}
RAND_METRICS = {
    "visits": {"kind": "mean", "source": "years", "sum": "mdvis"},
    "capped spending": {"kind": "mean", "source": "years", "sum": "meddol", "cap": 2000},
    "admissions": {"kind": "mean", "source": "years", "sum": "totadm"},
}


def shop(units: int, ordering: float, seed: int = 0) -> Tables:
    """Users enter over 14 days. Three in ten are new, and the others have 14 days of history before the start.

    `ordering` is the share of sessions that end in an order.
    """
    random = np.random.default_rng(seed)
    entries, platforms = 14 * random.beta(1, 1.6, units), random.choice(3, units)
    activity = random.gamma(1, size=units) * np.array([0.3, 0.5, 0.4])[platforms]
    buying, basket = random.beta(1, 1 / ordering - 1, units), random.lognormal(3.5 + 0.2 * platforms, 0.5)
    since = np.where(random.random(units) < 0.3, entries, -14)
    visitors = np.repeat(np.arange(units), random.poisson(activity * (14 - since)))
    sessions = pd.DataFrame({"user": visitors, "at": _times(random.uniform(since[visitors], 14))})
    orders = sessions[random.random(len(sessions)) < buying[visitors]]
    amounts = basket[orders.user] * random.lognormal(0, 0.4, len(orders))
    assignments = pd.DataFrame({"user": range(units), "platform": np.array(["android", "ios", "web"])[platforms]})
    assignments = assignments.assign(variant=random.choice(["a", "b"], units), at=_times(entries))
    return {"assignments": assignments, "sessions": sessions, "orders": orders.assign(amount=amounts)}


def rand(path: Path, seed: int = 0) -> Tables:
    """Those with years 1 to 3, in new random arms. A year stands as a day, and the first is their history."""
    years = pd.read_csv(path).rename(columns={"zper": "user"}).query("year <= 3")
    years = years[years.groupby("user").year.transform("nunique") == 3]
    people = years.drop_duplicates("user")[["user", "site", "female"]].assign(at=START + pd.Timedelta(hours=1))
    people["site"] = "site " + people.site.astype(str)
    people["variant"] = np.random.default_rng(seed).choice(["a", "b"], len(people))
    return {"assignments": people, "years": years.assign(at=_times(years.year.to_numpy() - 1.5))}


def _times(days: np.ndarray) -> pd.DatetimeIndex:
    return START + pd.to_timedelta(np.floor(days * 86400), unit="s")


def write_workspace(folder: Path, tables: Tables, metrics: dict, columns: list[str], days: int) -> Path:
    """Each metric three times: plain, with CUPED, and with the other metrics and the columns as covariates."""
    for name, table in tables.items():
        table.to_parquet(folder / f"{name}.parquet", index=False)
    end = str((START + pd.Timedelta(days=days - 1)).date())
    (folder / "_COMPLETE").write_text(end)
    defined = {}
    for name, metric in metrics.items():
        cuped = metric | {"cuped": "14d", "posterior": "none"}
        covariates = [*(other for other in metrics if other != name), *columns]
        defined |= {name: metric | {"posterior": "none"}, f"{name} 1": cuped}
        defined[f"{name} all"] = cuped | {"covariates": covariates}
    sources = {name: {"files": f"{name}.parquet", "time": "at"} for name in tables}
    config = {"unit": "user", "assignments": sources.pop("assignments") | {"variant": "variant"}, "sources": sources}
    experiment = {"start": str(START.date()), "end": end, "variants": {"a": 1, "b": 1}}
    (folder / "ab.yaml").write_text(json.dumps(config | {"metrics": defined, "experiments": {"trial": experiment}}))
    return folder


def units_needed(workspace: Workspace, metric: str) -> tuple[float, float]:
    """With one covariate, and with all."""
    errors = {result["metric"]: result["se"] for result in workspace.scorecard("trial").to_dict()["results"]}
    return (errors[f"{metric} 1"] / errors[metric]) ** 2, (errors[f"{metric} all"] / errors[metric]) ** 2


def main(rand_csv: str | None = None) -> None:
    cases = {
        f"Shop, orders in {ordering:.0%} of sessions": (shop(200_000, ordering), SHOP_METRICS, ["platform"], 14)
        for ordering in (0.08, 0.25)
    }
    if rand_csv:
        cases["RAND"] = (rand(Path(rand_csv)), RAND_METRICS, ["site", "female"], 2)
    print("| Data | Metric | CUPED | Covariates | Fewer than CUPED |\n|---|---|--:|--:|--:|")
    for title, case in cases.items():
        with tempfile.TemporaryDirectory() as folder:
            workspace = Workspace(write_workspace(Path(folder), *case))
            workspace.run()
            for metric in case[1]:
                one, every = units_needed(workspace, metric)
                print(f"| {title} | {metric} | {one:.2f} | {every:.2f} | {1 - every / one:.0%} |")


if __name__ == "__main__":
    main(*sys.argv[1:])

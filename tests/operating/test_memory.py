import subprocess
import sys

import numpy as np
import pandas as pd
from kit import shop
from kit.workspaces import write_config, write_table

from ab_assets import Workspace


def test_a_month_of_two_large_segments_stays_within_memory(tmp_path):
    random, units = np.random.default_rng(0), 40_000
    users = pd.DataFrame({"user_id": range(units), "variant": random.choice(["a", "b"], units)})
    users = users.assign(city=random.integers(0, 1000, units), shop=random.integers(0, 1000, units))
    write_table(tmp_path / "eu/users.parquet", users)
    orders = pd.DataFrame(
        {"user_id": random.integers(0, units, 5 * units), "amount": random.lognormal(3, 1, 5 * units)}
    )
    orders["ordered_at"] = pd.Timestamp(shop.START) + pd.to_timedelta(random.integers(0, 32 * 24, len(orders)), "h")
    write_table(tmp_path / "eu/orders/all.parquet", orders)
    metrics = {name: shop.METRICS[name] for name in ("revenue", "revenue_capped")}
    settings = shop.config(["eu"], 32, metrics=metrics, memory="500MB")
    settings["assignments"] = {"files": "users.parquet", "variant": "variant"}
    settings["experiments"]["trial"]["segments"] = ["city", "shop"]

    # Through a small process, since a child's peak starts at its parent's size.
    peak = "resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024"
    script = f"import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); print({peak})"
    command = [sys.executable, "-c", script, sys.executable, "-m", "ab_assets", "run", "--region", "eu"]
    used = int(subprocess.check_output(command, cwd=write_config(tmp_path, settings)))
    assert len(Workspace(tmp_path).scorecard("trial", shop.day(31), "eu").to_dict()["results"]) > 3900
    assert used < 500e6

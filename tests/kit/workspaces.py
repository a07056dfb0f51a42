"""Writing workspaces, and running them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from ab_assets import Workspace
from ab_assets.pipeline.graph import PAGES, POSTERIORS, RESULTS
from ab_assets.pipeline.run import conclude, rounds
from ab_assets.pipeline.sides import Sides
from ab_assets.pipeline.work import make

REPOSITORY = Path(__file__).parents[2]


def write_config(folder, config):
    """JSON is YAML."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "ab.yaml").write_text(config if isinstance(config, str) else json.dumps(config, indent=1, default=str))
    return folder


def write_table(path, frame):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        frame.to_parquet(path, index=False)
    elif ".jsonl" in path.suffixes:
        frame.to_json(path, orient="records", lines=True, date_format="iso", date_unit="us", double_precision=15)
    else:
        frame.to_csv(path, index=False, sep="\t" if ".tsv" in path.suffixes else ",")


def run(folder, scope=None, posteriors=False):
    """`ab-assets run` without Dagster, which costs more than a small test's rows. Posteriors bring pages too."""
    workspace = Workspace(folder)
    sides = Sides.open(workspace.host(scope))
    for assets in rounds(sides):
        make(sides, [path for path in assets if posteriors or path not in (POSTERIORS, PAGES, RESULTS)])
    conclude(sides)
    return workspace


def cli(folder, *arguments, status=0, **variables):
    """The real command, in a process of its own."""
    command = [sys.executable, "-m", "ab_assets", *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True, timeout=300)
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def result(card, metric, variant=None, segment=None):
    card = card if isinstance(card, dict) else card.to_dict()
    return next(
        r
        for r in card["results"]
        if (r["metric"], r["segment"]) == (metric, segment) and variant in (None, r["variant"])
    )


def real_data(name):
    folder = os.environ.get("AB_ASSETS_REAL_DATA")
    if not folder:
        pytest.skip("AB_ASSETS_REAL_DATA is not set")
    return Path(folder) / name

"""The manual's examples run, and its tables and the JSON Schema match the models."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from kit.workspaces import REPOSITORY, cli, result, run, write_config
from ruamel.yaml import YAML

from ab_assets import Workspace
from ab_assets.config import limits
from ab_assets.metrics.kinds import KINDS
from ab_assets.onboarding.schema import config_schema


def page(name):
    return (REPOSITORY / "docs" / name).read_text(encoding="utf-8")


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


def as_an_editor_sees(text):
    return json.loads(json.dumps(YAML().load(text), default=str))


def test_the_tutorial_runs_as_written(tmp_path):
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def shell(script):
        done = subprocess.run(
            ["sh", "-ec", script], cwd=tmp_path, env=os.environ | path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr

    *one_file, regions = blocks("tutorial.md", "sh")
    shell("".join(one_file))
    drafted = as_an_editor_sees((tmp_path / "ab.yaml").read_text())
    drafted["experiments"]["signup"]["start"] = "2026-03-01"
    assert drafted == as_an_editor_sees(*blocks("tutorial.md", "yaml"))
    pooled = Workspace(tmp_path).scorecard("signup").to_dict()
    shell(regions)
    merged = Workspace(tmp_path).scorecard("signup").to_dict()
    assert (pooled["verdict"], merged["verdict"], merged["regions"]) == ("ship", "ship", ["eu", "us"])
    for metric in drafted["metrics"]:
        assert result(merged, metric)["z"] == pytest.approx(result(pooled, metric)["z"], rel=1e-9)


def test_the_untidy_file_reads_as_the_manual_says(tmp_path):
    (tmp_path / "users.csv").write_text(*blocks("files.md", "csv"))
    config = {
        "unit": "user_id",
        "min_units": 1,
        "assignments": {"files": "users.csv", "variant": "variant", "time": "day"},
        "metrics": {name: {"kind": "mean", "sum": name} for name in ("amount", "bought")},
        "experiments": {"test": {"start": "2026-03-14", "variants": {"control": 1, "new": 1}}},
    }
    card = run(write_config(tmp_path, config)).scorecard("test")
    values = [result(card, name)[arm]["value"] for name in config["metrics"] for arm in ("control", "treatment")]
    assert values == [1234.5, 20, 1, 0]


def test_the_reference_names_every_key_kind_and_limit():
    schema, text = config_schema(), page("config.md")
    keys = {key for section in (schema, *schema["$defs"].values()) for key in section.get("properties", ())}
    assert [key for key in (*keys, *KINDS) if f"`{key}`" not in text] == []
    stated = text.partition("## Limits")[2].partition("## init")[0]
    sizes = {name: size for name, size in vars(limits).items() if name.isupper()}
    sizes["CONFIG_BYTES"] //= 1024
    assert [name for name, size in sizes.items() if f" {size:,} " not in stated] == []


def test_the_schema_accepts_the_examples(tmp_path):
    schema = json.loads(cli(tmp_path, "schema").stdout)
    jsonschema.Draft202012Validator.check_schema(schema)
    for text in (*blocks("config.md", "yaml"), (REPOSITORY / "ab_assets/demo/ab.yaml").read_text()):
        jsonschema.validate(as_an_editor_sees(text), schema)
        assert Workspace(write_config(tmp_path, text)).host().experiments


@pytest.mark.parametrize(("old", "new"), [("kind: mean", "kind: maen"), ("goals:", "gaols:"), ("at: 95", "at: 195")])
def test_the_schema_rejects_mistakes(old, new):
    (example,) = blocks("config.md", "yaml")
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(as_an_editor_sees(example.replace(old, new)), config_schema())

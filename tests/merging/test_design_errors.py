import designs
import pytest
from designs import METRICS, STEPS
from kit import shop
from kit.workspaces import run, write_config

from ab_assets import InputError, Workspace

MEAN = METRICS["revenue"]


@pytest.mark.parametrize(
    ("experiment", "metric", "message"),
    [
        ({"phases": [{"from": "soon", "variants": {"a": 1}}]}, MEAN, "phases.from: write a day"),
        ({"phases": [{"form": "2026-03-01", "variants": {"a": 1}}]}, MEAN, "Did you mean `from`"),
        ({"phases": [{"from": "2026-03-01", "variants": {"d": 1}}]}, MEAN, "there is no variant `d`"),
        ({"phases": [{"from": "2026-03-01", "variants": {"a": 0}}]}, MEAN, "every weight is 0"),
        ({"phases": [{"from": "2026-03-01", "variants": {"a": 1}, "regions": "jp"}]}, MEAN, "no region `jp`"),
        ({"trigger": {"source": "view"}}, MEAN, "trigger.source: there is no source `view`"),
        ({"trigger": {"source": "plans"}}, MEAN, "trigger: this needs dated rows"),
        ({"trigger": {}}, MEAN, "say at which row a unit enters"),
        ({"unit": "account_id", "segments": ["account_id"]}, MEAN, "ids may not leave"),
        ({}, {"kind": "funnel", "steps": STEPS[2:]}, "give two or more `steps`"),
        ({}, {"kind": "funnel", "steps": [*STEPS, {"source": "plans"}]}, "steps: this needs dated rows"),
        ({}, {"kind": "funnel", "steps": [*STEPS, {"source": "x"}]}, "steps.source: there is no source `x`"),
        ({}, METRICS["checkout"] | {"where": "clicked"}, "a funnel does not take this key"),
        ({}, METRICS["click_rate"] | {"cap": "p99"}, "Write it as a number"),
        ({}, MEAN | {"covariates": ["revenue"]}, "Give that span, such as cuped: 14d"),
        ({}, MEAN | {"cuped": "2d", "covariates": ["load_p90"]}, "`load_p90` is over rows"),
        ({}, MEAN | {"covariates": ["user_id"]}, "ids may not leave"),
        ({}, MEAN | {"cap": "p99", "covariates": ["platform"]}, "cannot be combined"),
    ],
)
def test_a_faulty_design_is_refused_with_its_key_and_mend(tmp_path, experiment, metric, message):
    settings = designs.config(metrics={"own": metric} | METRICS, **experiment)
    settings["sources"]["plans"] = {"files": "plans.csv"}
    with pytest.raises(InputError, match=message):
        Workspace(write_config(tmp_path, settings)).host().experiment("trial")


@pytest.mark.parametrize("shards", [1, 8])
def test_a_covariate_may_have_any_number_of_numbers_but_not_of_texts(tmp_path, shards):
    tables = designs.rows(0, units=1500)
    users = tables["assignments"].user_id
    tables["assignments"] = tables["assignments"].assign(score=users / 7, name="user " + users.astype(str))
    settings = designs.config(["all"], {"own": MEAN | {"covariates": ["score"]}}, {"shards": shards})
    run(shop.lay_out(tmp_path, {"all": tables}, settings))
    settings["metrics"]["own"]["covariates"] = ["name"]
    with pytest.raises(InputError, match=r"metrics\.own\.covariates: its columns have more than 250 values"):
        run(write_config(tmp_path, settings))

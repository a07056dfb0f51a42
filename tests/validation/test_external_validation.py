import json

import numpy as np
import pandas as pd
import pytest
from kit.workspaces import cli
from planted_shop import METRICS, run_job, shop, telemetry, write_place

from ab_assets.errors import InputError, NotReadyError
from ab_assets.scorecard.findings import Tolerances

USERS, ORDERS = telemetry()
SIZES = USERS.region.value_counts()
REVENUE = {"revenue": METRICS["revenue"]}


def verify(workspace, users=USERS, orders=ORDERS, column="region", **tolerances):
    copy = workspace.path.parent / "copy"
    write_place(copy, users, orders)
    return workspace.verify("trial", copy, column, Tolerances(**tolerances))


def causes(validation):
    """Without the findings on decisions, which follow from these."""
    return {(f.kind, f.region): f.size for f in validation.findings if f.kind not in ("decision", "sensitivity")}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return shop(tmp_path_factory.mktemp("clean"), USERS, ORDERS)


@pytest.fixture
def plain(tmp_path):
    return shop(tmp_path, USERS, ORDERS, REVENUE)


def test_clean_data_gives_no_finding_under_default_floors(clean):
    assert verify(clean).findings == []


def test_a_test_that_only_the_merge_loses_to_folding_is_no_finding(tmp_path):
    users = USERS.drop(USERS[USERS.region == "jp"].index[30:])
    orders = ORDERS.assign(amount=ORDERS.amount * np.where(ORDERS.user.isin(users.user[users.variant == "b"]), 2, 1))
    metrics = {"revenue": METRICS["revenue"] | {"kind": "percentile", "at": 95}}
    workspace = shop(tmp_path, users, orders, metrics)
    assert workspace.scorecard("trial").to_dict()["verdict"] == "inconclusive"
    assert verify(workspace, users, orders).findings == []


def test_clean_data_gives_no_finding_even_at_tight_tolerances(tmp_path):
    clean = shop(tmp_path, USERS, ORDERS, top={"min_units": 1, "min_segment_units": 1})
    shouted = USERS.assign(region=" " + USERS.region.str.upper())
    assert verify(clean, shouted, counts=0, values=1e-9, z=1e-9).findings == []


def test_lost_users(tmp_path):
    lost = USERS[USERS.region == "us"].sample(150, random_state=0)
    found = verify(shop(tmp_path, USERS.drop(lost.index), ORDERS))
    assert causes(found) == {("lost", "us"): pytest.approx(-150 / SIZES.us)}


def test_a_region_that_lost_so_many_that_it_is_withheld(tmp_path):
    workspace = shop(tmp_path, USERS.drop(USERS[USERS.region == "jp"].index[4:]), ORDERS, REVENUE)
    assert causes(verify(workspace)) == {("lost", "jp"): -1}


def test_a_region_that_is_small_on_both_sides_is_no_fault(tmp_path):
    users = USERS.drop(USERS[USERS.region == "jp"].index[4:])
    assert verify(shop(tmp_path, users, ORDERS, REVENUE), users, counts=0).findings == []


def test_regions_outside_the_experiment_are_no_fault(tmp_path):
    assert verify(shop(tmp_path, USERS, ORDERS, REVENUE, regions=["eu"]), counts=0).findings == []


def test_users_whom_no_region_has(plain):
    strangers = USERS.head(300).assign(user=lambda users: "far-" + users.user, region="brazil")
    assert causes(verify(plain, pd.concat([USERS, strangers]))) == {("lost", None): pytest.approx(-300 / 6300)}


def test_users_in_two_regions(tmp_path):
    both = pd.concat([USERS, USERS[USERS.region == "eu"].head(200).assign(region="jp")])
    workspace = shop(tmp_path, both, ORDERS, REVENUE)
    assert causes(verify(workspace)) == {("overlap", "jp"): pytest.approx(200 / SIZES.jp)}
    # A copy that is the regions' rows put together agrees with each region, but not with their sum.
    expected = {("overlap", "eu"): 200 / SIZES.eu, ("overlap", "jp"): 200 / (SIZES.jp + 200)}
    assert causes(verify(workspace, both)) == pytest.approx(expected)


def test_a_mistagged_data_centre(tmp_path):
    paris = USERS.centre == "paris"
    found = verify(shop(tmp_path, USERS.assign(region=USERS.region.mask(paris, "us")), ORDERS))
    expected = {("mistagged", "eu"): -paris.sum() / SIZES.eu, ("mistagged", "us"): paris.sum() / SIZES.us}
    assert {(f.kind, f.region): f.size for f in found.findings} == pytest.approx(expected)


def test_a_data_centre_with_no_tag_in_the_copy(plain):
    paris = USERS.centre == "paris"
    found = verify(plain, USERS.assign(region=USERS.region.mask(paris, None)))
    assert causes(found) == {("mistagged", "eu"): pytest.approx(paris.sum() / (SIZES.eu - paris.sum()))}


def test_pipelines_that_disagree(tmp_path):
    in_jp = ORDERS.user.isin(USERS.user[USERS.region == "jp"])
    workspace = shop(tmp_path, USERS, ORDERS.assign(amount=ORDERS.amount.mask(in_jp, ORDERS.amount * 1.06)))
    findings = verify(workspace).findings
    assert {(f.kind, f.region) for f in findings} == {("drift", "jp")}
    assert [f.message.split("`")[1] for f in findings] == ["revenue", *list(METRICS)[2:]]
    assert [f.size for f in findings] == pytest.approx([0.06] * 5, abs=1e-3)
    assert verify(workspace, values=0.07).findings == []


def test_a_metric_that_a_region_has_no_values_for(tmp_path):
    in_jp = ORDERS.user.isin(USERS.user[USERS.region == "jp"])
    metrics = {"revenue": METRICS["order_p90"] | {"where": "amount > 0"}}
    workspace = shop(tmp_path, USERS, ORDERS.assign(amount=ORDERS.amount.mask(in_jp, 0)), metrics)
    assert causes(verify(workspace)) == {("drift", "jp"): -1}


def test_a_drift_in_one_arm_changes_the_decision(tmp_path):
    inflated = ORDERS.user.isin(USERS.user[(USERS.region == "us") & (USERS.variant == "b")])
    workspace = shop(tmp_path, USERS, ORDERS.assign(amount=ORDERS.amount.mask(inflated, ORDERS.amount * 1.5)), REVENUE)
    findings = verify(workspace).findings
    assert [(f.kind, f.region) for f in findings] == [
        (k, "us") for k in ("drift", "decision", "decision", "sensitivity")
    ]
    assert "is ship, and the copy's is inconclusive" in findings[1].message
    assert findings[-1].size > 3


def summarised_shop(folder, users, mean, sd):
    """jp sends summaries of `balance` alone, computed by the given functions."""
    arms = users[users.region == "jp"].groupby("variant").balance
    rows = arms.agg(units="size", mean=mean, sd=sd).reset_index()
    rows.assign(experiment="trial", day="2026-03-03", metric="balance").to_csv(folder / "jp.csv", index=False)
    metrics = {"balance": {"kind": "mean", "sum": "balance"}, "order_p90": METRICS["order_p90"]}
    return shop(folder, users, ORDERS, metrics, {"jp": {"summaries": "jp.csv"}}, goals=[]), rows.set_index("variant")


def test_sound_summaries_give_no_finding(tmp_path):
    assert verify(summarised_shop(tmp_path, USERS, "mean", "std")[0]).findings == []


def test_a_variance_from_raw_sums_of_squares(tmp_path):
    def raw_sd(values):
        squares, total = np.cumsum(values.to_numpy() ** 2)[-1], np.cumsum(values.to_numpy())[-1]
        return abs((squares - total**2 / len(values)) / (len(values) - 1)) ** 0.5

    workspace, rows = summarised_shop(tmp_path, USERS, "mean", raw_sd)
    errors = rows.sd / USERS[USERS.region == "jp"].groupby("variant").balance.std() - 1
    assert causes(verify(workspace)) == {("precision", "jp"): pytest.approx(max(errors, key=abs), rel=1e-6)}


def test_means_rounded_to_32_bits(tmp_path):
    users = USERS.assign(balance=USERS.balance + (USERS.variant == "b") * 0.5)
    workspace, _ = summarised_shop(tmp_path, users, lambda values: float(np.float32(values.mean())), "std")
    assert causes(verify(workspace, users)) == {("precision", "jp"): -1}


def test_a_copy_that_lags_is_compared_on_its_own_last_day(plain):
    found = verify(plain, USERS[USERS.entered < "2026-03-03"], ORDERS[ORDERS.ordered < "2026-03-03"], counts=0)
    assert found.findings == []
    assert "scorecard of 2026-03-02" in found.checked


def test_a_copy_from_before_the_experiment_is_not_ready(clean):
    month = pd.Timedelta(days=30)
    with pytest.raises(NotReadyError, match="no complete day"):
        verify(clean, USERS.assign(entered=USERS.entered - month), ORDERS.assign(ordered=ORDERS.ordered - month))


@pytest.mark.parametrize(("column", "said"), [("zone", "has no column `zone`"), ("user", "holds none of eu, us, jp")])
def test_a_wrong_region_column_is_bad_input(clean, column, said):
    with pytest.raises(InputError, match=said) as error:
        verify(clean, column=column)
    assert "customer-" not in str(error.value)


def test_a_folder_that_is_no_copy_is_bad_input(clean, tmp_path):
    with pytest.raises(InputError, match="Lay it out like a region"):
        clean.verify("trial", tmp_path, "region")


def test_the_command_exits_4_and_leaves_no_id_or_file_behind(tmp_path):
    home, scratch = tmp_path / "workspace", tmp_path / "tmp"
    scratch.mkdir()
    shop(home, USERS.drop(USERS[USERS.region == "eu"].index[:200]), ORDERS, REVENUE)
    write_place(tmp_path / "copy", USERS, ORDERS)

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before = contents()
    arguments = ("verify", "trial", "--against", "../copy", "--region-column", "region", "--format", "json")
    done = cli(home, *arguments, status=4, TMPDIR=str(scratch), AB_ASSETS_REGION="global")
    report = json.loads(done.stdout)
    assert (report["ok"], report["findings"][0]["kind"], report["findings"][0]["region"]) == (False, "lost", "eu")
    assert "customer-" not in done.stdout + done.stderr
    assert contents() == before
    assert json.loads(cli(home, *arguments, "--count-tolerance", 1, "--value-tolerance", 1, "--z-tolerance", 9).stdout)[
        "ok"
    ]


def test_the_dagster_job_fails_on_a_finding(plain, tmp_path):
    config = {"experiment": "trial", "against": "copy", "region_column": "region"}
    write_place(tmp_path / "copy", USERS, ORDERS)
    assert run_job(tmp_path, "verify_external", **config) is None
    write_place(tmp_path / "copy", USERS.drop(USERS[USERS.region == "jp"].index[:100]), ORDERS)
    assert "overlap: jp" in run_job(tmp_path, "verify_external", **config)

import pytest
from kit.workspaces import real_data, run

from benchmarks import covariates


def test_covariates_need_a_tenth_fewer_units_than_cuped_where_users_have_a_history(tmp_path):
    tables = covariates.shop(20_000, ordering=0.25)
    workspace = run(covariates.write_workspace(tmp_path, tables, covariates.SHOP_METRICS, ["platform"], 14))
    for metric in ("revenue", "sessions"):
        one, every = covariates.units_needed(workspace, metric)
        assert every < 0.9 * one < 0.9


def test_on_rand_cuped_removes_the_squared_correlation_and_covariates_more(tmp_path):
    tables = covariates.rand(real_data("rand_hie.csv"))
    workspace = run(covariates.write_workspace(tmp_path, tables, covariates.RAND_METRICS, ["site", "female"], 2))
    visits = tables["years"].pivot(index="user", columns="year", values="mdvis")
    one, every = covariates.units_needed(workspace, "visits")
    assert one == pytest.approx(1 - visits[1].corr(visits[2] + visits[3]) ** 2, abs=0.005)
    assert every < one

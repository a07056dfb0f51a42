"""What lookups mean for health, and for covariates that the treatment must not have touched."""

import numpy as np
import pandas as pd
import pytest
from kit.workspaces import result, run, write_table
from small_trials import MEAN, arms, day, write_trial

from ab_assets import InputError

USERS = arms(a=np.arange(200) % 10, b=np.arange(200) % 10 + 1).assign(entered=day(1), region="eu")
ASSIGNMENTS = {"files": "assignments.parquet", "variant": "variant", "time": "entered", "lookups": ["users"]}


def with_lookup(folder, rows, lookup, metrics=MEAN, shards=1, columns=None, **experiment):
    top = {"assignments": ASSIGNMENTS | {"columns": columns or {}}, "shards": shards}
    top["lookups"] = {"users": {"files": "users.parquet", "on": "user"} | lookup}
    write_trial(folder, USERS, None, metrics, top, complete=2, **experiment)
    write_table(folder / "eu/users.parquet", rows)
    return run(folder).scorecard("trial").to_dict()


@pytest.mark.parametrize(("missing", "shards", "ok"), [(4, 1, True), (5, 3, False)])
def test_over_1_percent_of_rows_without_a_match_in_a_required_lookup_is_unhealthy(tmp_path, missing, shards, ok):
    rows = USERS[["user"]].assign(tier="free")[missing:]
    check = with_lookup(tmp_path, rows, {}, shards=shards)["health"]["unmatched"]
    assert (check["ok"], check["lookup_rates"]) == (ok, {"assignments.users": 1 - missing / 400})
    assert ok or "of the rows of assignments find no match in users in eu" in check["message"]
    assert with_lookup(tmp_path, rows, {"required": False}, shards=shards)["health"]["unmatched"]["ok"]


def test_a_segment_or_where_from_an_untimed_lookup_is_a_caution(tmp_path):
    card = with_lookup(
        tmp_path, USERS[["user"]].assign(tier="free"), {}, segments="users.tier", where="users.tier > ''"
    )
    marked = [caution.partition(" reads the untimed lookup `users`")[0] for caution in card["cautions"]]
    assert {"The segment `users.tier`", "The experiment's `where`"} <= set(marked)


def test_a_covariate_from_a_timed_lookup_is_its_value_before_the_day_of_assignment(tmp_path):
    """The value of that day itself holds the treatment's gain of 1, and would adjust it away."""
    before = USERS[["user"]].assign(day=day(0).date(), score=np.arange(400) % 10 + np.arange(400) % 20 // 10 / 10)
    rows = pd.concat([before, before.assign(day=day(1).date(), score=USERS.x)])
    found = result(with_lookup(tmp_path, rows, {"time": "day"}, {"x": MEAN["x"] | {"covariates": "users.score"}}), "x")
    assert found["diff"] == pytest.approx(1)
    assert found["variance_removed"] > 0.9


@pytest.mark.parametrize(
    ("lookup", "option", "message"),
    [
        ({}, {"covariates": "users.score"}, "`users` holds today's values"),
        ({"time": "day"}, {"covariates": "doubled"}, "`doubled` reads `users` on the day of assignment"),
        ({"time": "day"}, {"cuped": {"sum": "users.score"}}, "the treatment may have changed `users`"),
    ],
)
def test_other_covariates_from_lookups_are_refused(tmp_path, lookup, option, message):
    rows = USERS[["user"]].assign(day=day(0).date(), score=1)
    with pytest.raises(InputError, match=message):
        with_lookup(tmp_path, rows, lookup, {"x": MEAN["x"] | option}, columns={"doubled": "2 * users.score"})

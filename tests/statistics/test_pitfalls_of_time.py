"""Windows, time zones and clock changes."""

from datetime import date

import pandas as pd
import pytest
from kit.workspaces import cli, result, run
from small_trials import SPEND, arms, day, orders_of, trial, write_trial

USERS = arms(a=[0, 0], b=[0, 0]).assign(entered=day(1), region="eu")
INSTANT = pd.Timedelta(microseconds=1)


def test_a_second_assignment_does_not_move_the_window(tmp_path):
    users = pd.concat([USERS, USERS.head(1).assign(entered=day(5))])
    times = {day(1) - INSTANT: 1, day(1): 2, day(3): 4, day(8) - INSTANT: 8, day(8): 16, day(10): 32}
    orders = orders_of(*((0, time, amount) for time, amount in times.items()))
    control = result(trial(tmp_path, users, orders, {"week": SPEND | {"window": "7d"}}), "week")["control"]
    assert (control["units"], control["value"]) == (2, (2 + 4 + 8) / 2)


def test_a_unit_counts_only_once_its_window_has_closed(tmp_path):
    users = USERS.assign(entered=[day(1), day(7), day(1), day(1)])
    orders = orders_of((0, day(7), 1), (0, day(8), 2), (1, day(10), 4))
    metrics = {"eighth": SPEND | {"window": ["7d", "8d"]}, "all": SPEND}
    workspace = run(write_trial(tmp_path, users, orders, metrics))
    card = workspace.scorecard("trial", "2026-03-10")
    assert [result(card, name)["control"]["units"] for name in metrics] == [1, 2]
    assert result(card, "eighth")["control"]["value"] == 2
    early = result(workspace.scorecard("trial", "2026-03-08"), "eighth")
    assert (early["control"]["units"], early["control"]["value"]) == (0, None)
    assert early["note"]


def test_a_daily_tables_row_of_the_entry_day_is_after_entry_and_no_covariate(tmp_path):
    """Units enter at noon, and the treatment gains 5 on that day alone."""
    users = arms(a=range(50), b=range(50)).assign(entered=day(1))
    daily = [
        (user, day(number).date(), x + 5 * (variant == "b" and number == 1))
        for user, variant, x in users[["user", "variant", "x"]].itertuples(index=False)
        for number in (-1, 0, 1, 2)
    ]
    metrics = {"spend": SPEND, "adjusted": SPEND | {"cuped": "2d"}, "first_day": SPEND | {"window": "1d"}}
    card = trial(tmp_path, users, orders_of(*daily), metrics, complete=2)
    assert [result(card, name)["diff"] for name in metrics] == pytest.approx([5, 5, 5])
    assert result(card, "first_day")["control"]["value"] == pytest.approx(24.5)


def test_a_window_of_dates_is_whole_days_through_a_clock_change(tmp_path):
    users = USERS.assign(entered=pd.Timestamp("2026-03-28 09:00"))
    orders = orders_of(*((0, date(2026, 3, number), 2 ** (number - 27)) for number in range(27, 32)))
    top, metrics = {"timezone": "Europe/Berlin"}, {"spend": SPEND | {"window": "2d"}}
    card = trial(tmp_path, users, orders, metrics, top, complete=31, start="2026-03-28")
    assert 2 * result(card, "spend")["control"]["value"] == 2 + 4


def test_a_trigger_or_step_that_has_only_a_date_may_follow_anything_of_that_day(tmp_path):
    users = USERS.assign(entered=[day(1), day(2), day(1), day(1)])
    orders = orders_of((0, day(1).date(), 1), (1, day(1).date(), 1), (2, day(2).date(), 1))
    funnel = {"kind": "funnel", "steps": [{"where": "x = 0"}, {"source": "orders"}]}
    found = result(trial(tmp_path / "funnel", users, orders, {"funnel": funnel}, complete=2), "funnel")
    assert found["control"]["steps"] == found["treatment"]["steps"] == [1, 0.5]
    card = trial(tmp_path / "trigger", users, orders, {"spend": SPEND}, complete=2, trigger={"source": "orders"})
    assert (card["units"], result(card, "spend")["control"]["value"]) == ({"a": 1, "b": 1}, 1)


@pytest.mark.parametrize("entered", [day(1), day(1).date()], ids=["times", "dates"])
def test_the_outcomes_in_an_assignments_own_row_count_once_the_unit_has_met_the_trigger(tmp_path, entered):
    users = arms(a=[1, 2, 4, 8], b=[16]).assign(entered=entered, region="eu")
    orders = orders_of((0, day(1), 1), (1, day(1.2), 1), (2, day(3), 1), (4, day(2), 1))
    found = result(trial(tmp_path, users, orders, complete=3, trigger={"source": "orders"}), "x")
    assert [found[arm]["value"] for arm in ("control", "treatment")] == pytest.approx([7 / 3, 16])


def test_days_follow_the_time_zone_through_a_clock_change_on_any_machine(tmp_path):
    """Berlin's 29 March has 23 hours, and ends at 22:00 UTC."""
    times = {"28 22:59": 1, "28 23:30": 2, "29 21:59": 4, "29 22:00": 8}
    orders = orders_of(*((0, pd.Timestamp(f"2026-03-{time}Z"), amount) for time, amount in times.items()))
    users = USERS.assign(entered=pd.Timestamp("2026-03-28 00:30"))  # no offset, so Berlin's time
    for zone in ("Pacific/Kiritimati", "America/Los_Angeles"):
        folder = tmp_path / zone
        write_trial(folder, users, orders, {"spend": SPEND}, {"timezone": "Europe/Berlin"}, start="2026-03-28")
        cli(folder, "run", "--region", "eu", TZ=zone)
        workspace = run(folder, "global")
        cards = [workspace.scorecard("trial", f"2026-03-{number}") for number in (28, 29, 30)]
        assert [2 * result(card, "spend")["control"]["value"] for card in cards] == [1, 7, 15]

"""One shop gives the same scorecard from each kind of export, under the config that `init` drafts for it."""

import exports
import pandas as pd
import pytest
from drafts import drafted_with_questions
from kit.workspaces import result, run
from scipy.stats import ttest_ind

LOG = exports.shop_events()


def revenue_by_arm():
    units = LOG[LOG.event == "exposure"][["user", "variant", "at"]]
    orders = LOG[LOG.event == "purchase"][["user", "amount", "at"]].merge(units, on="user", suffixes=("", "_entry"))
    totals = orders[orders["at"] >= orders.at_entry].groupby("user").amount.sum().astype(float)
    return [units.user[units.variant == arm].map(totals).fillna(0) for arm in ("control", "one_page")]


@pytest.mark.parametrize(
    ("write", "experiment", "metric", "segment"),
    [
        (exports.write_plain, "experiment", "orders_amount", "device"),
        (exports.write_delta, "experiment", "orders_amount", "device"),
        (exports.write_ga4_parquet, "checkout", "purchase_value", "device.category"),
        (exports.write_ga4_json, "checkout", "purchase_value", "device.category"),
        (exports.write_segment, "checkout", "order_completed_revenue", "context.os.name"),
        (exports.write_snowplow, "checkout", "transaction_tr_total", "platform"),
        (exports.write_snowplow_structured, "checkout", "transaction_tr_total", "platform"),
        (exports.write_folders, "experiment", "purchase_amount", "device"),
        (exports.write_narrow_folders, "experiment", "purchase_amount", "device"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_the_draft_needs_no_edit(tmp_path, write, experiment, metric, segment):
    write(tmp_path, LOG)
    config, questions = drafted_with_questions(tmp_path, ".")
    assert (questions, config.experiments[experiment].segments) == ([], (segment,))
    assert metric in config.experiments[experiment].goals
    card = run(tmp_path).scorecard(experiment).to_dict()
    control, treated = revenue_by_arm()
    row = result(card, metric)
    assert (card["day"], card["units"]) == ("2026-03-03", {"control": 100, "one_page": 100})
    expected = control.mean(), treated.mean(), ttest_ind(treated, control, equal_var=False).statistic
    assert (row["control"]["value"], row["treatment"]["value"], row["z"]) == pytest.approx(expected, rel=1e-9)


def test_it_asks_when_no_event_is_clearly_the_assignment(tmp_path):
    tagged = LOG.assign(variant=LOG.user.map(LOG.dropna(subset="variant").set_index("user").variant))
    tagged = tagged[tagged.event != "exposure"].assign(variant=lambda log: log.variant.where(log.index % 2 == 0))
    exports.write_folders(tmp_path, tagged)
    config, (question,) = drafted_with_questions(tmp_path, ".")
    assert config.assignments.where == "variant is not null"
    assert "Does a unit enter at its first event with a `variant`?" in question


def test_it_asks_which_of_two_full_ids_was_randomised(tmp_path):
    log = LOG.assign(anonymous_id=LOG.user + "a", at=pd.to_datetime(LOG["at"]))
    exports.write_folders(tmp_path, log)
    config, (question,) = drafted_with_questions(tmp_path, ".")
    assert config.unit == "user_id"
    assert "It could also be `anonymous_id`" in question

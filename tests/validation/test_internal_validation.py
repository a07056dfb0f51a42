import json

import pytest
from kit.workspaces import cli, run
from planted_shop import METRICS, run_job, shop, telemetry

from ab_assets import Workspace
from ab_assets.errors import InputError, NotReadyError
from ab_assets.regional.store import arrays
from ab_assets.stats.moments import Moments

USERS, ORDERS = telemetry(1500)
REVENUE = {"revenue": METRICS["revenue"]}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    metrics = METRICS | {"balance": {"kind": "mean", "sum": "balance"}}
    return shop(tmp_path_factory.mktemp("clean"), USERS, ORDERS, metrics)


def test_clean_regions_give_no_finding(clean):
    validation = clean.verify("trial")
    assert validation.findings == []
    assert "eu on 2026-03-03, us on 2026-03-03, jp on 2026-03-03" in validation.checked


def test_a_regions_host_checks_that_region_alone(clean):
    said = cli(clean.path.parent, "verify", "trial", AB_ASSETS_REGION="us").stdout
    assert "rows of us on 2026-03-03.\nNo findings." in said


def test_the_merges_host_has_no_rows_to_check(clean, monkeypatch):
    monkeypatch.setenv("AB_ASSETS_REGION", "global")
    with pytest.raises(InputError, match="needs rows"):
        Workspace(clean.path).verify("trial")


def test_an_experiment_with_no_day_yet_is_not_ready(tmp_path):
    with pytest.raises(NotReadyError):
        shop(tmp_path, USERS, ORDERS, REVENUE, start="2026-04-01", end="2026-04-03").verify("trial")


def test_a_merge_through_raw_sums_of_squares_is_caught(clean, monkeypatch):
    sound = Moments.__add__

    def textbook(left, right):
        whole = sound(left, right)
        squares = [part.count * part.means[:, None] * part.means for part in (left, right, whole)]
        comoments = (left.comoments + squares[0]) + (right.comoments + squares[1]) - squares[2]
        return Moments(whole.count, whole.means, whole.residuals, comoments)

    monkeypatch.setattr(Moments, "__add__", textbook)
    findings = [finding for finding in clean.verify("trial").findings if "pseudo-regions" in finding.message]
    assert [(finding.kind, finding.region) for finding in findings] == [("precision", r) for r in ("eu", "us", "jp")]
    assert all("`balance`" in finding.message for finding in findings)


def test_a_corrupted_checkpoint_is_caught_and_the_advised_backfill_mends_it(tmp_path):
    (tmp_path / "us").mkdir()
    (tmp_path / "us/_COMPLETE").write_text("2026-03-02")
    shop(tmp_path, USERS, ORDERS, REVENUE)
    for checkpoint in (tmp_path / "us/.ab/store/state/trial").iterdir():
        state, notes = arrays.load(checkpoint)
        arrays.save(checkpoint, {name: values * 1.0001 for name, values in state.items()}, notes)
    (tmp_path / "us/_COMPLETE").unlink()
    workspace = run(tmp_path)

    done = cli(tmp_path, "verify", "trial", "--format", "json", status=4)
    (finding,) = json.loads(done.stdout)["findings"]
    assert (finding["kind"], finding["region"]) == ("precision", "us")
    assert 1e-5 < abs(finding["size"]) < 1e-2
    assert "customer-" not in done.stdout + done.stderr
    assert "precision: In us" in run_job(tmp_path, "verify_internal", experiment="trial")

    assert "backfill --from 2026-03-01 --to 2026-03-03 --region us" in finding["message"]
    workspace.backfill("2026-03-01", "2026-03-03", region="us")
    assert run_job(tmp_path, "verify_internal", experiment="trial") is None


def test_a_damaged_parcel_is_a_finding_until_the_next_run(tmp_path):
    workspace = shop(tmp_path, USERS, ORDERS, REVENUE)
    folder = tmp_path / "jp/.ab/store/parcels/trial"
    newest = json.loads((folder / "index.json").read_text())["days"]["2026-03-03"]["checksums"]["statistics"]
    (folder / f"{newest}.json").write_text("{}")
    assert [(f.kind, f.region) for f in workspace.verify("trial").findings] == [("drift", "jp")]
    assert run(tmp_path).verify("trial").findings == []

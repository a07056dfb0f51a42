"""Signed manifests: what the merge refuses, and changing a key."""

import hashlib
import json
import shutil
from base64 import b64decode

import pytest
from cryptography.hazmat.primitives.serialization import load_der_public_key
from kit import shop
from kit.workspaces import cli, run, write_config, write_table

from ab_assets import InputError, Workspace

METRICS = {"revenue": shop.METRICS["revenue"]}


def configure(folder, key):
    config = shop.config(["eu"], days=2, metrics=METRICS)
    config["regions"]["eu"] |= {"public_key": key} if key else {}
    return write_config(folder, config)


@pytest.fixture
def folder(tmp_path):
    """A region with a key, merged once."""
    shop.deliver(tmp_path / "eu", shop.rows(2, days=2))
    run(configure(tmp_path, Workspace(configure(tmp_path, None)).keygen("eu")))
    return tmp_path


@pytest.fixture
def manifest(folder):
    return folder / ".ab/exchange/eu/manifest.json"


def assert_refused_until_the_region_runs(folder, why):
    before = Workspace(folder).scorecard("trial").to_dict()["results"]
    with pytest.raises(InputError, match=f"manifest of region `eu`, {why}"):
        run(folder, "global")
    assert Workspace(folder).scorecard("trial").to_dict()["results"] == before
    assert run(folder).scorecard("trial").to_dict()["results"] == before


def test_keygen_prints_only_a_public_key_that_verifies_as_the_manual_says(folder, manifest):
    printed = cli(folder, "keygen", "--region", "eu").stdout
    assert printed.strip() in (folder / "ab.yaml").read_text()
    head, _, signatures = manifest.read_bytes().rpartition(b',"signatures":')
    load_der_public_key(b64decode(printed)).verify(b64decode(json.loads(signatures[:-1])[0]), head + b"}")
    (private,) = folder.glob("eu/.ab/store/keys/*")
    assert private.stat().st_mode & 0o777 == 0o600


def test_a_parcel_edited_along_with_its_checksum_is_refused(folder, manifest):
    parcel = manifest.parent / "trial/2026-03-02.statistics.json"
    honest, edited = parcel.read_bytes(), json.loads(parcel.read_text())
    next(iter(edited["metrics"].values()))["cells"][0]["arms"][1]["means"] = [0.0]
    parcel.write_text(json.dumps(edited))
    old, new = (hashlib.sha256(content).hexdigest() for content in (honest, parcel.read_bytes()))
    manifest.write_text(manifest.read_text().replace(old, new))
    assert_refused_until_the_region_runs(folder, "has a signature that does not match")


@pytest.mark.parametrize("tail", ["5}", '["%%"]}', "[1]}", '[],"region":"us"}', ""])
def test_a_malformed_signature_is_refused(folder, manifest, tail):
    head, field, _ = manifest.read_text().rpartition(',"signatures":')
    manifest.write_text(head + field + tail)
    with pytest.raises(InputError, match="has a signature that does not match"):
        run(folder, "global")


def test_an_unsigned_manifest_is_refused_and_the_region_does_not_sign_what_it_says(folder, manifest):
    forged = json.loads(manifest.read_text())
    del forged["signatures"]
    manifest.write_text(json.dumps(forged | {"written_at": 2**62, "arrivals": {"1999-01-01": 1}, "store": 5}))
    assert_refused_until_the_region_runs(folder, "is not signed")
    mended = json.loads(manifest.read_text())
    assert (mended["arrivals"], mended["written_at"] < 2**62) == (forged["arrivals"], True)


def test_an_older_signed_manifest_cannot_be_replayed(folder, manifest):
    shutil.copytree(manifest.parent, folder / "older")
    orders = shop.daily_files(shop.rows(2, days=2))["orders/2026-03-02.parquet"]
    write_table(folder / "eu/orders/2026-03-02.parquet", orders.assign(amount=orders.amount * 2))
    run(folder)
    shutil.copytree(folder / "older", manifest.parent, dirs_exist_ok=True)
    assert_refused_until_the_region_runs(folder, "is older than one that was merged")


def test_a_key_changes_with_no_refusal_between_and_the_old_one_then_goes(folder):
    old = Workspace(folder).keygen("eu")
    new = Workspace(folder).keygen("eu", rotate=True)
    run(folder)
    run(configure(folder, new), "global")
    run(folder)
    assert len(list(folder.glob("eu/.ab/store/keys/*"))) == 1
    with pytest.raises(InputError, match="signed with another key"):
        run(configure(folder, old), "global")
    with pytest.raises(InputError, match=r"regions\.eu\.public_key is not the key in"):
        run(folder, "eu")


def test_a_key_that_is_cut_short_is_a_config_error(folder):
    with pytest.raises(InputError, match=r"regions\.eu\.public_key: write the whole line"):
        Workspace(configure(folder, Workspace(folder).keygen("eu")[:-4]))

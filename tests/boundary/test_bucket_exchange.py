"""Three hosts that share only a MinIO bucket, each with its own credentials and the policy from the manual."""

import json
import re

import pytest
from kit import shop
from kit.minio import running_minio
from kit.workspaces import REPOSITORY, cli, run, write_config, write_table

from ab_assets import InputError, Workspace
from ab_assets.boundary.storage import Bucket
from ab_assets.object_storage import DeniedError

REGIONS = ("eu", "us")
METRICS = {name: shop.METRICS[name] for name in ("revenue", "load_p90")}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with running_minio(tmp_path_factory.mktemp("minio")) as running:
        yield running


class Hosts:
    def __init__(self, folder, server, monkeypatch):
        self.folder, self.server, self.monkeypatch, self.bucket = folder, server, monkeypatch, server.bucket()
        manual = (REPOSITORY / "docs/boundary.md").read_text()
        of_region, of_merge = re.findall(r"```json\n(.*?)```", manual.replace(":::shared", f":::{self.bucket}"), re.S)
        policies = {region: of_region.replace("ab/eu/", f"ab/{region}/") for region in REGIONS} | {"global": of_merge}
        self.users = {name: server.user(json.loads(policy)) for name, policy in policies.items()}
        self.config = shop.config(REGIONS, days=3, metrics=METRICS, exchange=f"s3://{self.bucket}/ab", min_units=5)
        self.configure()

    def configure(self, **top):
        self.config |= top
        for name in self.users:
            write_config(self.folder / name, self.config)

    def on(self, name):
        """That host's folder, with its credentials in force."""
        for variable, value in self.server.environment(self.users[name]).items():
            self.monkeypatch.setenv(variable, value)
        return self.folder / name

    def run(self, *names):
        return [run(self.on(name), name) for name in names][-1]

    def held(self):
        return sum("distributions" in each["path"] for each in self.server.store(self.bucket).list().collect())


@pytest.fixture
def regions():
    return shop.split(shop.rows(2, units=600, days=3), REGIONS)


@pytest.fixture
def hosts(tmp_path, server, monkeypatch, regions):
    hosts = Hosts(tmp_path, server, monkeypatch)
    for region in REGIONS:
        shop.deliver(tmp_path / region / region, regions[region])
        hosts.config["regions"][region]["public_key"] = Workspace(hosts.on(region)).keygen(region)
    hosts.configure()
    return hosts


def test_they_give_the_single_folder_scorecards_through_a_restatement_and_an_expiry(hosts, regions):
    def assert_as_in_one_folder(merged, name):
        together = shop.lay_out(
            hosts.folder / name, regions, shop.config(REGIONS, days=3, metrics=METRICS, min_units=5)
        )
        shop.assert_same_days(merged, run(together), 3)

    assert_as_in_one_folder(hosts.run("eu", "us", "global"), "first")
    assert hosts.held() == 6
    hosts.configure(hold="0")
    hosts.run("global")
    assert hosts.held() == 0

    views = regions["us"]["views"]
    views.loc[views.viewed_at.dt.date == shop.day(1), "load_ms"] *= 2
    name = "views/2026-03-02.parquet"
    write_table(hosts.folder / "us/us" / name, shop.daily_files(regions["us"])[name])
    hosts.run("us", "global", "eu")
    assert hosts.held() == 4
    assert_as_in_one_folder(hosts.run("global"), "restated")
    assert hosts.held() == 0

    status = json.loads(cli(hosts.on("us"), "status", "--format", "json", AB_ASSETS_REGION="us").stdout)
    assert status["experiments"]["trial"]["merged_through"] == "2026-03-03"
    audit = Workspace(hosts.on("eu")).audit("eu")
    assert (audit["unlogged"], sum(each["in_exchange"] for each in audit["exports"])) == ([], 4)


def test_the_policy_keeps_each_host_to_its_own_prefix(hosts):
    hosts.run("us")
    for host, refused in {"eu": ["us/manifest.json", "global/trial.json"], "global": ["us/manifest.json"]}.items():
        hosts.on(host)
        for key in refused:
            with pytest.raises(DeniedError, match=f"Cannot write s3://{hosts.bucket}/ab/{key}"):
                Bucket(hosts.config["exchange"]).write(key, b"{}")
    hosts.on("eu")
    with pytest.raises(DeniedError):
        Bucket(hosts.config["exchange"]).read("us/trial/2026-03-01.statistics.json")


def test_an_altered_unsigned_or_replayed_manifest_is_refused_by_name(hosts):
    store, key = hosts.server.store(hosts.bucket), "ab/eu/manifest.json"
    hosts.run("eu")
    older = bytes(store.get(key).bytes())
    store.delete(key)
    hosts.run("eu", "us", "global")
    newer = bytes(store.get(key).bytes())
    forgeries = {
        "has a signature that does not match": newer.replace(b"2026-03-03", b"2026-03-04"),
        "is not signed": newer.rpartition(b',"signatures"')[0] + b"}",
        "is older than": older,
    }
    for why, content in forgeries.items():
        store.put(key, content)
        with pytest.raises(InputError, match=f"s3://{hosts.bucket}/{key}, the manifest of region `eu`, {why}"):
            hosts.run("global")


def test_a_url_needs_a_key_for_each_region(hosts):
    del hosts.config["regions"]["eu"]["public_key"]
    hosts.configure()
    for host in ("eu", "global"):
        with pytest.raises(InputError, match=r"regions\.eu\.public_key is required"):
            hosts.run(host)
    assert hosts.held() == 0


def test_a_wrong_bucket_or_password_is_an_error_that_withdraws_nothing(hosts):
    hosts.run("eu", "us", "global")
    errors = cli(hosts.on("global"), "run", "--global", status=2, AWS_SECRET_ACCESS_KEY="mistyped").stderr
    assert "SignatureDoesNotMatch" in errors
    assert hosts.run("global").scorecard("trial").to_dict()["day"] == "2026-03-03"
    hosts.users["eu"] = "root"
    hosts.configure(exchange="s3://no-such-bucket/ab")
    with pytest.raises(InputError, match="there is no such bucket"):
        hosts.run("eu")

"""Driving Dagster's own programs, and reading what they stored."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from datetime import date

import dagster as dg

from ab_assets.config.calendar import days_from
from kit.workspaces import REPOSITORY


def with_home(folder):
    home = folder / ".ab/dagster"
    home.mkdir(parents=True, exist_ok=True)
    shutil.copy(REPOSITORY / "dagster.yaml", home)
    return os.environ | {"DAGSTER_HOME": str(home)}


def materialize(folder, selection, days, status=0):
    arguments = [
        "asset",
        "materialize",
        "-m",
        "ab_assets.definitions",
        "--select",
        selection,
        "--partition-range",
        days,
    ]
    command = [sys.executable, "-m", "dagster", *arguments]
    done = subprocess.run(command, cwd=folder, env=with_home(folder), capture_output=True, text=True, timeout=300)
    assert done.returncode == status, done.stderr[-3000:]
    return done


def instance(folder):
    return dg.DagsterInstance.from_config(str(folder / ".ab/dagster"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def serving(folder, command, environment=None):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a server that inherits "ignore" cannot be stopped
    with (folder / "server.log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log, start_new_session=True)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(60)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_until(condition, what, seconds=240, pause=2):
    """`what` may be a function, to describe how things stand if it never happens."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"never happened: {what() if callable(what) else what}"
        time.sleep(pause)


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


class Ui:
    """What Dagster's webserver tells a browser."""

    def __init__(self, port):
        self.address = f"http://127.0.0.1:{port}"

    def ask(self, query, **variables):
        body = json.dumps({"query": query, "variables": variables}).encode()
        request = urllib.request.Request(f"{self.address}/graphql", body, {"Content-Type": "application/json"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120) as response:
            answer = json.load(response)
        assert "errors" not in answer, answer
        return answer["data"]

    def colours(self):
        """For each daily asset, the days that have a colour."""
        ranges = "... on TimePartitionStatuses { ranges { status startKey endKey } }"
        nodes = self.ask(f"{{ assetNodes {{ assetKey {{ path }} assetPartitionStatuses {{ {ranges} }} }} }}")
        return {
            "/".join(node["assetKey"]["path"]): {
                str(day): {"MATERIALIZED": "green", "FAILED": "red", "MATERIALIZING": "running"}[span["status"]]
                for span in node["assetPartitionStatuses"]["ranges"]
                for day in days_from(date.fromisoformat(span["startKey"]), date.fromisoformat(span["endKey"]))
            }
            for node in nodes["assetNodes"]
            if "ranges" in node["assetPartitionStatuses"]
        }

    def unsynced(self, day):
        """The assets whose day is marked as older than what it is made from."""
        nodes = self.ask(
            "query($keys: [AssetKeyInput!], $day: String) "
            "{ assetNodes(assetKeys: $keys) { assetKey { path } staleStatus(partition: $day) } }",
            keys=[{"path": asset.split("/")} for asset in self.colours()],
            day=day,
        )
        return [node["assetKey"] for node in nodes["assetNodes"] if node["staleStatus"] == "STALE"]

    def failed_checks(self):
        """The text of each check that has not passed."""
        evaluation = "status evaluation { metadataEntries { ... on TextMetadataEntry { text } } }"
        checks = f"... on AssetChecks {{ checks {{ name executionForLatestMaterialization {{ {evaluation} }} }} }}"
        nodes = self.ask(f"{{ assetNodes {{ assetKey {{ path }} assetChecksOrError {{ {checks} }} }} }}")
        return {
            "/".join([*node["assetKey"]["path"], check["name"]]): str(last)
            for node in nodes["assetNodes"]
            for check in node["assetChecksOrError"]["checks"]
            if (last := check["executionForLatestMaterialization"]) and last["status"] != "SUCCEEDED"
        }

    def sensor_says(self, name):
        selector = {"repositoryName": "__repository__", "repositoryLocationName": "ab_assets", "sensorName": name}
        ticks = "... on Sensor { sensorState { ticks(limit: 3) { skipReason } } }"
        found = self.ask(
            f"query($s: SensorSelector!) {{ sensorOrError(sensorSelector: $s) {{ {ticks} }} }}", s=selector
        )
        return " ".join(tick["skipReason"] or "" for tick in found["sensorOrError"]["sensorState"]["ticks"])

    def launch(self, job="__ASSET_JOB", assets=None, days=None, config=None):
        """As the button Materialize does, or Launch Run. Returns the run's id."""
        selector = {"repositoryName": "__repository__", "repositoryLocationName": "ab_assets", "jobName": job}
        selector["assetSelection"] = assets and [{"path": asset.split("/")} for asset in assets]
        ends = zip(("start", "end"), days, strict=True) if days else ()
        tags = [{"key": f"dagster/asset_partition_range_{end}", "value": day} for end, day in ends]
        parameters = {"selector": selector, "runConfigData": config or {}, "executionMetadata": {"tags": tags}}
        outcome = "__typename ... on LaunchRunSuccess { run { id } } ... on PythonError { message }"
        found = self.ask(
            f"mutation($p: ExecutionParams!) {{ launchRun(executionParams: $p) {{ {outcome} }} }}", p=parameters
        )
        assert "run" in found["launchRun"], found
        return found["launchRun"]["run"]["id"]

    def status(self, run):
        return self.ask("query($id: ID!) { runOrError(runId: $id) { ... on Run { status } } }", id=run)["runOrError"][
            "status"
        ]

    def outcome(self, run):
        wait_until(lambda: self.status(run) in ("SUCCESS", "FAILURE"), "the run ends")
        return self.status(run)

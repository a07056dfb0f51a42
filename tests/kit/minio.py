"""A real MinIO server on 127.0.0.1, with its updates, console and telemetry off. Needs `minio` and `mc` on PATH."""

import json
import os
import socket
import subprocess
import time
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

from obstore.store import S3Store

ROOT_USER, PASSWORD = "root", "only-for-tests"
_OFFLINE = {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_CALLHOME_ENABLE": "off"}


@dataclass
class Minio:
    port: int
    folder: Path
    process: subprocess.Popen | None = None

    def start(self):
        settings = {"MINIO_ROOT_USER": ROOT_USER, "MINIO_ROOT_PASSWORD": PASSWORD, "HOME": str(self.folder), **_OFFLINE}
        command = ["minio", "server", "--quiet", "--address", f"127.0.0.1:{self.port}", self.folder / "data"]
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                command, env=settings | {"PATH": os.environ["PATH"]}, stdout=log, stderr=log
            )
        deadline = time.monotonic() + 120
        while not _ready(self.port):
            assert self.process.poll() is None and time.monotonic() < deadline, (self.folder / "log").read_text()
            time.sleep(0.1)

    def stop(self):
        """At once, as in a crash."""
        self.process.kill()
        self.process.wait()

    @property
    def endpoint(self):
        return f"http://127.0.0.1:{self.port}"

    def environment(self, user=ROOT_USER):
        """The variables with which an S3 client contacts this server, and nothing else."""
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": user,
            "AWS_SECRET_ACCESS_KEY": PASSWORD,
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def bucket(self):
        """The name of a new, empty bucket."""
        name = f"b{uuid.uuid4().hex[:12]}"
        self._mc("mb", f"test/{name}")
        return name

    def store(self, bucket, user=ROOT_USER):
        """A client, for a test to put and inspect objects."""
        keys = {"access_key_id": user, "secret_access_key": PASSWORD}
        return S3Store(bucket, endpoint=self.endpoint, region="us-east-1", client_options={"allow_http": True}, **keys)

    def user(self, policy):
        """The name of a new user, who may do only what that IAM policy allows."""
        name = f"u{uuid.uuid4().hex[:12]}"
        (self.folder / "policy.json").write_text(json.dumps(policy))
        self._mc("admin", "user", "add", "test", name, PASSWORD)
        self._mc("admin", "policy", "create", "test", name, self.folder / "policy.json")
        self._mc("admin", "policy", "attach", "test", name, "--user", name)
        return name

    def _mc(self, *arguments):
        alias = {"MC_HOST_test": f"http://{ROOT_USER}:{PASSWORD}@127.0.0.1:{self.port}", "PATH": os.environ["PATH"]}
        command = ["mc", "--quiet", "--config-dir", self.folder / "mc", *arguments]
        done = subprocess.run(command, env=alias | {"HOME": str(self.folder)}, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def running_minio(folder):
    """For a fixture of module scope: `with running_minio(tmp_path_factory.mktemp("minio")) as server: yield server`."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        server = Minio(probe.getsockname()[1], folder)
    try:
        server.start()
        yield server
    finally:
        server.stop()


def _ready(port):
    connection = HTTPConnection("127.0.0.1", port, timeout=10)
    try:
        connection.request("GET", "/minio/health/cluster")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()

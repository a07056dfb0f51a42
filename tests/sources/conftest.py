import os

import pytest
from kit.minio import running_minio
from kit.postgres import running_postgres
from relay import running_relay


@pytest.fixture(autouse=True)
def no_outside_credentials(monkeypatch):
    """A client must find nothing but what a test gives it."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "PG"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with running_minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture
def relay(minio, monkeypatch, no_outside_credentials):
    """Stands between the product and MinIO."""
    with running_relay(minio.port) as relay:
        for name, value in (minio.environment() | {"AWS_ENDPOINT_URL": relay.endpoint}).items():
            monkeypatch.setenv(name, value)
        yield relay


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture
def database(postgres, monkeypatch):
    monkeypatch.setenv("EU_DATABASE", url := postgres.database())
    return url

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_outside_workspace(monkeypatch):
    for name in ("AB_ASSETS_CONFIG", "AB_ASSETS_REGION", "DAGSTER_HOME"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def no_wait_for_writers(monkeypatch):
    """A test has finished writing its files when it runs them."""
    monkeypatch.setattr("ab_assets.regional.sources.folder.QUIET_SECONDS", 0)

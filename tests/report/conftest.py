import pytest
import report_company
import report_scenes


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    return report_scenes.shop(tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="session")
def crowded(tmp_path_factory):
    return report_scenes.crowded(tmp_path_factory.mktemp("crowded")).scorecard(report_scenes.LONG)


@pytest.fixture(scope="session")
def company(tmp_path_factory):
    return report_company.company(tmp_path_factory.mktemp("company"))

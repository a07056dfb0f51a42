import pytest
from kit.ledger import Ledger


@pytest.fixture
def empty(tmp_path):
    return Ledger(tmp_path)


@pytest.fixture
def week(empty):
    """Seven daily files of 200 orders, run."""
    empty.send_days(*range(7))
    assert empty.total() == 1400
    return empty

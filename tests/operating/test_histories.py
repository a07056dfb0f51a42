"""Random histories of files, damage, backups and kills. `benchmarks/histories.py` plays 10,000 of them."""

import pytest
from kit.history import History


@pytest.mark.parametrize("seed", range(300))
def test_every_step_of_a_history_follows_the_rules(tmp_path, seed):
    History(tmp_path, seed, kills=0.03).play()

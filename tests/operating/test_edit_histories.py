"""Random histories of edits to `ab.yaml` in two regions, among arrivals and archived days, against a clean run."""

import random

import pandas as pd
import pytest
from kit import shop
from kit.workspaces import run, write_config, write_table

from ab_assets import InputError
from ab_assets.scorecard.store import ScorecardStore

DAYS, REGIONS = 4, ("eu", "us")
METRICS = {
    "revenue": {"kind": "mean", "source": "orders", "sum": "amount", "cuped": "1d"},
    "order_p50": {"kind": "percentile", "at": 50, "source": "orders", "each": "amount"},
    "prices": {"kind": "mean", "source": "orders", "distinct": "round(amount)", "window": "1d"},
}
EDITS = {
    "cap": lambda c: c["metrics"].update(revenue=c["metrics"]["revenue"] | {"cap": 30}),
    "at": lambda c: c["metrics"].update(order_p50=c["metrics"]["order_p50"] | {"at": 80}),
    "drop": lambda c: c["metrics"].pop("prices", None),
    "start": lambda c: c["experiments"]["trial"].update(start=shop.day(1)),
    "end": lambda c: c["experiments"]["trial"].update(end=shop.day(2)),
    "experiment": lambda c: c["experiments"].update(new=c["experiments"]["trial"] | {"segments": []}),
    "shards": lambda c: c.update(shards=3),
    "min_units": lambda c: c.update(min_units=6),
    "new sql": lambda c: c["metrics"].update(big={"kind": "proportion", "source": "orders", "where": "amount > 20"}),
    "filter": lambda c: c["sources"]["orders"].update(where="amount < 60"),
}
NEED_ROWS = {"new sql", "filter"}


class History:
    def __init__(self, folder, seed):
        self.folder, self.random = folder, random.Random(seed)
        tables = shop.rows(seed, units=120, days=DAYS)
        del tables["views"]
        self.pending = {
            f"{region}/{name}": frame
            for region, own in shop.split(tables, REGIONS, seed).items()
            for name, frame in shop.daily_files(own).items()
        }
        self.counted, self.aged = {}, set()  # the files whose rows should count, and those of them that are gone
        self.config = shop.config(REGIONS, DAYS, metrics=METRICS, hold=self.random.choice(["0", "7d"]), retention="1d")
        self.archived, self.may_refuse = set(), False
        write_config(folder, self.config)

    def present(self, table=None):
        return sorted(name for name in self.counted if name not in self.aged and name.startswith(table or ""))

    def table(self):
        return f"{self.random.choice(REGIONS)}/{self.random.choice(['assignments', 'orders'])}/"

    def send(self, name, frame):
        write_table(self.folder / name, frame)
        self.counted[name] = frame
        self.aged.discard(name)

    def arrive(self):
        for name in self.random.sample(sorted(self.pending), min(self.random.randint(3, 12), len(self.pending))):
            self.send(name, self.pending.pop(name))

    def resend(self):
        """With other amounts, unless its day is archived."""
        name = self.random.choice(sorted(self.counted))
        frame = self.counted[name].sample(frac=1, random_state=self.random.randrange(99))
        self.send(
            name, frame.assign(amount=frame.amount + 1) if "amount" in frame and name not in self.archived else frame
        )

    def age_out(self):
        table = self.table()
        if len(names := self.present(table)) > 1 and not any(n.startswith(table) for n in self.pending):
            self.run()  # a file can only age out once it has been read
            (self.folder / names[0]).unlink()
            self.aged.add(names[0])
            self.archived.add(names[0])
            self.run()

    def edit(self):
        name = self.random.choice(sorted(EDITS))
        EDITS[name](self.config)
        self.may_refuse |= name in NEED_ROWS and any("/orders/" in aged for aged in self.aged)
        write_config(self.folder, self.config)

    def run_one_side(self):
        self.run(self.random.choice([*REGIONS, "global"]))

    def run(self, scope=None):
        before = cards(self.folder, self.config)
        try:
            run(self.folder, scope)
        except InputError as error:
            refused = "has archived them without" in str(error)
            assert self.may_refuse if refused else "another definition" in str(error) and scope == "global"
            if refused and scope is None:
                assert before.keys() & cards(self.folder, self.config).keys() >= {k for k in before if k[0] == "global"}
            return False
        return True


def cards(folder, config):
    stores = {"global": folder / ".ab/global"} | {region: folder / region / ".ab/store" for region in REGIONS}
    return {
        (scope, name, day): store.read(day)["scorecard"]
        for scope, path in stores.items()
        for name in config["experiments"]
        for store in [ScorecardStore(path, name)]
        for day in store.days()
    }


@pytest.mark.parametrize("seed", range(60))
def test_a_history_of_edits_ends_where_a_clean_run_does(tmp_path, seed):
    history = History(tmp_path / "live", seed)
    history.arrive()
    events = [history.arrive, history.run] * 2 + [history.resend, history.edit, history.age_out] * 2
    for event in history.random.choices([*events, history.edit, history.edit, history.run_one_side], k=6):
        event()
    while history.pending and seed % 4:  # a quarter of the histories end with files still to come
        history.arrive()
    for event in history.random.sample([history.age_out, history.edit, history.resend, history.run], k=2):
        event()
    if not history.run():
        return

    tables = {}
    for name, frame in history.counted.items():
        tables.setdefault(name.rpartition("/")[0], []).append(frame)
    for table, frames in tables.items():
        write_table(tmp_path / "clean" / table / "all.parquet", pd.concat(frames))
    run(write_config(tmp_path / "clean", history.config))
    found, expected = cards(history.folder, history.config), cards(tmp_path / "clean", history.config)
    assert found.keys() == expected.keys()
    for key, card in expected.items():
        shop.assert_same(found[key], card)
        assert found[key]["verdict"] == card["verdict"]

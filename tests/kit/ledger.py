"""A region in which every order has the amount 1, so that a scorecard's total says how many rows count."""

import pandas as pd

from ab_assets import Workspace
from kit import shop
from kit.workspaces import result, run, write_config, write_table

UNITS = 200


def orders(*days, units=range(UNITS), minute=0):
    """One order for each unit and day, each at a time of its own."""
    rows = [(unit, day) for day in days for unit in units]
    return pd.DataFrame(
        {
            "order_id": [f"{day}-{unit}-{minute}" for unit, day in rows],
            "user_id": [unit for unit, _ in rows],
            "amount": 1.0,
            "ordered_at": [
                pd.Timestamp(shop.day(day)) + pd.Timedelta(minutes=7 * unit + minute + 1) for unit, day in rows
            ],
        }
    )


class Ledger:
    def __init__(self, folder, **source):
        self.folder, self.data, self.store = folder, folder / "eu", folder / "eu/.ab/store"
        self.config = {
            "unit": "user_id",
            "min_units": 1,
            "regions": {"eu": {"data": "eu"}},
            "assignments": {"files": "users.csv", "variant": "variant", "time": "assigned_at"},
            "sources": {"orders": {"files": "orders/**", "time": "ordered_at"}},
            "metrics": {"revenue": {"kind": "mean", "source": "orders", "sum": "amount"}},
            "experiments": {"trial": {"start": shop.START, "variants": {"a": 1, "b": 1}}},
        }
        users = {"user_id": range(UNITS), "variant": ["a", "b"] * (UNITS // 2), "assigned_at": shop.START}
        write_table(self.data / "users.csv", pd.DataFrame(users))
        self.set(**source)

    def set(self, **source):
        """Writes the config, with more keys on `orders`."""
        next(iter(self.config["sources"].values()), {}).update(source)
        self.workspace = Workspace(write_config(self.folder, self.config))

    def path(self, name):
        return self.data / "orders" / name

    def send(self, name, frame):
        write_table(self.path(name), frame)

    def send_days(self, *days):
        for day in days:
            self.send(f"{day}.csv", orders(day))

    def delete(self, *names):
        for name in names:
            self.path(f"{name}.csv" if isinstance(name, int) else name).unlink()

    def stored_total(self, experiment="trial"):
        found = result(self.workspace.scorecard(experiment), "revenue")
        return round(sum(found[arm]["value"] * found[arm]["units"] for arm in ("control", "treatment")))

    def total(self):
        """After a run."""
        run(self.folder)
        return self.stored_total()

    def region(self):
        return self.workspace.status()["regions"]["eu"]

    def accept(self, *arguments, **options):
        return "\n".join(self.workspace.accept("eu", *arguments, **options))

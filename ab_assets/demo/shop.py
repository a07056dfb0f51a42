"""The shop's rows: two weeks of an experiment and the week before it, with effects that are known."""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ab_assets.errors import InputError

EXPERIMENT = "checkout"
TRUE_EFFECTS = {
    "conversion": 0.10,
    "revenue": 0.10,
    "load_p95": 0.0,
    "click_rate": 0.03,
    "views_per_session": 0.0,
    "week_two_return": 0.0,
    "views_p90": 0.0,
    "cart_to_order": 0.10,
}

_CONFIG = Path(__file__).with_name("ab.yaml")
_START, _DAYS, _DAYS_BEFORE = datetime(2026, 3, 1), 14, 7
_REACH_CART, _REACH_PAYMENT = 0.75, 0.45  # the shares of all users, and of those at the cart
_MINUTE = 1 / 1440  # all times here are in days from the start


class _Region(NamedTuple):
    users: int
    buying: float  # the chance that a user at the cart buys
    load_ms: float
    delay: int  # hours from the end of a day to its files
    ramped_at: float  # when the treatment went from a tenth of new users to half


_REGIONS = {
    "eu": _Region(48_000, 0.16, 420, delay=3, ramped_at=1 + 14 / 24),
    "us": _Region(54_000, 0.20, 380, delay=9, ramped_at=1),
    "apac": _Region(18_000, 0.12, 610, delay=17, ramped_at=1),
}


def write_shop(folder: Path, seed: int = 2) -> None:
    """An earlier demo in the folder is left as it is, with any edits."""
    config = folder / "ab.yaml"
    if config.exists() and config.read_text(encoding="utf-8").startswith(_CONFIG.read_text().partition("\n")[0]):
        return
    if folder.is_file() or any(folder.glob("*")):
        raise InputError(f"{folder} is not an empty folder, and the demo overwrites nothing. Name a new one.")
    random = np.random.default_rng(seed)
    for number, (name, region) in enumerate(_REGIONS.items()):
        users = _users(random, number * 10**6, region)
        assignments = pd.DataFrame({"user_id": users.user_id, "experiment": EXPERIMENT, "platform": users.platform})
        assignments["variant"] = np.where(users.treated, "one_page", "control")
        tables = {
            "assignments": assignments.assign(assigned_at=_moments(users.entry)),
            "orders": _orders(random, users, region.buying),
            "views": _views(random, users, region.load_ms),
        }
        for table, rows in tables.items():
            _write_by_day(rows, folder / "data" / name / table, timedelta(hours=region.delay))
    config.write_bytes(_CONFIG.read_bytes())


def _users(random: np.random.Generator, first_id: int, region: _Region) -> pd.DataFrame:
    size = region.users
    entry = _DAYS * random.beta(1, 1.6, size)
    cart = entry + _MINUTE + random.exponential(0.2, size)
    return pd.DataFrame(
        {
            "user_id": first_id + np.arange(size),
            "entry": entry,
            "cart": np.where(random.random(size) < _REACH_CART, cart, np.nan),
            "keenness": random.random(size),  # the lower, the further a user goes
            "treated": random.random(size) < np.where(entry < region.ramped_at, 0.1, 0.5),
            "platform": random.choice(["android", "ios", "web"], size, p=[0.35, 0.3, 0.35]),
            "activity": random.gamma(1.5, 1 / 1.5, size),
        }
    )


def _moments(days: pd.Series) -> pd.Series:
    return _START + pd.to_timedelta(np.floor(days * 86400), unit="s")


def _repeated(users: pd.DataFrame, counts: np.ndarray) -> pd.DataFrame:
    return users.loc[users.index.repeat(counts)].reset_index(drop=True)


def _orders(random: np.random.Generator, users: pd.DataFrame, buying: float) -> pd.DataFrame:
    """The treatment makes more users buy, and leaves what a buyer spends alone."""
    users = users.assign(basket=random.lognormal(3.6, 0.6, len(users)))
    buyers = users[(users.keenness < buying * (1 + TRUE_EFFECTS["conversion"] * users.treated)) & (users.cart < _DAYS)]
    after = _repeated(buyers, 1 + random.poisson(0.4, len(buyers)))
    later = after.user_id.duplicated() * random.uniform(0, _DAYS - after.cart)
    after["day"] = after.cart + 4 * _MINUTE + later
    before = users[(users.keenness < buying * 1.5) & (random.random(len(users)) < 0.6)]
    orders = pd.concat([after, before.assign(day=random.uniform(-_DAYS_BEFORE, before.entry))], ignore_index=True)
    amounts = (orders.basket * random.lognormal(0, 0.3, len(orders))).round(2)
    return pd.DataFrame({"user_id": orders.user_id, "amount": amounts, "ordered_at": _moments(orders.day)})


def _views(random: np.random.Generator, users: pd.DataFrame, load_ms: float) -> pd.DataFrame:
    users = users.assign(speed=random.lognormal(0, 0.35, len(users)), interest=random.beta(3, 17, len(users)))
    sessions = _repeated(users, 1 + random.poisson(0.2 * users.activity * (_DAYS - users.entry)))
    sessions["day"] = np.where(sessions.user_id.duplicated(), random.uniform(sessions.entry, _DAYS), sessions.entry)
    views = _repeated(sessions.assign(session_id=sessions.index), 1 + random.poisson(2, len(sessions)))
    views = views.assign(page="product", day=views.day + random.uniform(0, 0.005, len(views)))
    carts = users.assign(page="cart", day=users.cart, session_id=len(sessions) + users.index).dropna()
    payments = carts.assign(page="payment", day=carts.cart + 2 * _MINUTE)[carts.keenness < _REACH_PAYMENT]
    views = pd.concat([views, carts, payments], ignore_index=True)
    return pd.DataFrame(
        {
            "user_id": views.user_id,
            "session_id": views.session_id,
            "page": views.page,
            "load_ms": (load_ms * views.speed * random.lognormal(0, 0.45, len(views))).round(),
            "clicked": random.random(len(views)) < views.interest * (1 + TRUE_EFFECTS["click_rate"] * views.treated),
            "is_bot": random.random(len(views)) < 0.01,
            "viewed_at": _moments(views.day),
        }
    )


def _write_by_day(table: pd.DataFrame, folder: Path, delay: timedelta) -> None:
    folder.mkdir(parents=True)
    for day, rows in table.groupby(table.iloc[:, -1].dt.floor("D")):
        if day < _START + timedelta(days=_DAYS):
            path = folder / f"{day:%Y-%m-%d}.{'csv' if folder.name == 'orders' else 'parquet'}"
            rows.to_csv(path, index=False) if path.suffix == ".csv" else rows.to_parquet(path, index=False)
            arrived = (day.replace(tzinfo=UTC) + timedelta(days=1) + delay).timestamp()
            os.utime(path, (arrived, arrived))

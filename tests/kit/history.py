"""A random history of one region's files and store, held against the model of the rules after every step."""

import copy
import itertools
import logging
import multiprocessing
import os
import random
import re
import shutil
import signal
import sys
import time
from collections import Counter
from datetime import UTC, date, datetime, timedelta

import duckdb
import pyarrow
from pyarrow import csv, parquet

from ab_assets import InputError, NotReadyError, Workspace
from ab_assets.regional.sources import folder as folders
from kit.store_model import Model, Order, StoredDay
from kit.workspaces import result, run, write_config

START, DAYS, UNITS, FAR_FUTURE = datetime(2026, 3, 1), range(3), 20, 20_000
STEPS = (3, 3, 4, 4, 6)  # to draw from


def when(day):
    return (START + timedelta(day)).date()


def killed_run(folder, operations, seconds):
    """In a process of its own, which SIGKILL ends before some write, or at some moment after it."""

    def count(event, _):
        if event in ("os.rename", "os.remove", "os.mkdir") and next(counter) == operations:
            signal.setitimer(signal.ITIMER_REAL, seconds) if seconds else os.kill(os.getpid(), signal.SIGKILL)

    logging.disable(logging.WARNING)
    counter, folders.QUIET_SECONDS = itertools.count(), 0
    sys.addaudithook(count)  # SIGALRM has no handler, so it too ends the process wherever it is
    try:
        run(folder)
    except InputError:
        return


def kill_a_run(folder, dice, most_operations=20):
    """Says whether the run was killed before it ended."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "ab_assets.regional.ingest"])
    plan = (folder, dice.randrange(most_operations), dice.choice([0, dice.uniform(0.0001, 0.02)]))
    process = context.Process(target=killed_run, args=plan)
    process.start()
    process.join()
    assert process.exitcode <= 0, "the run failed"
    return process.exitcode < 0


class History:
    def __init__(self, folder, seed, kills=0.0):
        self.folder, self.dice, self.kills = folder, random.Random(seed), kills
        dice, self.store = self.dice, folder / "eu/.ab/store"
        self.model = Model(dice.choice([0.01, 0.1]), dice.random() < 0.3, dice.random() < 0.3, dice.choice([0, 2, 3]))
        self.ids, self.size = itertools.count(1), dice.choice([12, 12, 40, 110])
        self.files, self.deleted, self.backup, self.cards, self.seen, self.log = {}, [], None, {}, Counter(), []
        producers = ["a", "b", "rolling"][: dice.choice([1, 2, 2])] if dice.random() < 0.6 else ["rolling"]
        self.unsent = [(producer, day) for day in DAYS for producer in producers]
        self.exported = []
        (folder / "eu/orders").mkdir(parents=True)
        users = {"user_id": range(UNITS), "variant": ["a", "b"] * (UNITS // 2), "at": [START] * UNITS}
        parquet.write_table(pyarrow.table(users), folder / "eu/users.parquet")
        self.write_config()

    def write_config(self):
        model, orders = self.model, {"files": "orders/*", "time": "at", "tolerance": self.model.tolerance}
        if model.old_days:  # it ends at noon of the last old day
            age = datetime.now(UTC).replace(tzinfo=None) - START - timedelta(model.old_days - 0.5)
            orders["retention"] = f"{age.total_seconds():.0f}s"
        orders |= ({"key": "id"} if model.keyed else {}) | ({"where": "paid"} if model.filtered else {})
        config = {
            **{"unit": "user_id", "min_units": 1, "regions": {"eu": {"data": "eu"}}, "sources": {"orders": orders}},
            "assignments": {"files": "users.parquet", "variant": "variant", "time": "at"},
            "metrics": {"revenue": {"kind": "mean", "source": "orders", "sum": "amount"}},
            "experiments": {"trial": {"start": when(0), "end": when(DAYS[-1]), "variants": {"a": 1, "b": 1}}},
        }
        self.workspace = Workspace(write_config(self.folder, config))

    # Files

    def orders(self, day, count):
        dice = self.dice
        return [
            # Each has a second of its own, with room for corrections.
            Order(n, dice.randrange(UNITS), day, n * 20, dice.randrange(1, 10**6), dice.random() < 0.7)
            for n in itertools.islice(self.ids, count)
        ]

    def write(self, name, rows):
        path = self.folder / "eu/orders" / name
        columns = {
            "id": pyarrow.array([order.id for order in rows], "int64"),
            "user_id": pyarrow.array([order.unit for order in rows], "int64"),
            "at": pyarrow.array([START + timedelta(order.day, order.second) for order in rows], "timestamp[s]"),
            "amount": pyarrow.array([order.amount for order in rows], "float64"),
            "paid": pyarrow.array([order.paid for order in rows], "bool"),
        }
        (csv.write_csv if name.endswith(".csv") else parquet.write_table)(pyarrow.table(columns), path)
        os.utime(path, (time.time() + self.dice.uniform(-30, 2) * 86400,) * 2)  # no clock can be trusted
        self.files[name] = path.read_bytes(), rows

    def new_name(self, stem):
        return f"{stem}-{next(self.ids)}.{'csv' if self.dice.random() < 0.1 else 'parquet'}"

    def remove(self, name):
        (self.folder / "eu/orders" / name).unlink()
        self.deleted.append((name, self.files.pop(name)[1]))

    def some_file(self):
        return self.dice.choice(sorted(self.files))

    def contents(self):
        return list(dict(self.files.values()).values())

    # What happens to them

    def sync(self):
        """Some of what the producers have comes through, not always in order."""
        for _ in range(min(self.dice.randint(1, 3), len(self.unsent))):
            producer, day = self.unsent.pop(0 if self.dice.random() < 0.8 else -1)
            rows = self.orders(day, self.size)
            self.export(rows) if producer == "rolling" else self.write(self.new_name(producer), rows)

    def export(self, rows):
        """The last two days: in place of the export before, or under a new name, with or without the old ones."""
        self.exported = [order for order in self.exported if order.day == rows[0].day - 1] + rows
        style = self.dice.choice(["overwrite", "replace", "overlap"])
        for name in [name for name in self.files if name.startswith("export") and style != "overlap"]:
            self.remove(name)
        self.write("export.parquet" if style == "overwrite" else self.new_name("export"), self.exported)

    def delete(self):
        self.remove(self.some_file())

    def bring_back(self):
        if self.deleted:
            name, rows = self.deleted.pop(self.dice.randrange(len(self.deleted)))
            self.write(self.dice.choice([name, self.new_name("again")]), rows[self.dice.choice([0, 0, 5]) :])

    def compact(self):
        names = self.dice.sample(sorted(self.files), min(len(self.files), 3))
        self.write(self.new_name("compacted"), [order for name in names for order in self.files[name][1]][::-1])
        for name in names if self.dice.random() < 0.6 else ():
            self.remove(name)

    def copy(self):
        name = self.some_file()
        shutil.copy(self.folder / "eu/orders" / name, self.folder / "eu/orders" / f"copy of {name}")
        self.files[f"copy of {name}"] = self.files[name]

    def send_late_rows(self):
        day = self.dice.choice([*DAYS, *DAYS, FAR_FUTURE])
        name = self.dice.choice([self.new_name("late"), *(name for name, _ in self.deleted[-1:])])
        self.write(name, self.orders(day, self.dice.choice([1, 1, 2, self.size])))

    def lose_rows(self):
        name = self.some_file()
        self.write(name, self.files[name][1][self.dice.choice([1, 1, 3]) :])

    def correct(self):
        name = self.some_file()
        later = (1 + len(self.log)) * self.model.keyed  # so that rows with one key never tie
        rows = self.files[name][1]
        self.write(name, [o._replace(amount=o.amount + 1, second=o.second + later) for o in rows[:1]] + rows[1:])

    def set_retention(self):
        self.model.old_days = self.dice.choice([2, 3])
        self.write_config()

    # What happens to the store, and what operators do

    def damage(self):
        paths = [path for part in ("facts/*", "state/*/*", "catalog.json") for path in sorted(self.store.glob(part))]
        path = self.dice.choice(paths)
        content, place = bytearray(path.read_bytes()), self.dice.random()
        content[int(place * len(content))] ^= 1 << self.dice.randrange(8)
        path.write_bytes(content[: self.dice.choice([None, None, int(place * len(content))])])
        if self.dice.random() < 0.2:
            path.unlink()
        self.backup = None  # a day that is read again may get a new version, which the model cannot know

    def back_up(self):
        shutil.rmtree(self.folder / "backup", ignore_errors=True)
        self.backup = shutil.copytree(self.store, self.folder / "backup"), copy.deepcopy(self.model)

    def restore(self):
        """An older store takes this one's place, or the DuckDB file is lost."""
        model = self.model
        path, old = self.backup or (None, Model(model.tolerance, model.keyed, model.filtered))
        then = {day: old.days.get(day, StoredDay()) for day in model.days}
        passing = lambda day: model.contents(filter(model.passes, day.rows))  # noqa: E731
        if any(
            passing(now) == passing(then[day]) and now.changes != then[day].changes for day, now in model.days.items()
        ):
            return  # rows that changed and changed back may have their old version again, or not
        if path:
            shutil.rmtree(self.store)
            path.rename(self.store)
        else:
            (self.store / "raw.duckdb").unlink()
        if model.lacking_in(old):
            assert "--store" in self.attempt() and self.stored_cards() == self.cards
            self.workspace.accept("eu", store=True)
            self.seen["refused stores"] += 1
        model.go_back_to(old)
        self.backup = None

    def accept(self):
        keep, model = self.dice.random() < 0.4, self.model
        if self.dice.random() < 0.6:
            self.workspace.accept("eu", keep=keep)
            return model.accept(self.contents(), model.held(DAYS), keep)
        day = self.dice.choice(DAYS)
        self.workspace.accept("eu", "orders", when(day), when(day), keep=keep)
        stored = model.days.setdefault(day, StoredDay())
        model.accept(self.contents(), [day] * (stored.held or stored.archived), keep)
        stored.accepted_thin |= model.is_thin(day, DAYS)
        return None

    def forget(self):
        unit = self.dice.randrange(UNITS)
        for name, (_, rows) in list(self.files.items()) if self.dice.random() < 0.5 else ():
            self.write(name, [order for order in rows if order.unit != unit])
        if self.dice.random() < 0.3:  # a run comes between
            self.check()
        (self.folder / "ids.txt").write_text(str(unit))
        self.workspace.forget("eu", self.folder / "ids.txt")
        self.model.forget(unit)

    # The check

    def attempt(self):
        """Runs, and returns the error's text."""
        try:
            run(self.folder)
        except InputError as error:
            return str(error)
        return ""

    def stored_cards(self):
        cards = {}
        for day in DAYS:
            try:
                revenue = result(self.workspace.scorecard("trial", when(day)), "revenue")
            except NotReadyError:
                continue
            cards[day] = tuple(round(revenue[arm]["value"] * revenue[arm]["units"]) for arm in ("control", "treatment"))
        return cards

    def check(self):
        if self.dice.random() < self.kills:
            self.seen["kills"] += kill_a_run(self.folder, self.dice)
        error = self.attempt()
        self.model.update(self.contents())
        held, said = self.model.held(DAYS), re.match(r"eu: `orders` is held on ([^.]*)\.", error)
        spans = (
            [[date.fromisoformat(day) for day in span.split(" to ")] for span in said[1].split(", ")] if said else []
        )
        assert [day for day in DAYS if any(span[0] <= when(day) <= span[-1] for span in spans)] == held, error
        assert bool(error) == bool(held), error
        self.cards = self.cards if held else self.model.totals(DAYS)
        assert self.stored_cards() == self.cards
        self.seen.update(steps=1, holds=bool(held), archives=any(day.archived for day in self.model.days.values()))

    def check_the_view(self):
        """Also while days are held, the store has every row that the model has."""
        orders = [o for day in self.model.days.values() for o in day.rows if self.model.passes(o)]
        with duckdb.connect(self.store / "raw.duckdb", read_only=True, config={"threads": 1}) as raw:
            has_view = raw.sql("from duckdb_views() where view_name = 'orders'").fetchall()
            found = raw.sql("select amount from orders").fetchall() if has_view else []
        assert sorted(amount for (amount,) in found) == sorted(order.amount for order in orders)

    def play(self):
        """Returns how often each kind of thing was seen."""
        of_files = [self.sync] * 4 + [self.delete] * 4 + [self.bring_back, self.send_late_rows, self.compact] * 2
        of_files += [self.copy, self.lose_rows, self.lose_rows, self.correct, self.set_retention]
        for step in range(self.dice.choice(STEPS)):
            of_store = [self.damage, self.restore, self.forget] + [self.accept] * (8 if self.model.held(DAYS) else 1)
            if step and self.dice.random() < 0.2:
                self.back_up()
            if step and self.dice.random() < 0.35:
                events = [self.dice.choice(of_store)]
            else:
                events = self.dice.choices(of_files, k=self.dice.randint(1, 2)) if step else [self.sync] * 2
            self.log.append([event.__name__ for event in events])
            for event in events:
                if self.files or event not in (self.delete, self.compact, self.copy, self.lose_rows, self.correct):
                    event()
            self.check()
        self.check_the_view()
        return self.seen

"""The rules for rows that change, as docs/operating.md states them. It shares no code with the product."""

from collections import Counter
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from statistics import median
from typing import NamedTuple


class Order(NamedTuple):
    id: int
    unit: int
    day: int
    second: int
    amount: int
    paid: bool


@dataclass
class StoredDay:
    rows: list = field(default_factory=list)
    missing: int = 0  # rows that an older store never had
    peak: int = 0
    held: bool = False
    archived: bool = False
    accepted_repeats: int = 0
    accepted_thin: bool = False
    changes: int = 0

    @property
    def size(self):
        return len(self.rows) + self.missing


@dataclass
class Model:
    tolerance: float
    keyed: bool
    filtered: bool  # by `where: paid`
    old_days: int = 0  # how many of the first days are past `retention`
    days: dict = field(default_factory=dict)
    forgotten: set = field(default_factory=set)

    def passes(self, order):
        return order.paid or not self.filtered

    def identity(self, order):
        return order.id if self.keyed else (order.unit, order.second)

    def in_use(self, order):
        return self.identity(order), order.unit, order.amount if self.passes(order) else None

    def of_day(self, files, day):
        """The day's rows in each file that has some, the day's rows as they count, and the repeats among them."""
        found = [[o for o in rows if o.day == day and o.unit not in self.forgotten] for rows in files]
        found = [rows for rows in found if rows]
        everything = [order for rows in found for order in rows]
        if self.keyed:
            groups = {}
            for order in sorted(everything, key=lambda order: order.second):
                groups.setdefault((order.id, self.passes(order)), []).append(order)
            once = [group[0] for group in groups.values()]
            return [once], once, sum(len(set(map(self.in_use, group))) > 1 for group in groups.values())
        passing = [Counter(filter(self.passes, rows)) for rows in found]
        failing = reduce(
            or_, (Counter(o._replace(amount=0) for o in rows if not self.passes(o)) for rows in found), Counter()
        )
        everything = [*filter(self.passes, everything), *failing.elements()]
        return found, everything, sum(rows.total() for rows in passing) - reduce(or_, passing, Counter()).total()

    def too_many_repeats(self, rows, repeats, accepted):
        return repeats - accepted > (0 if self.keyed else self.tolerance * (sum(map(self.passes, rows)) - repeats))

    def compare(self, stored, found):
        """Pairs of a stored row and its other values, and the new rows."""
        left, changed, new = list(stored), [], []
        offered = reduce(or_, (Counter(map(self.in_use, rows)) for rows in found), Counter())
        unmatched = offered - Counter(map(self.in_use, stored))
        for values in (offered - unmatched).elements():
            left.remove(next(order for order in left if self.in_use(order) == values))
        orders = {self.in_use(order): order for rows in found for order in rows}
        for order in map(orders.get, unmatched.elements()):
            if before := next((old for old in left if self.identity(old) == self.identity(order)), None):
                left.remove(before)
                changed.append((before, order))
            else:
                new.append(order)
        return changed, new

    def take(self, stored, rows):
        stored.changes += self.contents(stored.rows) != self.contents(rows) or stored.missing > 0
        stored.rows, stored.missing, stored.peak, stored.held = list(rows), 0, max(stored.peak, len(rows)), False

    def contents(self, rows):
        return Counter((order.second, self.in_use(order)) for order in rows)

    def update(self, files):
        """A run, with these files. Those with the same bytes are given once."""
        for day in {*self.days, *(order.day for rows in files for order in rows)}:
            stored = self.days.setdefault(day, StoredDay())
            found, rows, repeats = self.of_day(files, day)
            stored.held = True
            if self.too_many_repeats(rows, repeats, stored.accepted_repeats):
                continue
            changed, new = self.compare(stored.rows, found)
            gone = Counter(map(self.identity, stored.rows)) - Counter(map(self.identity, rows))
            loses_rows = len(rows) < stored.size or gone.total() > self.tolerance * stored.size
            if not stored.missing and (stored.archived or (day < self.old_days and loses_rows)):
                stored.archived = True
                if not changed and len(new) <= self.tolerance * stored.size:
                    self.take(stored, stored.rows + new)
            elif (
                len(rows) >= stored.size if stored.missing else stored.peak - len(rows) <= self.tolerance * stored.peak
            ):
                self.take(stored, rows)
                left = repeats if self.keyed else stored.accepted_repeats * (len(found) > 1)
                stored.accepted_repeats = min(stored.accepted_repeats, left)

    def accept(self, files, days, keep):
        for day in days:
            stored = self.days[day]
            found, rows, repeats = self.of_day(files, day)
            stored.accepted_repeats = repeats * self.too_many_repeats(rows, repeats, 0)
            stored.peak, stored.archived, stored.accepted_thin = 0, keep, keep and stored.accepted_thin
            if keep:
                changed, new = self.compare(stored.rows, found)
                rows = [*stored.rows, *new]
                for before, after in changed:
                    rows[rows.index(before)] = after
            self.take(stored, rows)

    def forget(self, unit):
        self.forgotten.add(unit)
        for stored in self.days.values():
            left = [order for order in stored.rows if order.unit != unit]
            gone, stored.rows = len(stored.rows) - len(left), left
            stored.peak, stored.changes = stored.peak - gone, stored.changes + (gone > 0)

    def lacking_in(self, backup):
        """Whether an older store lacks what no file can bring back."""
        archived = [day for day, stored in self.days.items() if stored.archived]
        return self.forgotten != backup.forgotten or any(not self.is_as_in(backup, day) for day in archived)

    def is_as_in(self, backup, day):
        now, then = self.days[day], backup.days.get(day, StoredDay())
        return (now.changes, now.size, now.archived) == (then.changes, then.size, then.archived)

    def go_back_to(self, backup):
        """An older store knows of each day that is not archived how many rows it has had since."""
        days = dict(backup.days)
        for day, stored in self.days.items():
            if (
                not stored.archived
                and not self.is_as_in(backup, day)
                and (stored.peak or stored.held or stored.accepted_thin)
            ):
                days[day] = StoredDay(missing=stored.size, peak=stored.size, changes=stored.changes + 1)
        self.days, self.forgotten = days, backup.forgotten

    def held(self, days):
        return [day for day in days if day in self.days and self.days[day].held]

    def is_thin(self, day, days):
        """`days` are those that are not in the future."""
        sizes = {each: self.days[each].size for each in days if each in self.days and self.days[each].size}
        if day in self.days and self.days[day].accepted_thin:
            return False
        usual = median([sizes.get(past, 0) for past in range(max(day - 7, min(sizes, default=day)), day)] or [0])
        return sizes.get(day, 0) < usual / 10 if usual >= 50 else day > max(sizes, default=-1)

    def totals(self, days):
        """For each day that the region has: the amounts of the even and the odd units so far."""
        totals, running = {}, [0, 0]
        for day in days:
            if self.is_thin(day, days):
                break
            for order in filter(self.passes, self.days.get(day, StoredDay()).rows):
                running[order.unit % 2] += order.amount
            totals[day] = tuple(running)
        return totals

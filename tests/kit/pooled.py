"""The answers from pooled rows in pandas, written from the definitions and sharing nothing with the product."""

import numpy as np
import pandas as pd

from kit.shop import START, TIMES

DAY = pd.Timedelta(days=1)
CHECKOUT = [("views", "session < 4"), ("views", "clicked"), ("orders", "amount > 5")]


class Pooled:
    def __init__(self, tables, day, variants=("a", "b"), where=None, trigger=None, enrol_until=None):
        """`where` is a query of the assignments, and `trigger` a table with a query of it."""
        self.end, self.variants = pd.Timestamp(day) + DAY, variants
        self.tables = {name: table[table[TIMES[name]] < self.end] for name, table in tables.items()}
        seen = self.tables["assignments"]
        seen = seen[seen.assigned_at >= pd.Timestamp(START)]
        declared = seen[seen.variant.isin(variants)]
        self.unknown_variants = len(seen) - len(declared)
        self.mixed_units = int((declared.groupby("user_id").variant.nunique() > 1).sum())
        first = declared[declared.assigned_at == declared.groupby("user_id").assigned_at.transform("min")]
        first = first[first.groupby("user_id").variant.transform("nunique") == 1]
        first = first[first.user_id.isin(first.query(where).user_id)] if where else first
        first = first.sort_values("platform", na_position="first").drop_duplicates("user_id", keep="last")
        closes = pd.Timestamp(enrol_until) + DAY if enrol_until else self.end
        self.assigned = self.units = first[first.assigned_at < closes].set_index("user_id").eval("entry = assigned_at")
        if trigger:
            entries = self.rows(trigger[0]).query(trigger[1]).groupby("user_id")[TIMES[trigger[0]]].min()
            self.units = self.units.assign(entry=entries)[lambda units: units.entry < closes]

    def rows(self, table, since=0, until=None):
        rows = self.tables[table]
        rows = rows[rows.user_id.isin(self.units.index)]
        onsets = self.units.assigned_at if since < 0 else self.units.entry
        age = (rows[TIMES[table]] - onsets.reindex(rows.user_id).to_numpy()) / DAY
        if table == "assignments":  # the first counts as of the entry
            age = age.mask(rows.assigned_at == self.units.assigned_at.reindex(rows.user_id).to_numpy(), 0)
        return rows[(age >= since) & (age < (np.inf if until is None else until))]

    def per_unit(self, rows, column, how, closes=0):
        """Of the units whose window has closed."""
        units = self.units[self.units.entry + closes * DAY <= self.end]
        return rows.groupby("user_id")[column].agg(how).reindex(units.index).fillna(0).astype(float)

    def funnel(self, steps, window=None):
        """For each step, whether each unit reached it. A step is a table and a query of it."""
        reached, columns = self.units.entry, {}
        for number, (table, query) in enumerate(steps):
            rows = self.rows(table, 0, window).query(query)
            rows = rows[rows[TIMES[table]] >= reached.reindex(rows.user_id).to_numpy()]
            reached = rows.groupby("user_id")[TIMES[table]].min()
            columns[number] = self.per_unit(rows, "user_id", "size", window or 0).clip(upper=1)
        return pd.DataFrame(columns)

    def measures(self, metric):
        """A column `y`, and where they apply its denominator `x`, and both before entry."""
        orders, views, of = self.rows("orders"), self.rows("views"), self.per_unit
        orders_before, views_before = self.rows("orders", -2, 0), self.rows("views", -2, 0)
        revenue = of(orders, "amount", "sum")
        return pd.DataFrame(
            {
                "conversion": lambda: {"y": of(orders[orders.amount > 5], "amount", "size").clip(upper=1)},
                "conversion_cuped": lambda: {
                    "y": of(orders, "amount", "size").clip(upper=1),
                    "y0": of(orders_before, "amount", "size").clip(upper=1),
                },
                "day_two_return": lambda: {"y": of(self.rows("views", 1, 2), "session", "size", 2).clip(upper=1)},
                "revenue": lambda: {"y": revenue},
                "spend_p75": lambda: {"y": revenue},
                "revenue_capped": lambda: {
                    "y": revenue.clip(upper=40),
                    "y0": of(orders_before, "amount", "sum").clip(upper=40),
                },
                "revenue_p90_cap": lambda: {
                    "y": revenue.clip(upper=np.quantile(revenue[revenue != 0], 0.9, method="inverted_cdf"))
                },
                "checkout": lambda: {"y": self.funnel(CHECKOUT, window=2)[2]},
                "order_value_capped": lambda: {
                    **{"y": revenue.clip(upper=60), "x": of(orders, "amount", "size").clip(upper=2)},
                    "y0": of(orders_before, "amount", "sum").clip(upper=60),
                    "x0": of(orders_before, "amount", "size").clip(upper=2),
                },
                "exposures": lambda: {"y": of(self.rows("assignments"), "variant", "size")},
                "clicks_per_session": lambda: {"y": of(views, "clicked", "sum"), "x": of(views, "session", "nunique")},
                "click_rate": lambda: {
                    **{"y": of(views, "clicked", "sum"), "x": of(views, "clicked", "size")},
                    **{"y0": of(views_before, "clicked", "sum"), "x0": of(views_before, "clicked", "size")},
                },
            }[metric]()
        )

    def arms(self, frame, segment=None):
        """`frame` is indexed by id."""
        units = self.units.reindex(frame.index)
        chosen = True if segment is None else units.platform.fillna("") == (segment["platform"] or "")
        return [frame[((units.variant == variant) & chosen).to_numpy()] for variant in self.variants]


def linearised(frame, y="y", x="x"):
    """Values whose mean is the ratio, and whose variance is the delta method's."""
    if x not in frame:
        return frame[y]
    ratio = frame[y].sum() / frame[x].sum()
    return ratio + (frame[y] - ratio * frame[x]) / frame[x].mean()


def adjusted(arms):
    """Each arm's values after CUPED, if they have a covariate."""
    if "y0" not in arms[0]:
        return [linearised(arm) for arm in arms]
    pooled = pd.concat(arms)
    before = linearised(pooled, "y0", "x0")
    theta = linearised(pooled).cov(before) / before.var()
    return [linearised(arm) - theta * linearised(arm, "y0", "x0") for arm in arms]


def difference_se(variances, units):
    """From each arm's mean's variance: Welch's, or for unequal arms Student's where that is larger."""
    variances, units = np.array(variances), np.array(units)
    student = (variances * units * (units - 1)).sum() / (units.sum() - 2) * (1 / units).sum()
    return np.sqrt(max(variances.sum(), student if units.max() > 1.25 * units.min() else 0))


def outer_interval_se(values, unit_count, at):
    """Deng, Knoblich and Lu's steps on the raw rows: `values` is indexed by id."""
    below = values <= np.quantile(values, at, method="inverted_cdf")
    per_unit = below.groupby(level=0).agg(y="sum", x="size").reset_index(drop=True).reindex(range(unit_count)).fillna(0)
    reach = 1.96 * linearised(per_unit).sem()
    return np.diff(np.quantile(values, [at - reach, at + reach]))[0] / (2 * 1.96)

"""The answers from pooled rows in pandas, written from the definitions and sharing nothing with the product."""

import numpy as np
import pandas as pd

from kit.shop import START, TIMES

DAY = pd.Timedelta(days=1)


class Pooled:
    def __init__(self, tables, day, variants=("a", "b")):
        self.end, self.variants = pd.Timestamp(day) + DAY, variants
        self.tables = {name: table[table[TIMES[name]] < self.end] for name, table in tables.items()}
        seen = self.tables["assignments"]
        seen = seen[seen.assigned_at >= pd.Timestamp(START)]
        declared = seen[seen.variant.isin(variants)]
        self.unknown_variants = len(seen) - len(declared)
        self.mixed_units = int((declared.groupby("user_id").variant.nunique() > 1).sum())
        first = declared[declared.assigned_at == declared.groupby("user_id").assigned_at.transform("min")]
        first = first[first.groupby("user_id").variant.transform("nunique") == 1]
        self.units = first.drop_duplicates("user_id").set_index("user_id").rename(columns={"assigned_at": "entry"})

    def rows(self, table, since=0, until=None):
        rows = self.tables[table]
        rows = rows[rows.user_id.isin(self.units.index)]
        age = (rows[TIMES[table]] - self.units.entry.reindex(rows.user_id).to_numpy()) / DAY
        return rows[(age >= since) & (age < (np.inf if until is None else until))]

    def per_unit(self, rows, column, how, closes=0):
        """Of the units whose window has closed."""
        units = self.units[self.units.entry + closes * DAY <= self.end]
        return rows.groupby("user_id")[column].agg(how).reindex(units.index).fillna(0).astype(float)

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


def outer_interval_se(values, unit_count, at):
    """Deng, Knoblich and Lu's steps on the raw rows: `values` is indexed by id."""
    below = values <= np.quantile(values, at, method="inverted_cdf")
    per_unit = below.groupby(level=0).agg(y="sum", x="size").reset_index(drop=True).reindex(range(unit_count)).fillna(0)
    reach = 1.96 * linearised(per_unit).sem()
    return np.diff(np.quantile(values, [at - reach, at + reach]))[0] / (2 * 1.96)

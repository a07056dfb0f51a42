"""Generated units. Each function gives one array for each of a metric's measures; `gain` is the planted effect."""

import numpy as np
from numpy.random import Generator

from ab_assets.stats.moments import Floats

Measures = list[Floats]  # a matrix holds each unit's rows, padded with infinity
_MOST_ROWS = 10


def skewed(random: Generator, units: int, gain: float) -> Measures:
    return [random.lognormal(3, 1, units) * (1 + gain)]


def even(random: Generator, units: int, gain: float) -> Measures:
    return [random.uniform(0, 100, units) * (1 + gain)]


def mostly_zero(random: Generator, units: int, gain: float) -> Measures:
    return [skewed(random, units, gain)[0] * (random.random(units) < 0.1)]


def stars(random: Generator, units: int, gain: float) -> Measures:
    return [random.binomial(4, 0.6 * (1 + gain), units).astype(float) + 1]


def orders(random: Generator, units: int, gain: float) -> Measures:
    return [random.poisson(0.05 * (1 + gain), units).astype(float)]


def spend_and_past(random: Generator, units: int, gain: float) -> Measures:
    """Three units in ten are new, and have no past."""
    habit, known = random.lognormal(3, 0.8, units), random.random(units) < 0.7
    now, past = habit * random.lognormal(0, 0.5, (2, units))
    return [now * (1 + gain), past * known]


def orders_and_past(random: Generator, units: int, gain: float) -> Measures:
    habit = random.gamma(0.3, 1.5, units)
    return [random.poisson(habit * scale).astype(float) for scale in (1 + gain, 1)]


def spend_and_traits(random: Generator, units: int, gain: float) -> Measures:
    """Spend; spend and visits before entry; the day of entry; the platform. Three units in ten are new."""
    habit, known = random.lognormal(0, 0.7, units), random.random(units) < 0.7
    days, platforms = random.uniform(0, 14, units), random.integers(3, size=units)
    visits = random.poisson(habit * (1 + platforms / 2) * np.array([14 - days, 14 * known]) / 4)
    spend, past = random.binomial(visits, 0.3) * random.lognormal(3, 0.5, (2, units))
    return [spend * (1 + gain), past, visits[1].astype(float), days, platforms]


def clicks_and_traits(random: Generator, units: int, gain: float) -> Measures:
    """The day of entry and the platform say nothing here."""
    return [*clicks_and_past(random, units, gain), random.uniform(0, 14, units), random.integers(3, size=units)]


def clicks_and_past(random: Generator, units: int, gain: float) -> Measures:
    """Clicks and views after entry, then before. Each unit has its own rate and its own skewed activity."""
    rate, activity = random.beta(1, 6, units) * 0.8, random.lognormal(1.5, 1, units)
    views, past_views = random.poisson(activity, (2, units))
    counts = random.binomial(views, rate * (1 + gain)), views, random.binomial(past_views, rate), past_views
    return [count.astype(float) for count in counts]


def clicks(random: Generator, units: int, gain: float) -> Measures:
    return clicks_and_past(random, units, gain)[:2]


def order_value(random: Generator, units: int, gain: float) -> Measures:
    count = random.poisson(random.gamma(0.3, 1, units))
    return [count * skewed(random, units, gain)[0], count.astype(float)]


def first_week(random: Generator, units: int, gain: float) -> Measures:
    """Units enter over 14 days. Those whose first week is over have a week's spend, which fades from entry on."""
    closed = int((random.uniform(0, 14, units) + 7 <= 14).sum())
    days = random.poisson(random.gamma(0.5, 0.5, (closed, 1)) * 0.8 ** np.arange(7) * (1 + gain))
    return [(days * random.lognormal(3, 0.7, days.shape)).sum(axis=1)]


def normal_rows(random: Generator, units: int, gain: float) -> Measures:
    return _one_to_ten(random, random.normal(size=(units, 1)) + random.normal(size=(units, _MOST_ROWS)) + gain)


def skewed_rows(random: Generator, units: int, gain: float) -> Measures:
    values = random.lognormal(size=(units, 1)) + random.lognormal(size=(units, _MOST_ROWS))
    return _one_to_ten(random, values * (1 + gain))


def stepped_rows(random: Generator, units: int, gain: float) -> Measures:
    """Whole steps, with the median at 3 and a fifth of the rows on it."""
    return [np.ceil(skewed_rows(random, units, gain)[0])]


def _one_to_ten(random: Generator, values: Floats) -> Measures:
    values[np.arange(_MOST_ROWS) > random.integers(_MOST_ROWS, size=(len(values), 1))] = np.inf
    return [values]

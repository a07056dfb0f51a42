"""A scorecard's posteriors in words."""

from dataclasses import dataclass
from typing import NamedTuple

from ab_assets import figures
from ab_assets.documents import Document
from ab_assets.report.panels import title_of, whole_results
from ab_assets.report.view import View
from ab_assets.scorecard.card import Result

POSTERIORS_GUIDE = "A Bayesian model of each rate. It describes the uncertainty, and never decides the verdict."


class Curve(NamedTuple):
    """The posterior density of one arm's rate."""

    arm: str
    x: list[float]
    y: list[float]


@dataclass(frozen=True)
class Belief:
    """A posterior that is unsound, or that the prior would decide, has a note and no figures."""

    title: str
    remark: str = ""  # the chance of being better
    summary: str = ""
    note: str = ""
    curves: tuple[Curve, ...] = ()  # the control's, then the treatment's
    leading = True  # they are few and small, so those of metrics without a role are in view too


def beliefs(view: View) -> list[Belief]:
    """An unhealthy scorecard has none: its chances would read as advice."""
    results = whole_results(view.card) if view.trusted else []
    return [_belief(view, result, result.posterior) for result in results if result.posterior]


def _belief(view: View, result: Result, posterior: Document) -> Belief:
    title = title_of(view, result)
    if not posterior["sound"]:
        return Belief(title, note=f"Not sound, so not shown: {posterior['note']}.")
    if posterior["prob_better"] is None:
        return Belief(title, note=f"Not shown: {posterior['note']}.")
    arms = {view.control: posterior["control"], result.variant: posterior["treatment"]}
    before, after = figures.values([arm["rate"]["mean"] for arm in arms.values()], share=True)
    low, middle, high = (figures.lift(posterior["lift"][key]) for key in ("low", "median", "high"))
    return Belief(
        title,
        f"{figures.chance(posterior['prob_better'])} chance that {result.variant} is better",
        f"{_rate(result, posterior)} {before} → {after}, lift {middle} ({low} to {high}).",
        f"Note: {posterior['note']}." if posterior["note"] else "",
        tuple(Curve(name, arm["density"]["x"], arm["density"]["y"]) for name, arm in arms.items()),
    )


def _rate(result: Result, posterior: Document) -> str:
    """What the model's rate is a rate of."""
    batch = posterior["batch"]
    if posterior.get("model") == "paired":
        return f"Rate (paired by {batch})"
    return "Rate" if result.is_share and batch == "unit" else f"Average batch's rate (by {batch})"

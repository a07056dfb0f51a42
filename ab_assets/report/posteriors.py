"""A scorecard's posteriors in words."""

from dataclasses import dataclass

from ab_assets import figures
from ab_assets.documents import Document
from ab_assets.report.effects import title_of, whole_results

POSTERIORS_GUIDE = "A Beta-Binomial model of each rate. It describes the uncertainty and never decides the verdict."


@dataclass(frozen=True)
class Belief:
    """An unsound posterior has a title and a note, and no figures."""

    title: str
    note: str
    chance: str = ""
    summary: str = ""
    rate: str = ""  # what the rate is of
    arms: tuple[tuple[str, Document], ...] = ()  # the control's name and posterior, then the treatment's


def beliefs(card: Document) -> list[Belief]:
    return [_belief(card, result) for result in whole_results(card) if result["posterior"]]


def _belief(card: Document, result: Document) -> Belief:
    posterior, title = result["posterior"], title_of(card, result)
    if not posterior["sound"]:
        return Belief(title, f"Not sound, so not shown: {posterior['note']}.")
    if posterior["prob_better"] is None:
        return Belief(title, f"Not shown: {posterior['note']}.")
    arms = ((next(iter(card["units"])), posterior["control"]), (result["variant"], posterior["treatment"]))
    before, after = figures.values([arm["rate"]["mean"] for _, arm in arms], share=True)
    low, middle, high = (figures.lift(posterior["lift"][key]) for key in ("low", "median", "high"))
    plain = result["kind"] == "proportion" and posterior["batch"] == "unit"
    rate = "Rate" if plain else f"Average batch's rate (by {posterior['batch']})"
    return Belief(
        title,
        f"Note: {posterior['note']}." if posterior["note"] else "",
        f"{figures.chance(posterior['prob_better'])} chance that {result['variant']} is better",
        f"{rate} {before} → {after}, lift {middle} ({low} to {high}).",
        rate,
        arms,
    )

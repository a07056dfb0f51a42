"""The decision, and its reason. It allows for daily looks and for the number of goals, guardrails and arms."""

from dataclasses import dataclass
from datetime import date

from ab_assets.documents import Document
from ab_assets.metrics.experiment import Experiment

LEVEL = 0.05
DAILY_LOOKS_SHARE = 0.3  # of LEVEL; the rest is for the fixed-horizon test on the last day. See docs/methods.md.


@dataclass(frozen=True)
class Levels:
    """What one result's p-values must fall below."""

    sequential: float
    fixed: float

    def passed_by(self, result: Document) -> bool:
        return result["p"] is not None and (result["p_sequential"] < self.sequential or result["p"] < self.fixed)


def levels(
    experiment: Experiment, day: date, daily_share: float = DAILY_LOOKS_SHARE, *, deciding: bool = True
) -> Levels:
    """Goals and guardrails share the error budget among themselves. Any other metric shares it with all."""
    metrics = {*experiment.spec.goals, *experiment.spec.guardrails} if deciding else experiment.metrics
    level = LEVEL / (max(len(metrics), 1) * _treatments(experiment))
    if experiment.last_day == experiment.spec.start:  # the only look
        return Levels(0, level)
    daily = level * daily_share
    return Levels(daily, level - daily if day == experiment.last_day else 0)


def _treatments(experiment: Experiment) -> int:
    """An arm of weight 0 is switched off: it takes none of the error budget, and cannot hold back a `stop`."""
    return max(sum(weight > 0 for weight in experiment.weights[1:]), 1)


def outcome(result: Document, levels: Levels) -> str | None:
    """`better` or `worse` where the difference is significant."""
    if result["segment"] or not levels.passed_by(result):
        return None
    return "better" if (result["diff"] > 0) == (result["better"] == "higher") else "worse"


def verdict_of(
    experiment: Experiment, day: date, health: dict[str, Document], results: list[Document]
) -> tuple[str, str]:
    if faults := [check["message"] for name, check in health.items() if not check["ok"] and name != "withheld"]:
        return "unhealthy", f"The numbers cannot be trusted: {'; '.join(faults)}."
    deciding = [result for result in results if result["role"]]
    worse = [result for result in deciding if result["outcome"] == "worse"]
    harmful = {result["variant"] for result in worse}
    if len(harmful) == _treatments(experiment):
        return "stop", f"{_changes(worse)}."
    gains = [r for r in deciding if r["role"] == "goal" and r["outcome"] == "better" and r["variant"] not in harmful]
    if gains:
        return "ship", f"{_changes(gains)}, and no goal or guardrail is worse there."
    if not experiment.spec.goals:
        found = "The experiment names no goals, and no guardrail rules it out"
    elif harmful:
        found = f"{_changes(worse)}, and no goal is significantly better elsewhere"
    else:
        found = "No goal is significantly better, and no goal or guardrail is worse"
    if day == experiment.last_day:
        return "inconclusive", f"{found}."
    return "wait", f"{found}, so far" + (f"; it runs until {experiment.last_day}." if experiment.last_day else ".")


def _changes(results: list[Document]) -> str:
    by_variant: dict[str, list[str]] = {}
    for result in results:
        size = f"{result['diff']:+.3g}" if result["lift"] is None else f"{result['lift']:+.1%}"
        by_variant.setdefault(result["variant"], []).append(f"{result['metric']} ({size})")
    word = results[0]["outcome"]
    clauses = (
        f"{variant}, {' and '.join(metrics)} {'is' if len(metrics) == 1 else 'are'} significantly {word}"
        for variant, metrics in by_variant.items()
    )
    return "In " + "; in ".join(clauses)

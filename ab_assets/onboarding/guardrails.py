"""Guardrails that can never be clear, so that their experiment could never ship."""

from ab_assets.metrics.experiment import Experiment
from ab_assets.metrics.metric import Metric
from ab_assets.onboarding.findings import Findings


def check_guardrails(findings: Findings) -> None:
    """Notes what `ab.yaml` alone shows, on any host."""
    config = findings.host.config
    for experiment in findings.host.experiments.values():
        summarised = [region for region in experiment.regions if config.regions[region].summaries]
        for name in experiment.spec.guardrails:
            metric = experiment.metrics[name]
            if _never_closes(experiment, metric):
                cause = "no unit's `window` closes by the last day"
                never_clear(findings, experiment, name, cause, "Shorten the window, or move `end`")
            elif summarised and not can_be_summarised(metric):
                cause = f"the `summaries` of `{summarised[0]}` cannot supply such a metric"
                never_clear(findings, experiment, name, cause, "Guard a plain mean, or leave that region out")


def can_be_summarised(metric: Metric) -> bool:
    return not (metric.has_distribution or metric.spec.cuped)


def never_clear(findings: Findings, experiment: Experiment, guardrail: str, cause: str, mend: str) -> None:
    findings.note(
        ("experiments", experiment.name, "guardrails"),
        f"`{guardrail}` can never be clear, so the experiment can never ship: {cause}. {mend}.",
    )


def _never_closes(experiment: Experiment, metric: Metric) -> bool:
    calendar, last = experiment.calendar, experiment.last_day
    if last is None or metric.closes_after is None:
        return False
    return calendar.start_of(experiment.spec.start) + metric.closes_after > calendar.end_of(last)
